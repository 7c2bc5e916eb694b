# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""cpu_usage_info's job: watch the host for a while, and say what the platform needs and who disturbs dedicated CPUs."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._concerns import registry
from .._concerns.concern import PlanContext
from .._core import inputs
from .._core.advice import Advice, advise
from .._core.demand import DEFAULT_SECONDS, Usage, read_seconds
from .._core.errors import Refusal
from .._core.history import History
from .._core.layout import FUNCTIONS
from .._core.quantity import KI, format_bytes
from .._core.status import TIME_FORMAT
from .._core.steps import TRACING
from .._host.audit_context import AuditContext
from .._host.noise.listener import Heard, listening
from .._host.roots import open_root
from .._host.sizing import history
from .._host.sizing.cpu_times import CpuTime, cpu_times, read_ticks
from .._host.sizing.meter import Meter, measure_memory
from .._host.sizing.roster import Roster
from .._system.machine import Machine
from .._system.session import Session
from . import audit, results
from .info import audit_context
from .observe import observe

_FINDINGS = ("platform-too-small", "platform-too-large")
_COPY = "cpu-use, disturbances: nothing runs in a copy of a host"
_NO_MEMORY = "memory-use: no memory counters were found, as in a capture from before release 2.0.0"


def run(session: Session, params: Mapping[str, Any]) -> dict[str, object]:
    prefix = params.get("_prefix") or ("coresplit_" if session.run else "")
    given, (seconds, trace) = registry.read_options(params, prefix), _read_request(params, prefix)
    root = str(params.get("root") or "/")
    machine = session.machine if root == "/" else open_root(root)
    host = observe(machine)
    host.require("cgroups", "processes", "pods")
    declaration = registry.declare(given, host, prefix)
    layout = host.lay_out(declaration, prefix)
    context = audit_context(PlanContext(machine, host, declaration, layout, (), prefix))
    roster = context.roster or Roster()
    if root == "/" or machine.live:
        usage, times, noise = _watch(machine, context, roster, seconds, trace and not session.check_mode)
    else:
        usage, times, noise = measure_memory(machine, roster), {}, Heard(unchecked=[_COPY])
    past = history.load(machine)
    advice = advise(usage, past, host.topology, layout, host.memory)
    findings, unchecked = audit.examine(replace(context, usage=usage), only=_FINDINGS)
    unchecked += [*usage.unchecked, *noise.unchecked]
    if not usage.memory:
        unchecked.append(_NO_MEMORY)
    if past.problem and not any(line.startswith(_FINDINGS) for line in unchecked):
        unchecked.append(f"history: {past.problem}")
    if trace and session.check_mode:
        unchecked.append("trace: check mode starts no trace")
    return {
        **noise.describe(),
        "seconds": usage.seconds,
        "host": {
            "name": host.name,
            "cgroups": host.cgroups.version if host.cgroups else None,
            "memory_ki": host.memory.total // KI if host.memory else None,
        },
        "topology": results.describe_topology(host.topology),
        "layout": layout.as_lists(),
        "declaration": results.describe_declaration(declaration, layout),
        "cpus": _describe_cpus(context, times),
        "platform": _describe_platform(context, usage),
        "recommendation": _describe_advice(advice, past) if advice else None,
        "history": _describe_history(past),
        "findings": [{**vars(finding), "evidence": list(finding.evidence)} for finding in findings],
        "unchecked": unchecked,
    }


def _read_request(params: Mapping[str, Any], prefix: str) -> tuple[int, bool]:
    own = prefix and f"{prefix}measure_"
    seconds = DEFAULT_SECONDS if params.get("seconds") is None else read_seconds(params["seconds"], f"{own}seconds")
    trace = params.get("trace") is not None and inputs.boolean(params["trace"], f"{own}trace")
    allowed = inputs.choices(params.get("allow") or (), f"{prefix}allow", list(registry.CONSENTS))
    if trace and TRACING not in allowed:
        raise Refusal(
            f"Nothing was measured: {own}trace needs the consent {TRACING}, because {registry.CONSENTS[TRACING]}. "
            f"To go ahead, set {prefix}allow: [{', '.join((*allowed, TRACING))}]."
        )
    return seconds, trace


def _watch(
    machine: Machine, context: AuditContext, roster: Roster, seconds: int, trace: bool
) -> tuple[Usage, Mapping[int, CpuTime], Heard]:
    with listening(machine, context, trace) as listener:
        meter, ticks = Meter(machine, roster), read_ticks(machine)
        listener.wait(seconds)
        times, usage = cpu_times(ticks, read_ticks(machine)), meter.stop()
        return replace(usage, seconds=seconds), times, listener.stop()


def _describe_cpus(context: AuditContext, times: Mapping[int, CpuTime]) -> list[dict[str, object]]:
    functions = {cpu: name for name in (*FUNCTIONS, "application") for cpu in getattr(context.layout, name)}
    holders = {cpu: pod.title for pod in context.host.running_pods for cpu in pod.exclusive}
    return [
        {
            "cpu": cpu,
            "function": functions[cpu],
            "exclusive": holders.get(cpu),
            **{
                name: round(getattr(times[cpu], name), 3) if cpu in times else None
                for name in ("busy", "interrupts", "steal")
            },
        }
        for cpu in context.host.topology.online
    ]


def _describe_platform(context: AuditContext, usage: Usage) -> dict[str, object]:
    cpus, reserved = context.layout.platform, context.declaration.total_memory
    totals = {"cpu_used": usage.cpu, "cpu_waiting": usage.waiting, "cpu_demand": usage.demand}
    return {
        "cpus": str(cpus),
        "cpu_count": len(cpus),
        "cores": len(context.host.topology.cores_of(cpus)),
        "memory_reserved_ki": None if reserved is None else reserved // KI,
        **{name: round(total, 3) if usage.seconds else None for name, total in totals.items()},
        "memory_used_ki": usage.memory // KI or None,
        "consumers": [
            {
                "owner": each.owner,
                "kind": each.kind,
                **{name: round(getattr(each, name), 3) for name in ("cpu", "waiting", "demand")},
                "memory_ki": each.memory // KI,
            }
            for each in usage.consumers
        ],
    }


def _describe_advice(advice: Advice, past: History) -> dict[str, object]:
    return {
        "platform_cores": advice.cores,
        "platform_memory": format_bytes(advice.memory),
        "platform_memory_ki": advice.memory // KI,
        "basis": advice.basis,
        "cpu_demand": round(advice.demand, 3),
        "memory_used_ki": advice.memory_used // KI,
        "history_hours": len(past.hours),
    }


def _describe_history(past: History) -> list[dict[str, object]]:
    return [
        {
            "time": time.strftime(TIME_FORMAT, time.gmtime(hour.start)),
            "cpu_demand": hour.cpu,
            "memory_used_ki": hour.memory // KI,
            "busiest": hour.consumers[0].owner if hour.consumers else None,
        }
        for hour in sorted(past.hours, key=lambda hour: hour.start)
    ]
