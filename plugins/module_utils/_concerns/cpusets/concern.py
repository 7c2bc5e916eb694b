# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cpusets that the daemons' and the pods' steps write. They share one tree, so they are undone together."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.steps import MOVED, AffectedPod, Step
from ..._system.machine import Machine
from ..._system.record import Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from . import module, request, writing


class Cpusets(Concern):
    name = module.CONCERN
    area = "daemons"
    undo_summary = "Put cpusets back"

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        if host.cgroups:  # No check reads these, but a plan does.
            writing.read_drop_ins(machine)
            with contextlib.suppress(Refusal):
                writing.read_mems(machine, host.cgroups)
        return {}

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)


def can_confine(host: Host) -> bool:
    # A platform may spread its tasks on purpose for a boot or a failover, and pulls them back itself.
    return host.cgroups is not None and not (host.platform and host.platform.floating)


def cpuset_step(context: PlanContext, stage: str, summary: str, entry: Mapping[str, object], static: bool) -> Step:
    """`static` is the CPU manager policy in force when the step runs."""
    machine, host = context.machine, context.host
    (target,) = request.read_targets([entry], host.topology.online)
    pending = request.decide(machine, host, [target], static)
    moved = (
        AffectedPod(pod.namespace, pod.name, MOVED, f"to CPUs {target.cpus}")
        for pod in (host.pods or () if target.workload == "pods" else ())
        if pod.containers and (pod.cpus != target.cpus or any(each.cgroup in pending.cpus for each in pod.containers))
    )
    changes = tuple(request.list_changes(machine, host, pending))
    return Step(stage, module.NAME, summary, {"cgroups": [entry]}, affected_pods=tuple(moved), changes=changes)
