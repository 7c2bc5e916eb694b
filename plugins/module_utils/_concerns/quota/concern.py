# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Running pods have CFS quota, or none, as declared."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._core.declaration import Applied
from ..._core.steps import Step
from ..._host.host import Host, is_static
from ..._system.record import Original, Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from . import findings, module
from .levels import exempts_exclusive

# By mode: the stage, its summary, and whether it is for containers with exclusive CPUs, without, or all.
_STEPS: dict[str, list[tuple[str, str, bool | None]]] = {
    "enabled": [("enforce", "Put CFS quota back on running pods", None)],
    "disabled": [("lift", "Lift CFS quota from running pods", None)],
    "exclusive_exempt": [
        ("enforce", "Put CFS quota back on containers that share CPUs", False),
        ("lift", "Lift CFS quota from containers with exclusive CPUs", True),
    ],
}


class Quota(Concern):
    name = area = module.CONCERN
    uses = ("cfs_quota",)
    requires = ("kubelet",)
    findings = (findings,)
    undo_summary = "Put CFS quota back"
    undo_needs_api = True

    def plan(self, context: PlanContext) -> Iterator[Step]:
        host, mode, restarts = context.host, context.declaration.cfs_quota, context.after("kubelet")
        # A new policy changes which containers have exclusive CPUs, and only the restarted kubelet can say.
        unsettled = restarts and (context.declaration.cpu_manager_policy == "static") != is_static(host)
        # Nothing here can mend a pod that needs recreating, so only the run that changes the mode names it.
        last = host.kept.get(self.area, host.applied)
        new_mode = restarts or (last and last.options.get("cfs_quota") != mode)
        for stage, summary, exclusive in _STEPS[mode] if host.pods else ():
            if stage == "enforce" and context.at_boot:
                continue  # Converge has put quota back, and new pods get theirs from the kubelet.
            state = "lifted" if stage == "lift" else "enforced"
            args = {"state": state, "all": True if exclusive is None else None, "exclusive_cpus": exclusive}
            found = module.plan(context.machine, host, args, spare_gpus=context.at_boot)
            if found.changes or (new_mode and found.affected_pods) or (unsettled and mode != "disabled"):
                yield Step(stage, module.NAME, summary, args, (), tuple(found.affected_pods), tuple(found.changes))

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args, spare_gpus=True)  # At boot, no one is there to consent.

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        """An older kubelet gives each new exclusive container a quota, which only the watcher lifts."""
        return applied.options.get("cfs_quota") != "exclusive_exempt" or exempts_exclusive(host.kubelet)

    def gives_up(self, host: Host, entry: Original) -> bool:
        return entry.concern == self.name

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)
