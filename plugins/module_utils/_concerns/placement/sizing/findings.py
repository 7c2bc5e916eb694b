# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings on the platform's size. Both judge the declared size, by the figures that the advice rests on."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ...._core.advice import advise, memory_for, memory_needed
from ...._core.cpuset import CpuSet
from ...._core.demand import DAEMON, Usage, fits
from ...._core.findings import INFO, WARNING, Problem, Unchecked, check
from ...._core.history import History, Hour
from ...._core.quantity import GI, MI, format_bytes, readable_bytes
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.distributions.shell import host_word
from ...._host.sizing.history import PATH
from .members import confines_pods

_TELLING_SECONDS = 3  # A shorter sample may have caught one spike.
_KUBELET_AND_RUNTIME = 128 * MI  # Together they need more than this on any host.
_MANY_CPUS = 8
_NAMED = 5
_WEEK = 7 * 24  # In hours. A shorter history may lack a weekly job.
_FAR = 3
_SPARE_CORES, _SPARE_MEMORY = 2, 4 * GI


@dataclass(frozen=True)
class _Shortage:
    reason: str
    evidence: Sequence[str]
    setting: str = ""  # The variable that ends it. Empty where it takes a longer measurement to tell.
    is_certain: bool = True
    is_past: bool = False


@check("platform-too-small", WARNING, "memory", by_hand=True)
def platform_too_small(context: AuditContext, _: object) -> Problem | None:
    """What runs on the platform CPUs needs over 90% of them, or the daemons hold more than the platform memory. That
    was so during the sample, or in three hours of the watcher's [history](sizing.md#the-history). It is info where the
    only sign is a sample of under three seconds, or a platform of one CPU that was never measured."""
    usage, past = context.usage or Usage(0), _history(context)
    shortages = [*_short_of_cpus(context, usage, past), *_short_of_memory(context, usage, past)]
    if not shortages:
        if past.problem:
            raise Unchecked(past.problem)
        return None
    is_certain = any(each.is_certain for each in shortages)
    fix = _fix(context, [each.setting for each in shortages])
    if any(each.is_past for each in shortages):
        fix += f"\n# If that load is gone for good, remove {PATH} on the host."
    return Problem(
        f"The platform {'is' if is_certain else 'may be'} too small: {'; '.join(each.reason for each in shortages)}.",
        [line for each in shortages for line in each.evidence],
        fix,
        None if is_certain else INFO,
    )


@check("platform-too-large", INFO, "memory", by_hand=True)
def platform_too_large(context: AuditContext, _: object) -> Problem | None:
    """After a week of history, the platform has at least three times the cores or the memory that
    [the advice](sizing.md#the-advice) gives, and at least two cores or 4Gi more."""
    host, past, reserved = context.host, _history(context), context.declaration.total_memory or 0
    advice = advise(context.usage or Usage(0), past, host.topology, context.layout, host.memory)
    if advice is None or len(past.hours) < _WEEK:
        return None
    cores, spare = len(host.topology.cores_of(context.layout.platform)), {}
    if cores >= max(_FAR * advice.cores, advice.cores + _SPARE_CORES):
        spare[f"it has {cores} cores where {advice.cores} would do"] = _cores_setting(context, advice.cores)
    if reserved >= max(_FAR * advice.memory, advice.memory + _SPARE_MEMORY):
        amounts = f"{format_bytes(reserved)} where {format_bytes(advice.memory)}"
        spare[f"it reserves {amounts} would do"] = _memory_setting(advice.memory)
    if not spare:
        return None
    fix = _fix(context, list(spare.values()))
    return Problem(f"The platform is far too large: {'; '.join(spare)}.", [advice.basis], fix)


