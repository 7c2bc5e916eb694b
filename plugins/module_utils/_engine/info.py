# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_split_info's job: observe the host, apply the rule, and return findings and steps."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._concerns import registry
from .._concerns.concern import PlanContext
from .._core import inputs
from .._core.errors import Refusal, SplitError
from .._core.process_groups import group_processes
from .._core.steps import Step
from .._host.audit_context import AuditContext
from .._host.host import KUBELET_CONFIG, KUBELET_STATE, THREADS
from .._host.roots import open_root
from .._host.sampling import take_sample
from .._host.sizing.meter import measure_memory
from .._host.tuning import read_tuning
from .._host.usage import describe_usage
from .._system import lock
from .._system.machine import Machine
from .._system.session import Session
from . import audit, give_up, results, state
from .observe import observe
from .plan import make_plan, narrowed, reviewed
from .pod_states import describe_pod_states

_LONGEST_SAMPLE = 600


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    prefix = params.get("_prefix") or ("coresplit_" if session.run else "")
    given, seconds = registry.read_options(params, prefix), _sample_seconds(params, prefix)
    if params.get("capture"):
        from .capture import capture

        return {"archive": base64.b64encode(capture(str(params.get("root") or "/"))).decode()}
    machine = open_root(str(params.get("root") or "/"))
    stamp = lock.stamp(machine)  # Before the first read, so that a change made during it is noticed.
    plans, only = params.get("plan") is not False, state.read_only(params.get("only"))
    host = observe(machine, version=not plans)  # A plan reads the version itself, when a change depends on it.
    declaration = registry.declare(narrowed(given, host, only), host, prefix)
    layout = host.lay_out(declaration, prefix)
    managed = registry.managed_areas(declaration.manage, declaration.settings)
    areas = [area for area in managed if only is None or area in only]
    planning = PlanContext(machine, host, declaration, layout, areas, prefix)
    if plans and give_up.areas(planning, only):  # Whether an area lasts alone can depend on the kubelet's version.
        planning = replace(planning, host=observe(machine, version=True))
    # A plan from part of a host would find work that is not there.
    gap = next((host.gaps[name] for name in (THREADS, KUBELET_CONFIG, KUBELET_STATE) if name in host.gaps), None)
    steps, refusal = (make_plan(planning, only), "") if plans else ([], "") if gap else _try_plan(planning, only)
    steps, unmeasured = reviewed(planning, steps, session.run) if plans else (steps, [])
    context = _with_sample(machine, audit_context(planning), seconds)
    findings, unchecked = audit.examine(context, () if gap else steps, refusal)
    unchecked += unmeasured
    if gap:
        unchecked.append(f"{', '.join(audit.PLAN_FINDINGS)}: {gap}")
    if host.kubelet and not host.node:
        unchecked.append(f"node-labels, pod-requests: {host.gaps['node']}")
    if session.run:  # The proof is a run's last call, and the only read under the stamp's own id.
        lock.note_end(machine, session.run)
    return {
        "topology": results.describe_topology(host.topology),
        "layout": layout.as_lists(),
        "declaration": results.describe_declaration(declaration, layout),
        **results.describe_allocatable({"current": context.current, "planned": context.planned}),
        **describe_usage(host, context.groups),
        "pod_states": describe_pod_states(machine, host) if plans and session.run else None,
        "throttled": results.describe_throttled(host),
        "host": results.describe_host(machine, host),
        "findings": [{**vars(finding), "evidence": list(finding.evidence)} for finding in findings],
        "steps": [results.describe_step(step) for step in steps] if plans else [],
        "unchecked": unchecked,
        "stamp": stamp,
    }


def _try_plan(context: PlanContext, only: Collection[str] | None) -> tuple[list[Step], str]:
    """An audit plans too, so that it cannot pass what converge would change. A refusal is then only a finding."""
    try:
        return make_plan(context, only), ""
    except SplitError as refusal:
        return [], str(refusal)


def audit_context(planning: PlanContext) -> AuditContext:
    machine, host, declaration = planning.machine, planning.host, planning.declaration
    context = AuditContext(
        host=host,
        declaration=declaration,
        layout=planning.layout,
        groups=group_processes(host.processes, declaration.exempt_units) if host.processes else None,
        tuning=read_tuning(machine, host),
    )
    if memory := host.memory:
        for concern in registry.CONCERNS:
            memory = concern.planned_memory(context, memory)
        context = replace(context, planned_memory=memory)
    for concern in registry.CONCERNS:
        context = concern.prepare_audit(context)
    return context


def _with_sample(machine: Machine, context: AuditContext, seconds: int) -> AuditContext:
    sample = take_sample(machine, seconds, context.host, context.roster)
    usage = sample.usage if sample else measure_memory(machine, context.roster) if context.roster else None
    return replace(context, sample=sample, usage=usage)


def _sample_seconds(params: Mapping[str, Any], prefix: str) -> int:
    seconds = inputs.count(params.get("sample_seconds") or 0, f"{prefix}sample_seconds")
    if seconds > _LONGEST_SAMPLE:
        raise Refusal(
            f"{prefix}sample_seconds {seconds} is longer than a task should wait. Use {_LONGEST_SAMPLE} or less."
        )
    return seconds
