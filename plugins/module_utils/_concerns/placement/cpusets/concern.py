# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cpusets that the daemons' and the pods' steps write. They share one tree, so they are undone together."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ...._core.errors import Refusal
from ...._core.steps import MOVED, POD_MOVE, AffectedPod, Step
from ...._host.host import Host
from ...._system.machine import Machine
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern, PlanContext
from ..pods import pins, pool_file
from . import module, request, writing
from .confinement import Confinement


class Cpusets(Concern):
    name = module.CONCERN
    area = "daemons"
    undo_summary = "Put cpusets back"

    def observe(self, machine: Machine) -> str:
        return pins.registered_writer(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        """No check reads these, but a plan does, and it compares our own files whole."""
        if not host.cgroups:
            return {}
        with contextlib.suppress(Refusal):
            writing.read_mems(machine, host.cgroups)
        return writing.read_drop_ins(machine)

    def plan_undo(self, session: Session, host: Host, record: Record) -> Step | None:
        step = super().plan_undo(session, host, record)
        if step is None or not session.machine.exists(pool_file.PATH):
            return step
        moved = tuple(AffectedPod(pod.namespace, pod.name, MOVED, "out of its pool") for pod in host.running_pods)
        return replace(step, needs=(POD_MOVE,) if moved else (), affected_pods=moved)

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)


def can_confine(host: Host) -> bool:
    # A distribution may spread its tasks on purpose for a boot or a failover, and pulls them back itself.
    return host.cgroups is not None and not (host.distribution and host.distribution.floating)


def cpuset_step(context: PlanContext, stage: str, summary: str, entry: Mapping[str, object], static: bool) -> Step:
    """`static` is the CPU manager policy in force when the step runs."""
    machine, host = context.machine, context.host
    (target,) = request.read_targets([entry], host.topology.online)
    pending = request.decide(machine, host, [target], static)
    step = Step(stage, module.NAME, summary, {"cgroups": [entry]})
    step = replace(step, changes=tuple(request.list_changes(machine, host, pending)))
    if target.workload != "pods" or not step.changes:
        return step
    drop_ins = writing.read_drop_ins(machine)
    undone = pins.undone_pins(host, request.tree_of(host), pending.cpus, drop_ins, context.layout.trap)
    moved = tuple(_moved_pods(host, target, pending, undone, static))
    # Freeing a pod needs no consent, and neither does putting a stray one back in a pool that stays as it is.
    needs = (POD_MOVE,) if undone or (moved and pool_file.PATH in pending.files) else ()
    warnings = tuple(pins.switch_warnings(undone, context.layout.vswitch, context.prefix))
    return replace(step, needs=needs, affected_pods=moved, warnings=warnings)


def _moved_pods(
    host: Host, target: request.Target, pending: Confinement, undone: Sequence[pins.Pin], static: bool
) -> Iterator[AffectedPod]:
    tree = request.tree_of(host)
    for pod in host.pods or ():
        cpus = target.pools.cpus_of(pod) if target.pools else target.cpus
        is_exclusive = pod.exclusive and all(each.exclusive for each in pod.workloads)
        keeps_own = is_exclusive and (target.pools or (static and pod.exclusive <= pod.cpus))
        written = (path for each in pod.containers for path in pins.cgroups_of(each, tree) if path in pending.cpus)
        if own := pins.described(undone, pod):
            yield AffectedPod(pod.namespace, pod.name, MOVED, f"{own}; the pod goes to CPUs {cpus}")
        elif pod.containers and not keeps_own and (pod.cpus != cpus or any(written)):
            yield AffectedPod(pod.namespace, pod.name, MOVED, f"to CPUs {cpus}")
