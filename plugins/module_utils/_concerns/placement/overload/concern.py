# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The guard: nothing is confined to a platform that is too small for it, unless the run has consent."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...._core.advice import cores_for, memory_for
from ...._core.declaration import DECLARED
from ...._core.demand import DAEMON, FULL, Share, Usage, fits
from ...._core.history import RECURRING, History
from ...._core.quantity import format_bytes, readable_bytes
from ...._core.steps import PLATFORM_OVERLOAD, Step
from ...._core.wording import counted, plain
from ...._host.sizing import history
from ...._host.sizing.meter import measure
from ...._host.sizing.roster import take_roster
from ...concern import Concern, PlanContext
from . import narrowing

SAMPLE_SECONDS = 2
_NAMED = 3
_IN_HISTORY = f"in at least {RECURRING} hours of the watcher's history"


class Overload(Concern):
    name = "overload_guard"
    area = "daemons"

    def review(self, context: PlanContext, steps: list[Step]) -> tuple[list[Step], list[str]]:
        machine, declaration = context.machine, context.declaration
        pods = narrowing.platform_pods(context, steps)
        takes_cpus = narrowing.stage_taking_cpus(context, steps, pods)
        # A reservation that nobody declared, and that stays as it is, is no reason to refuse.
        is_declared = declaration.sources["platform_memory"] == DECLARED
        takes_memory = narrowing.stage_taking_memory(context, steps) or (takes_cpus if is_declared else None)
        if not (takes_cpus or takes_memory):
            return steps, []
        roster = take_roster(context.host, declaration.exempt_units, context.layout.platform, pods)
        usage = measure(machine, roster, SAMPLE_SECONDS if takes_cpus and machine.live else 0)
        past, unchecked = history.load(machine), list(usage.unchecked)
        if takes_cpus:
            steps = _with_overload(steps, takes_cpus, _short_of_cpus(context, usage, past, bool(pods)))
        if takes_memory:
            steps = _with_overload(steps, takes_memory, _short_of_memory(context, usage.of_daemons(), past))
        is_unknown = (takes_cpus and not usage.seconds) or (takes_memory and not usage.memory)
        if is_unknown and past.peak(with_pods=False) is None:
            unchecked.append("platform-overload: with no sample and no history, the platform may prove too small")
        return steps, unchecked


def _with_overload(steps: list[Step], stage: str, reason: str) -> list[Step]:
    return [
        replace(step, needs=tuple(dict.fromkeys((*step.needs, PLATFORM_OVERLOAD))), overload=(*step.overload, reason))
        if reason and step.stage == stage
        else step
        for step in steps
    ]


def _short_of_cpus(context: PlanContext, usage: Usage, past: History, with_pods: bool) -> str:
    """Empty where it fits."""
    layout, peak = context.layout, past.peak(with_pods)
    demand, when, consumers = usage.demand, f"in a sample of {SAMPLE_SECONDS} seconds", list(usage.consumers)
    if peak and peak.demand(with_pods) > demand:
        demand, when = peak.demand(with_pods), _IN_HISTORY
        consumers = [each for each in peak.consumers if with_pods or each.kind == DAEMON]
    if fits(demand, len(layout.platform)):
        return ""
    busiest = sorted((each for each in consumers if round(each.demand, 2)), key=lambda each: -each.demand)
    cores = cores_for(demand, context.host.topology, layout.vswitch | layout.isolated)
    return (
        f"{'Daemons and platform pods' if with_pods else 'Daemons'} needed {demand:.2f} CPUs {when}, which is over "
        f"{FULL:.0%} of the platform's {counted(len(layout.platform), 'CPU')}."
        f"{_listed('Busiest', ((each, f'{each.demand:.2f} CPUs') for each in busiest))}"
        f" Lower that load, or give the platform {counted(cores, 'core')}."
    )


def _short_of_memory(context: PlanContext, daemons: Usage, past: History) -> str:
    """Empty where it fits. Pods' memory comes out of Allocatable, so only daemons can outgrow the reservation."""
    planned, peak = context.declaration.total_memory, past.recurring(lambda hour: hour.daemon_memory)
    held = max(daemons.memory, peak.daemon_memory if peak else 0)
    if planned is None or held <= planned:
        return ""
    largest = sorted((each for each in daemons.consumers if each.memory), key=lambda each: -each.memory)
    amount = f"{readable_bytes(held)} of memory that cannot be reclaimed"
    return (
        f"Daemons {f'hold {amount}' if held == daemons.memory else f'held {amount} {_IN_HISTORY}'}, which is over the "
        f"platform's {format_bytes(planned)}."
        f"{_listed('Largest now', ((each, readable_bytes(each.memory)) for each in largest))}"
        f" Lower that use, or set {context.prefix}platform_memory: {format_bytes(memory_for(held))}."
    )


def _listed(title: str, figures: Iterable[tuple[Share, str]]) -> str:
    named = [f"{plain(each.owner)} ({figure})" for each, figure in figures][:_NAMED]
    return f" {title}: {', '.join(named)}." if named else ""