def _short_of_cpus(context: AuditContext, whole: Usage, past: History) -> Iterator[_Shortage]:
    host, count = context.host, len(context.layout.platform)
    with_pods = confines_pods(host, context.declaration)
    usage, peak = whole if with_pods else whole.of_daemons(), past.peak(with_pods)
    is_telling = usage.seconds >= _TELLING_SECONDS
    advice = advise(whole if is_telling else Usage(0), past, host.topology, context.layout, host.memory)
    setting = _cores_setting(context, advice.cores) if advice else ""
    now = f"it needed {usage.demand:.2f} CPUs for {usage.seconds:g} s, and has {count}"
    busiest = [
        str(each) for each in sorted(usage.consumers, key=lambda each: -each.demand)[:_NAMED] if each.demand >= 0.01
    ]
    if is_telling and not fits(usage.demand, count):
        yield _Shortage(now, busiest, setting)
    elif peak and not fits(peak.demand(with_pods), count):
        over = [hour for hour in past.hours if not fits(hour.demand(with_pods), count)]
        named = [str(each) for each in peak.consumers if with_pods or each.kind == DAEMON]
        reason = f"it has needed {peak.demand(with_pods):.2f} CPUs, and has {count}"
        yield _Shortage(reason, [_how_often(over, past), *named], setting, is_past=True)
    elif usage.demand > count:
        yield _Shortage(now, busiest, is_certain=False)
    elif count == 1 and (online := len(host.topology.online)) >= _MANY_CPUS and not advice:
        evidence = ["No measurement shows that one CPU is enough"]
        yield _Shortage(f"one CPU serves a host of {online}", evidence, is_certain=False)


def _short_of_memory(context: AuditContext, whole: Usage, past: History) -> Iterator[_Shortage]:
    """Pods' memory comes out of Allocatable, so only daemons can outgrow the reservation."""
    reserved, daemons = context.declaration.total_memory, whole.of_daemons()
    if reserved is None:
        return
    peak, has = past.recurring(lambda hour: hour.daemon_memory), f"it reserves {format_bytes(reserved)}"
    setting = _memory_setting(memory_for(memory_needed(whole, past)))
    if daemons.memory > reserved:
        largest = sorted(daemons.consumers, key=lambda each: -each.memory)[:_NAMED]
        evidence = [f"{each.owner} holds {readable_bytes(each.memory)}" for each in largest]
        yield _Shortage(f"daemons hold {readable_bytes(daemons.memory)} of memory, and {has}", evidence, setting)
    elif peak and peak.daemon_memory > reserved:
        over = [hour for hour in past.hours if hour.daemon_memory > reserved]
        reason = f"daemons have held {readable_bytes(peak.daemon_memory)} of memory, and {has}"
        yield _Shortage(reason, [_how_often(over, past)], setting, is_past=True)
    elif reserved < _KUBELET_AND_RUNTIME:
        evidence = [
            f"With their programs, a kubelet and its runtime alone need more than {format_bytes(_KUBELET_AND_RUNTIME)}"
        ]
        yield _Shortage(f"{has} of memory", evidence, setting)


def _how_often(over: Sequence[Hour], past: History) -> str:
    last = time.strftime("%Y-%m-%d %H:00 UTC", time.gmtime(over[-1].start))
    return f"It was short in {len(over)} of the last {counted(len(past.hours), 'hour')}, most recently at {last}"


def _history(context: AuditContext) -> History:
    return cast("History", context.host.facts.get("sizing") or History())


def _cores_setting(context: AuditContext, cores: int) -> str:
    is_list = isinstance(context.declaration.requests["platform"], CpuSet)
    return f"coresplit_platform_cores: {cores}" + ("  # In place of any coresplit_platform_cpus." if is_list else "")


def _memory_setting(amount: int) -> str:
    return f"coresplit_platform_memory: {format_bytes(amount)}"


def _fix(context: AuditContext, settings: Sequence[str]) -> str:
    lines = [f"#   {each}" for each in settings if each]
    lines = ["# Set this in the inventory, and converge:", *lines] if lines else []
    if not all(settings):
        command = f"ansible-playbook coresplit.aio.measure --limit={host_word(context)}"
        lines += ["# For advice on the cores, measure the host under its usual load:", command]
    return "\n".join(lines)
