# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""No thread mask keeps a pod off the CPUs that its cpuset gives it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ...._core.declaration import LAYOUT_OPTIONS
from ...._core.steps import MOVED, AffectedPod, Step
from ...._host.audit_context import AuditContext
from ...._host.host import Host
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..pods.concern import can_place_pods
from ..pods.declared import platform_patterns
from . import findings, module
from .moves import matching_pods, read_request, trapping_masks


class Masks(Concern):
    name = module.CONCERN
    area = "pods"
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put thread masks back"

    def prepare_audit(self, context: AuditContext) -> AuditContext:
        patterns = platform_patterns(context.declaration.settings)
        return replace(context, platform_pods=matching_pods(context.host, patterns))

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if can_place_pods(context) and context.host.processes:
            args = {
                "state": "floating",
                "inherited": True,
                "trapped_on": str(context.layout.trap) or None,
                "platform_pods": platform_patterns(context.declaration.settings),
            }
            changes = tuple(module.plan(context.machine, context.host, args))
            summary = "Free any thread mask that traps pods"
            # A mask as narrow as its cpuset cannot be seen until that cpuset changes.
            step = Step("masks", module.NAME, summary, args, changes=changes, needed_by=cpusets.NAME)
            yield _naming_pods(step, context) if changes else step

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)


def _naming_pods(step: Step, context: PlanContext) -> Step:
    """Freeing a pod takes no CPU from it, and needs no consent."""
    host = context.host
    found = trapping_masks(read_request(step.args, host.topology.online), host)
    freed = (
        AffectedPod(each.pod.namespace, each.pod.name, MOVED, f"freed of its thread mask {each.mask}")
        for each in found
        if each.pod
    )
    warnings = (
        f"Pod {each.pod.title} is pinned to the platform CPUs {each.mask}, and will be freed. If it chose them "
        f"itself, add it to {context.prefix}platform_pods."
        for each in found
        if each.pod and each.may_be_own
    )
    return replace(step, affected_pods=tuple(dict.fromkeys(freed)), warnings=tuple(dict.fromkeys(warnings)))
