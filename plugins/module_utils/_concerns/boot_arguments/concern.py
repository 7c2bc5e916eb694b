# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel boots with the arguments that follow from the layout."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._core.declaration import DECLARED, LAYOUT_OPTIONS
from ..._core.errors import Refusal
from ..._core.layout import FUNCTIONS
from ..._core.steps import Step
from ..._core.topology import Memory
from ..._host import command_line
from ..._host.audit_context import AuditContext
from ..._host.host import Host
from ..._host.kubelet.service import DEFAULT_TIMEOUT, TIMEOUT
from ..._host.pages import counts, kernel, originals
from ..._host.pages.cost import Plan, plan_for_boot
from ..._host.pages.timing import FURTHER, ISOLATION, is_declared, live_counts
from ..._host.tuning import can_be_tickless, captured_settings
from ..._system.machine import Machine
from ..._system.record import Record, boot_id
from ..._system.session import Session
from ..concern import Concern, PlanContext
from . import cpus, derive, findings, outgoing, pages, state
from .findings import Facts

_TRIAL_IN_KUBELET_TIMEOUTS = 5
_NOT_TICKLESS = (
    "This kernel has no tickless mode (CONFIG_NO_HZ_FULL), so nohz_full is left out and the CPUs keep their tick."
)


class BootArguments(Concern):
    """Most hosts declare none, so the module is imported only when it is needed."""

    name = area = findings.CONCERN
    options = derive.OPTIONS
    uses = (*LAYOUT_OPTIONS, TIMEOUT)
    findings = (findings,)
    lasting_units = (state.TIMER,)
    undo_summary = "Put the boot arguments back"

    def observe(self, machine: Machine) -> Facts:
        written = state.load(machine)
        is_pending = written != state.State() and written.is_pending(command_line.booted(machine), boot_id(machine))
        return Facts(written, is_pending, tuple(outgoing.load(machine)), pages.current_default(machine))

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        from .loaders import choice

        machine.read("/proc/sys/kernel/osrelease")  # What is read is kept.
        plain = Machine(machine.root or "/")  # Of the boot loader's files, not even the names are kept.
        files = {**captured_settings(plain), **choice.captured(plain)}
        with contextlib.suppress(Refusal):
            files.update((path, f"vm.nr_hugepages = {count}\n") for path, count in pages.sysctl_counts(plain).items())
        if facts := host.facts.get(self.name):
            written = replace(facts.written, trial=facts.written.trial and replace(facts.written.trial, log=""))
            files.update({state.PATH: state.text(written)} if written != state.State() else {})
            files.update({outgoing.PATH: outgoing.text(machine, facts.outgoing)} if facts.outgoing else {})
        return files

    def planned_memory(self, context: AuditContext, memory: Memory) -> Memory:
        """Pages among the further arguments come out of Allocatable, as declared ones do."""
        host, booted = context.host, context.tuning.arguments if context.tuning else []
        asked = _further_pages(host, context.declaration.settings, booted)
        return counts.memory_with(memory, asked, host.facts[originals.CONCERN]) if asked else memory

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {ISOLATION: [], FURTHER: [], derive.REBOOT: derive.TRIAL}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, settings = context.machine, context.host, context.declaration.settings
        if context.at_boot or not is_declared(settings):
            return
        from . import module

        ours, mode = derive.arguments(machine, settings, context.layout, context.prefix), settings.get(derive.REBOOT)
        written = state.load(machine)
        failed = (
            written.trial.arguments if written.trial and module.has_fallen_back(machine, written) else written.failed
        )
        found = module.plan(machine, host, ours, derive.LATER, context.prefix) if failed else None
        if found and found.ours == failed and not _is_asked_for(context):
            ours = list(written.arguments)
        further, name = settings.get(FURTHER, ()), context.prefix + FURTHER
        found = module.plan(machine, host, ours, mode or derive.TRIAL, context.prefix)
        if not found.changes:
            return
        declared = counts.declared(settings)
        if not found.in_force:
            # Under `static` the kubelet does not start on other CPUs than its checkpoint has.
            lasts = not found.tries and context.declaration.cpu_manager_policy != "static"
            cpus.check_offline(further, host.topology, context.layout, lasts=lasts, name=name)
            cpus.check_placement(further, host.topology, context.layout, name)
            pages.check_further(machine, further, declared, name)
        cost = _page_cost(context)
        seconds = _TRIAL_IN_KUBELET_TIMEOUTS * settings.get(TIMEOUT, DEFAULT_TIMEOUT)
        what = " ".join(found.ours)
        summary = f"Write the boot arguments {what}" if what else "Remove coresplit's boot arguments"
        if found.tries:
            summary = f"Reboot once to try, and then keep: {what or 'no boot arguments from coresplit'}"
        args, needs = {"arguments": list(found.ours), "reboot": mode, "timeout": seconds}, (*found.needs, *cost.needs)
        ticks = (_NOT_TICKLESS,) if settings.get(ISOLATION) and not can_be_tickless(machine) else ()
        warnings = (*found.warnings, *ticks)
        yield Step(self.name, module.NAME, summary, args, needs, cost.affected_pods, found.changes, warnings)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        if session.machine.exists(state.PATH):
            from . import module

            module.undo(session)


def _is_asked_for(context: PlanContext) -> bool:
    """Whether this run's own variables lead to the arguments, and not just the record."""
    names = (ISOLATION, FURTHER, counts.OPTION, *FUNCTIONS)
    return DECLARED in map(context.declaration.sources.get, names)


def _further_pages(host: Host, settings: Mapping[str, Any], booted: Sequence[str]) -> counts.Counts:
    """Those that the further arguments will reserve at the next boot, of sizes that are not declared."""
    further = settings.get(FURTHER)
    facts, pools = host.facts.get(findings.CONCERN), host.facts.get(originals.CONCERN)
    if not (further and facts and pools) or command_line.has_all(booted, further):
        return {}
    declared = counts.totals(counts.declared(settings))
    asked = pages.asked_for(further, facts.default_page_size, pools, host.memory)
    return {place: count for place, count in asked.items() if place[0] not in declared}


def _page_cost(context: PlanContext) -> Plan:
    machine, host, settings = context.machine, context.host, context.declaration.settings
    declared, further = counts.declared(settings), _further_pages(host, settings, command_line.booted(machine))
    name = context.prefix + (FURTHER if further else counts.OPTION)
    if further and host.memory:
        reserved, memory = context.declaration.total_memory or 0, context.declaration.platform_memory
        by_node = memory if isinstance(memory, Mapping) else None
        counts.check_room({**declared, **further}, kernel.read_pools(machine), host.memory, reserved, name, by_node)
    waits = further or declared != live_counts(machine, settings)
    return plan_for_boot(machine, host, {**declared, **further} if waits else {}, name)
