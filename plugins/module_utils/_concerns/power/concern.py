# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each function's CPUs have their declared power settings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._core.declaration import LAYOUT_OPTIONS, Applied
from ..._core.option import Option
from ..._core.steps import Step
from ..._host.host import Host
from ..._system import kernel_values
from ..._system.machine import Machine
from ..._system.record import Original, Record, load
from ..._system.session import Session
from ..concern import Concern, PlanContext, presumed
from . import findings, module
from .cpus import FILES, Cpus, path
from .deciding import decide
from .request import CONCERN, OPTION, Group, by_function, read_option

_OPTIONS = {
    OPTION: Option(
        "dict",
        read_option,
        "A map of function to its CPUs' [power settings](quiet-cores.md#power). Those are `governor`, `min_mhz`, "
        "`max_mhz`, `energy_preference` and `resume_latency_us`.",
        since="2.0.0",
    )
}


class Power(Concern):
    name = area = CONCERN
    options = _OPTIONS
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put the CPUs' power settings back"

    def observe(self, machine: Machine) -> Cpus:
        return Cpus(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        cpus = Cpus(machine)
        _kept_by_being_read = cpus.policies, cpus.rival_units
        paths = (path(cpu, key) for cpu in cpus.online for key in FILES)
        return {each: text for each in paths if (text := machine.read(each)) is not None}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: {}}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, cpus = context.machine, context.host.facts[CONCERN]
        groups = by_function(context.declaration.settings, context.layout, context.prefix)
        args = {"groups": [{"cpus": str(group.cpus), **group.settings} for group in groups], "exclusive": True}
        summary = f"Set power on {'; '.join(map(_describe, groups))}" if groups else self.undo_summary
        if groups and not cpus.is_known:
            yield presumed(Step(CONCERN, module.NAME, summary, args), "the CPUs' power settings")
        elif changes := decide(cpus, groups, kernel_values.originals(machine, load(machine), CONCERN)):
            yield Step(CONCERN, module.NAME, summary, args, changes=tuple(changes))

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args)

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        return False  # The kernel forgets these settings at boot.

    def gives_up(self, host: Host, entry: Original) -> bool:
        return entry.concern == CONCERN

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        originals = kernel_values.originals(session.machine, record, CONCERN)
        kernel_values.undo(session, record, CONCERN, decide(Cpus(session.machine), (), originals))


def _describe(group: Group) -> str:
    return f"CPUs {group.cpus}: {', '.join(f'{key} {value}' for key, value in group.settings.items())}"
