# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings on the platform's size. Both judge the declared size, by the figures that the advice rests on."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ...._core.advice import Advice, advise, memory_for
from ...._core.demand import DAEMON, Usage, fits
from ...._core.findings import INFO, WARNING, Problem, check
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
    evidence: Sequence[str] = ()
    is_certain: bool = True
    is_past: bool = False


@check("platform-too-small", WARNING, "memory", by_hand=True)
def platform_too_small(context: AuditContext, _: object) -> Problem | None:
    """What runs on the platform CPUs needs over 90% of them, or the daemons hold more than the platform memory. That
    was so during the sample, or in three hours of the watcher's [history](sizing.md#the-history). It is info where the
    only sign is a sample of under three seconds, or a platform of one CPU that was never measured."""
    usage, past = context.usage or Usage(0), _history(context)
    shortages = [*_short_of_cpus(context, usage, past), *_short_of_memory(context, usage.of_daemons(), past)]
    if not shortages:
        return None
    is_certain = any(each.is_certain for each in shortages)
    fix = _fix(context, _advice(context) if is_certain else None)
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
    advice, reserved = _advice(context), context.declaration.total_memory or 0
    if advice is None or len(_history(context).hours) < _WEEK:
        return None
    cores, spare = len(context.host.topology.cores_of(context.layout.platform)), []
    if cores >= max(_FAR * advice.cores, advice.cores + _SPARE_CORES):
        spare.append(f"it has {cores} cores where {advice.cores} would do")
    if reserved >= max(_FAR * advice.memory, advice.memory + _SPARE_MEMORY):
        spare.append(f"it reserves {format_bytes(reserved)} where {format_bytes(advice.memory)} would do")
    if not spare:
        return None
    return Problem(f"The platform is far too large: {'; '.join(spare)}.", [advice.basis], _fix(context, advice))


def _short_of_cpus(context: AuditContext, usage: Usage, past: History) -> Iterator[_Shortage]:
    with_pods, count = confines_pods(context.host, context.declaration), len(context.layout.platform)
    usage, peak = usage if with_pods else usage.of_daemons(), past.peak(with_pods)
    is_telling = usage.seconds >= _TELLING_SECONDS
    now = _Shortage(
        f"it needed {usage.demand:.2f} CPUs for {usage.seconds:g} s, and has {count}",
        [str(each) for each in sorted(usage.consumers, key=lambda each: -each.demand)[:_NAMED]],
        is_telling,
    )
    if is_telling and not fits(usage.demand, count):
        yield now
    elif peak and not fits(peak.demand(with_pods), count):
        over = [hour for hour in past.hours if not fits(hour.demand(with_pods), count)]
        named = [str(each) for each in peak.consumers if with_pods or each.kind == DAEMON]
        reason = f"its load has come to {peak.demand(with_pods):.2f} CPUs, and it has {count}"
        yield _Shortage(reason, [_how_often(over, past), *named], is_past=True)
    elif usage.demand > count:
        yield now
    elif count == 1 and len(context.host.topology.online) >= _MANY_CPUS and not (peak or is_telling):
        online = len(context.host.topology.online)
        yield _Shortage(f"one CPU serves a host of {online}", ["No measurement shows that one CPU is enough"], False)


def _short_of_memory(context: AuditContext, daemons: Usage, past: History) -> Iterator[_Shortage]:
    """Pods' memory comes out of Allocatable, so only daemons can outgrow the reservation."""
    reserved, peak = context.declaration.total_memory, past.recurring(lambda hour: hour.daemon_memory)
    if reserved is None:
        return
    has = f"it reserves {format_bytes(reserved)}"
    if daemons.memory > reserved:
        largest = sorted(daemons.consumers, key=lambda each: -each.memory)[:_NAMED]
        evidence = [f"{each.owner} holds {readable_bytes(each.memory)}" for each in largest]
        yield _Shortage(f"daemons hold {readable_bytes(daemons.memory)} of memory, and {has}", evidence)
    elif peak and peak.daemon_memory > reserved:
        over = [hour for hour in past.hours if hour.daemon_memory > reserved]
        reason = f"daemons have held {readable_bytes(peak.daemon_memory)} of memory, and {has}"
        yield _Shortage(reason, [_how_often(over, past)], is_past=True)
    elif reserved < _KUBELET_AND_RUNTIME:
        evidence = [f"A kubelet and its runtime alone need more than {format_bytes(_KUBELET_AND_RUNTIME)}"]
        yield _Shortage(f"{has} of memory", evidence)


def _how_often(over: Sequence[Hour], past: History) -> str:
    last = time.strftime("%Y-%m-%d %H:00 UTC", time.gmtime(over[-1].start))
    return f"It was short in {len(over)} of the last {counted(len(past.hours), 'hour')}, most recently at {last}"


def _history(context: AuditContext) -> History:
    return cast("History", context.host.facts.get("sizing") or History())


def _advice(context: AuditContext) -> Advice | None:
    host = context.host
    return advise(context.usage or Usage(0), _history(context), host.topology, context.layout, host.memory)


def _fix(context: AuditContext, advice: Advice | None) -> str:
    measure = f"ansible-playbook coresplit.aio.measure --limit={host_word(context)}"
    if advice:
        lines = f"coresplit_platform_cores: {advice.cores}", f"coresplit_platform_memory: {format_bytes(advice.memory)}"
        return "\n".join(
            [
                "# Put these in the inventory, in place of any coresplit_platform_cpus, and converge:",
                *(f"#   {line}" for line in lines),
            ]
        )
    least = memory_for(context.usage.memory if context.usage else 0)
    hint = f"# Set coresplit_platform_memory to at least {format_bytes(least)}.\n"
    is_low = (context.declaration.total_memory or 0) < least
    return (
        f"{hint if is_low else ''}# For advice on cores and memory, measure the host under its usual load:\n{measure}"
    )
