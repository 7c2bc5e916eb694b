# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel boots with the arguments that follow from the layout."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.steps import Step
from ..._system.machine import Machine
from ..._system.record import Record, boot_id
from ..._system.session import Session
from ..concern import Concern, PlanContext
from ..hugepages import counts
from ..hugepages import module as hugepages
from ..hugepages.timing import live_counts
from ..kubelet.planning.declared import TIMEOUT
from ..kubelet.planning.request import DEFAULT_TIMEOUT
from . import command_line, derive, findings, state

_TRIAL_IN_KUBELET_TIMEOUTS = 5


class BootArguments(Concern):
    """Most hosts declare none, so the module is imported only when it is needed."""

    name = area = findings.CONCERN
    options = derive.OPTIONS
    uses = (*LAYOUT_OPTIONS, TIMEOUT)
    findings = (findings,)
    lasting_units = (state.TIMER,)
    undo_summary = "Put the boot arguments back"

    def observe(self, machine: Machine) -> str | None:
        """Our arguments, if they are waiting for a reboot."""
        written = state.load(machine)
        is_pending = written != state.State() and written.is_pending(command_line.booted(machine), boot_id(machine))
        return " ".join(written.arguments) if is_pending else None

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        from .loaders import choice

        machine.read("/proc/sys/kernel/osrelease")  # What is read is kept.
        with contextlib.suppress(Refusal):
            choice.find(machine)
            if (written := state.load(machine)) != state.State():
                return {state.PATH: state.text(written)}
        return {}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {derive.ISOLATION: [], derive.FURTHER: [], derive.REBOOT: derive.TRIAL}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, settings = context.machine, context.host, context.declaration.settings
        if context.at_boot or not derive.is_declared(settings):
            return
        from . import module

        ours, mode = derive.arguments(machine, settings, context.layout, context.prefix), settings.get(derive.REBOOT)
        found = module.plan(machine, host, ours, mode or derive.TRIAL, context.prefix)
        if not found.changes:
            return
        declared = counts.declared(settings)
        waiting = declared != live_counts(machine, settings)
        pages = hugepages.plan_for_boot(machine, host, declared if waiting else {}, context.prefix + counts.OPTION)
        seconds = _TRIAL_IN_KUBELET_TIMEOUTS * settings.get(TIMEOUT, DEFAULT_TIMEOUT)
        what = " ".join(ours) or "none of ours"
        summary = f"Reboot once to try, and then keep: {what}" if found.tries else f"Give the boot loader: {what}"
        args, needs = {"arguments": ours, "reboot": mode, "timeout": seconds}, (*found.needs, *pages.needs)
        yield Step(self.name, module.NAME, summary, args, needs, pages.affected_pods, found.changes, found.warnings)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        if session.machine.exists(state.PATH):
            from . import module

            module.undo(session)
