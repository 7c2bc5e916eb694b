# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Allocatable as it is, and as the declaration would make it."""

from __future__ import annotations

from dataclasses import replace

from ...._core.allocatable import Allocatable, reported
from ...._core.audit_context import AuditContext
from ...._core.errors import Refusal
from ...._core.fit import pods_that_will_not_fit
from ...._core.host import Host
from ...._core.kubelet.state import Settings
from ...._core.steps import AffectedPod
from ..explanation import explained
from .memory import system_memory
from .request import Request, wanted_fields


def with_allocatable(context: AuditContext) -> AuditContext:
    host, kubelet = context.host, context.host.kubelet
    request = Request(context.layout.reserved, system_memory(host, context.declaration))
    current = _allocatable(host, kubelet.settings) if kubelet else None
    planned = _allocatable(host, kubelet.configured if kubelet else Settings(), request)
    will_not_fit = _shown_not_to_fit(host, planned) if current and planned and planned.is_below(current) else ()
    return replace(context, current=current, planned=planned, will_not_fit=will_not_fit)


def _shown_not_to_fit(host: Host, planned: Allocatable) -> list[AffectedPod]:
    """An unknown request makes a plan ask for consent, but is no ground for a finding."""
    known = [replace(spec, millicores=spec.millicores or 0, memory=spec.memory or 0) for spec in host.pod_specs]
    return pods_that_will_not_fit(known, planned.millicores, planned.memory)


def _allocatable(host: Host, settings: Settings, request: Request | None = None) -> Allocatable | None:
    """With a request, as it would be once the kubelet has that. Without, as the Node has it, where that is known."""
    offered = None if request else reported(host.node)
    try:
        wanted = wanted_fields(request, settings, host.topology, host.memory) if request else {}
        return explained(settings.with_values(wanted), host.topology, host.memory, offered) if host.memory else offered
    except Refusal:
        return offered  # `kubelet-will-not-start` names the value that cannot be read.
