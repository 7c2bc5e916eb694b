# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's own work runs on the platform CPUs: its threads, interrupts and workqueues."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.host import Host
from ..._core.steps import Step
from ..._system.record import Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from ..masks import module as masks
from . import findings, module


class Irqs(Concern):
    name = area = module.CONCERN
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put IRQs back"

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, cpus = context.machine, context.host, context.layout.platform
        args: dict[str, object] = {"kernel_threads": True, "cpus": str(cpus)}
        if host.processes and (changes := tuple(masks.plan(machine, host, args))):
            yield Step("kthreads", masks.NAME, f"Move kernel threads to CPUs {cpus}", args, changes=changes)
        args = {"cpus": str(cpus)}
        if changes := tuple(module.plan(machine, host, args)):
            yield Step("irqs", module.NAME, f"Move IRQs and workqueues to CPUs {cpus}", args, changes=changes)

    def apply(self, session: Session, step: Step) -> None:
        (masks if step.module == masks.NAME else module).run(session, step.args)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)
