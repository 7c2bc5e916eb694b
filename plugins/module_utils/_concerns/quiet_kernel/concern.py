# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's housekeeping stays off dedicated CPUs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._core.changes import Change
from ..._core.declaration import LAYOUT_OPTIONS, Applied
from ..._core.errors import Refusal, quoted
from ..._core.option import flag
from ..._core.steps import OWN_MODULE, Step
from ..._host.host import Host
from ..._system import kernel_values
from ..._system.machine import Machine
from ..._system.record import Original, Record, load
from ..._system.session import Session
from ..concern import Concern, PlanContext, presumed
from . import findings
from .settings import CONCERN, OPTION, PATHS, RELEASE, SAME_PAGE_MERGING, Kernel, label

_OPTIONS = {
    OPTION: flag(
        "Whether [the kernel's housekeeping](quiet-cores.md#a-quiet-kernel) is kept off dedicated CPUs. It is part of "
        "`irqs`.",
        default=False,
        since="2.0.0",
    )
}
_SUMMARY = "Keep the kernel's housekeeping off dedicated CPUs"


class QuietKernel(Concern):
    name = CONCERN
    area = "irqs"
    options = _OPTIONS
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put the kernel's housekeeping settings back"

    def observe(self, machine: Machine) -> Kernel:
        return Kernel(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        return {path: text for path in (*PATHS, SAME_PAGE_MERGING, RELEASE) if (text := machine.read(path)) is not None}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: False}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, wanted = context.machine, context.declaration.settings.get(OPTION)
        if wanted is None:
            return
        kernel, originals = Kernel(machine), kernel_values.originals(machine, load(machine), CONCERN)
        if not wanted:
            if changes := kernel_values.changes(machine, originals, label):
                yield _step(self.undo_summary, changes)
        elif not kernel.is_known:
            yield presumed(Step(CONCERN, OWN_MODULE, _SUMMARY), "the kernel's settings")
        elif changes := kernel.changes(context.declaration, context.layout, context.host.topology, originals):
            yield _step(f"{_SUMMARY}: {', '.join(f'{each.label}={each.after}' for each in changes)}", changes)

    def apply(self, session: Session, step: Step) -> None:
        values = step.args["values"]
        if not isinstance(values, Mapping) or not set(values) <= set(PATHS):
            raise Refusal(f"The step's values {quoted(values)} are not those of a quiet kernel. Use a plan's own step.")
        kernel_values.write(session, kernel_values.changes(session.machine, values, label))

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        return not applied.options.get(OPTION)

    def gives_up(self, host: Host, entry: Original) -> bool:
        return entry.concern == CONCERN

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        originals = kernel_values.originals(session.machine, record, CONCERN)
        kernel_values.undo(session, record, CONCERN, kernel_values.changes(session.machine, originals, label))


def _step(summary: str, changes: list[Change]) -> Step:
    values = {change.target: change.after for change in changes}
    return Step(CONCERN, OWN_MODULE, summary, {"values": values}, changes=tuple(changes))
