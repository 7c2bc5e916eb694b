# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""No thread mask keeps a pod off the CPUs that its cpuset gives it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.host import Host
from ..._core.steps import Step
from ..._system.record import Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..pods.concern import can_place_pods
from . import findings, module


class Masks(Concern):
    name = module.CONCERN
    area = "pods"
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put thread masks back"

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if can_place_pods(context) and context.host.processes:
            args = {"state": "floating", "inherited": True, "trapped_on": str(context.layout.trap) or None}
            changes = tuple(module.plan(context.machine, context.host, args))
            summary = "Free any thread mask that traps pods"
            # A mask as narrow as its cpuset cannot be seen until that cpuset changes.
            yield Step("masks", module.NAME, summary, args, changes=changes, needed_by=cpusets.NAME)

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)
