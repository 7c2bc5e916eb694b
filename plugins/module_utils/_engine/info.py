# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_info's job: observe the host, apply the rule, and return findings and steps."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._concerns.kubelet.planning.request import Request, wanted_fields
from .._concerns.observe import observe
from .._core import inputs
from .._core.allocatable import Allocatable, allocatable
from .._core.audit_context import AuditContext
from .._core.declaration import Declaration, read_options
from .._core.errors import Refusal
from .._core.fit import pods_that_will_not_fit
from .._core.host import Host
from .._core.kubelet.state import Settings
from .._core.layout import Layout
from .._core.process_groups import group_processes
from .._core.resolve import resolve
from .._core.rule import apply_rule
from .._core.steps import AffectedPod
from .._system import lock
from .._system.machine import Machine
from .._system.roots import open_root
from .._system.sample import take_sample
from .._system.session import Session
from .._system.tuning import read_tuning
from . import results
from .audit import examine
from .plan import make_plan

_LONGEST_SAMPLE = 600


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    prefix = params.get("_prefix") or ("coresplit_" if session.run else "")
    given, seconds = read_options(params, prefix), _sample_seconds(params, prefix)
    if params.get("capture"):
        return {"archive": _capture(str(params.get("root") or "/"))}
    machine = open_root(str(params.get("root") or "/"))
    stamp = lock.stamp(machine)  # Before the first look, so that a change made during it is noticed.
    plans = params.get("plan") is not False
    host = observe(machine, version=not plans)  # A plan asks for the version itself, when a change depends on it.
    declaration = resolve(given, host, prefix)
    layout = apply_rule(declaration, host, prefix)
    steps = make_plan(machine, host, declaration, layout, prefix) if plans else []
    context = _audit_context(machine, host, declaration, layout, seconds)
    findings, unchecked = examine(context)
    if host.kubelet and not host.node:
        unchecked.append(f"node-labels, pod-requests: {host.gaps['node']}")
    return {
        "topology": results.describe_topology(host.topology),
        "layout": layout.as_lists(),
        "declaration": results.describe_declaration(declaration, layout),
        "allocatable": {
            "current": context.current and context.current.as_figures(),
            "planned": context.planned and context.planned.as_figures(),
        },
        "usage": results.describe_usage(host, context.groups),
        "throttled": results.describe_throttled(host),
        "host": results.describe_host(machine, host),
        "findings": [{**vars(finding), "evidence": list(finding.evidence)} for finding in findings],
        "steps": [results.describe_step(step) for step in steps],
        "unchecked": unchecked,
        "stamp": stamp,
    }


def _audit_context(
    machine: Machine, host: Host, declaration: Declaration, layout: Layout, seconds: int
) -> AuditContext:
    kubelet, request = host.kubelet, Request(layout.reserved, declaration.platform_memory)
    current = _allocatable(host, kubelet.settings) if kubelet else None
    planned = _allocatable(host, kubelet.configured if kubelet else Settings(), request)
    return AuditContext(
        host=host,
        declaration=declaration,
        layout=layout,
        groups=group_processes(host.processes, declaration.exempt_units) if host.processes else None,
        current=current,
        planned=planned,
        will_not_fit=_shown_not_to_fit(host, planned) if current and planned and planned.is_below(current) else (),
        tuning=read_tuning(machine),
        sample=take_sample(machine, seconds, host),
    )


def _shown_not_to_fit(host: Host, planned: Allocatable) -> list[AffectedPod]:
    """An unknown request makes a plan ask for consent, but is no ground for a finding."""
    known = [replace(spec, millicores=spec.millicores or 0, memory=spec.memory or 0) for spec in host.pod_specs]
    return pods_that_will_not_fit(known, planned.millicores, planned.memory)


def _allocatable(host: Host, settings: Settings, request: Request | None = None) -> Allocatable | None:
    """With a request, as it would be once the kubelet has that."""
    try:
        wanted = wanted_fields(request, settings, host.topology, host.memory) if request else {}
        return allocatable(Settings({**settings.values, **wanted}), host.topology, host.memory) if host.memory else None
    except Refusal:
        return None  # `kubelet-will-not-start` names the value that cannot be read.


def _sample_seconds(params: Mapping[str, Any], prefix: str) -> int:
    seconds = inputs.count(params.get("sample_seconds") or 0, f"{prefix}sample_seconds")
    if seconds > _LONGEST_SAMPLE:
        raise Refusal(
            f"{prefix}sample_seconds {seconds} is longer than a task should wait. Use {_LONGEST_SAMPLE} or less."
        )
    return seconds


def _capture(root: str) -> str:
    """No rule is applied: a host that the rule refuses is just the one that needs capturing."""
    from .capture import RecordingMachine, archive

    recording = RecordingMachine(root)
    host = observe(recording, version=True)
    read_tuning(recording)
    return base64.b64encode(archive(recording, host)).decode()
