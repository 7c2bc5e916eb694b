# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Allocatable as it is, and as the declaration would make it."""

from __future__ import annotations

from dataclasses import replace

from ...._core.errors import Refusal
from ...._core.steps import AffectedPod
from ...._host.audit_context import AuditContext
from ...._host.host import Host
from ...._host.kubelet.allocatable import Allocatable, reported
from ...._host.kubelet.fit import pods_that_will_not_fit
from ...._host.kubelet.state import Settings
from ..explanation import explained
from .declared import module_arguments
from .request import read_request, wanted_fields


def with_allocatable(context: AuditContext) -> AuditContext:
    host, kubelet = context.host, context.host.kubelet
    wanted = _wanted(context)
    current = _allocatable(host, kubelet.settings, reported(host.node)) if kubelet else None
    planned = _allocatable(replace(host, memory=context.planned_memory or host.memory), wanted) if wanted else None
    will_not_fit = _shown_not_to_fit(host, planned) if current and planned and planned.is_below(current) else ()
    return replace(context, current=current, planned=planned, will_not_fit=will_not_fit, wanted=wanted)


def _shown_not_to_fit(host: Host, planned: Allocatable) -> list[AffectedPod]:
    """An unknown request makes a plan ask for consent, but is no ground for a finding."""
    known = [replace(spec, millicores=spec.millicores or 0, memory=spec.memory or 0) for spec in host.pod_specs]
    return pods_that_will_not_fit(known, planned.millicores, planned.memory)


def _wanted(context: AuditContext) -> Settings | None:
    host = context.host
    settings = host.kubelet.configured if host.kubelet else Settings()
    try:
        request = read_request(module_arguments(host, context.declaration, context.layout))
        return settings.with_values(wanted_fields(request, settings, host.topology, host.memory))
    except Refusal:
        return None  # `kubelet-will-not-start` names the value that cannot be read.


def _allocatable(host: Host, settings: Settings, offered: Allocatable | None = None) -> Allocatable | None:
    """`offered` is what the Node says, where that is known."""
    try:
        return explained(settings, host.topology, host.memory, offered) if host.memory else offered
    except Refusal:
        return offered
