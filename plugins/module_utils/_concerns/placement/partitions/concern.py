# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A pod that has its CPUs to itself gets a cpuset partition, which takes them from the scheduler with no reboot."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...._core.cgroups import contains_pods
from ...._core.errors import Failure, Refusal
from ...._core.pods import GUARANTEED
from ...._core.steps import MOVED, OWN_MODULE, POD_MOVE, AffectedPod, Step
from ...._host import partitions
from ...._host.host import Host, is_static
from ...._system import files
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..pods import declared, pool_file
from ..pods.concern import can_place_pods
from ..pods.confine import pool_file_of
from . import findings, settings, writing
from .findings import Facts, describe_blocked, idle_functions
from .settings import APPLICATION, OPTION, Isolation
from .survey import Survey, take_survey
from .tree import EXCLUSIVE, PARTITION

STAGE, _PAUSE_STAGE = "partitions", "pause-partitions"
_OLDEST_KERNEL = (6, 7)
_UNBALANCED = "unpinned threads then stay on one CPU"
_KUBELET_PATIENCE = 25  # A kubelet that has just started gives containers their CPUs within about ten seconds.


class Partitions(Concern):
    name = findings.CONCERN
    area = "pods"
    options = settings.OPTIONS
    findings = (findings,)

    def observe(self, machine: Machine) -> Facts | None:
        if not settings.is_in_use(machine):
            return None
        isolation, stored = Isolation(), None
        with contextlib.suppress(Refusal):  # A damaged file is as good as none: the plan writes it again.
            isolation, stored = settings.load(machine), pool_file.load(machine)
        survey = take_survey(machine, isolation, stored)
        return Facts(isolation, {claim: survey.tree.state(claim.cgroup) for claim in survey.missing}, survey.blocked)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        for path in host.cgroups.cpusets if host.cgroups and host.cgroups.unified else ():
            if path.count("/") == 1 or contains_pods(path):
                for name in (EXCLUSIVE, PARTITION):
                    machine.read(f"{MOUNT}{path}/{name}")  # A kernel file is kept by being read.
        paths = (settings.PATH, *([partitions.PATH] if partitions.load(machine) else []))
        return {path: text for path in paths if (text := machine.read(path))}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: []}

    def guard(self, context: PlanContext) -> None:
        if self.area in context.areas and context.declaration.settings.get(OPTION):
            _refuse_unfit_host(context)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        functions = context.declaration.settings.get(OPTION, ())
        if (functions or context.host.facts.get(self.name)) and can_place_pods(context):
            layout = context.layout
            step = _step(context, Isolation({name: getattr(layout, name) for name in functions}, layout.platform))
            # A step that writes cpusets takes away the partitions in its way, and that cannot be seen beforehand.
            yield step if step.needs or context.after(_PAUSE_STAGE) else replace(step, needed_by=cpusets.NAME)

    def surround(self, context: PlanContext, steps: list[Step]) -> list[Step]:
        """A kubelet that assigns CPUs anew would write them over the partitions of containers."""
        facts: Facts | None = context.host.facts.get(self.name)
        moves_pods = any(step.stage == "kubelet" and step.affected_pods for step in steps)
        if not (moves_pods and facts and APPLICATION in facts.isolation.functions):
            return steps
        now = facts.isolation
        paused = replace(now, functions={name: cpus for name, cpus in now.functions.items() if name != APPLICATION})
        summary = "Take away the partitions of exclusive CPUs while the kubelet assigns those anew"
        pause = Step(_PAUSE_STAGE, OWN_MODULE, summary, paused.plain(), concern=self.name)
        resume = Step(STAGE, OWN_MODULE, "Isolate the exclusive CPUs again", now.plain(), concern=self.name)
        return [pause, *steps, *([] if self.area in context.areas else [resume])]

    def apply(self, session: Session, step: Step) -> None:
        put_in_force(session, Isolation.read(step.args))

    def plan_give_up(self, context: PlanContext) -> Iterator[Step]:
        if context.host.facts.get(self.name):
            yield _step(context, Isolation())


class PartitionUndo(Concern):
    """Partitions are made after all else that places work, and must go before any of that is undone."""

    name = "isolation"
    area = Partitions.area
    undo_summary = "Take cpuset partitions away"
    undo_first = True

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        if host.facts.get(Partitions.name):
            put_in_force(session, Isolation())


def put_in_force(session: Session, isolation: Isolation) -> None:
    machine = session.machine
    stored = pool_file.load(machine) if isolation.functions else None
    session.lock()
    _wait_for_kubelet(machine, isolation, stored)
    with contextlib.nullcontext() if session.check_mode else writing.locked(machine):
        survey, texts = take_survey(machine, isolation, stored), {settings.PATH: isolation.text()}
        # Not begun, since the record is to have no originals of these: the holdings say what to undo.
        session.changes += [*files.file_changes(machine, texts), *survey.changes]
        if session.check_mode:
            return
        files.write_checked(machine, texts)
        for claim, cause in writing.carry_out(machine, survey).items():
            raise Failure(
                f"Pod {claim.title} got no partition of CPUs {claim.cpus}. {cause}. "
                "Look for another tool that writes cpusets."
            )


def _wait_for_kubelet(machine: Machine, isolation: Isolation, stored: pool_file.PoolFile | None) -> None:
    deadline = time.monotonic() + (_KUBELET_PATIENCE if machine.live and APPLICATION in isolation.functions else 0)
    while time.monotonic() < deadline:
        if not any(claim.function == APPLICATION for claim in take_survey(machine, isolation, stored).waiting):
            return
        time.sleep(1)


def _step(context: PlanContext, isolation: Isolation) -> Step:
    machine, host = context.machine, context.host
    pools = declared.wanted_pools(host, context.declaration, context.layout) if isolation.functions else None
    stored = pool_file_of(host, pools, host.cgroups) if pools and host.cgroups else None
    survey = take_survey(machine, isolation, stored, foresee=True)
    changes = (*files.file_changes(machine, {settings.PATH: isolation.text()}), *survey.changes)
    if not isolation.functions:
        return Step(STAGE, OWN_MODULE, PartitionUndo.undo_summary, isolation.plain(), changes=changes)
    moved = tuple(dict.fromkeys(_moved_pods(context, isolation, survey)))
    warnings = (
        *(describe_blocked(claim, reason) for claim, reason in survey.blocked.items()),
        *idle_functions(context.declaration, context.prefix),
    )
    summary = f"Make a cpuset partition for each pod that has {' or '.join(isolation.functions)} CPUs to itself"
    summary += ". Threads that those pods do not pin then stay on one CPU" if moved else ""
    needs = (POD_MOVE,) if moved else ()
    return Step(STAGE, OWN_MODULE, summary, isolation.plain(), needs, moved, changes, warnings)


def _moved_pods(context: PlanContext, isolation: Isolation, survey: Survey) -> Iterator[AffectedPod]:
    for claim in survey.missing:
        yield AffectedPod(claim.namespace, claim.name, MOVED, f"into a partition of CPUs {claim.cpus}; {_UNBALANCED}")
    turns_static = context.declaration.cpu_manager_policy == "static" and not is_static(context.host)
    if APPLICATION in isolation.functions and turns_static and context.after("kubelet"):
        detail = f"into a partition, if it gets exclusive CPUs; {_UNBALANCED}"
        guaranteed = (pod for pod in context.host.running_pods if pod.qos == GUARANTEED)
        yield from (AffectedPod(pod.namespace, pod.name, MOVED, detail) for pod in guaranteed)


def _refuse_unfit_host(context: PlanContext) -> None:
    machine, prefix, declaration = context.machine, context.prefix, context.declaration
    subject, way_out = f"{prefix}{OPTION} {declaration.settings[OPTION]}", f"set {prefix}{OPTION} to []"
    if not declared.asks_for_pools(declaration.settings):
        raise Refusal(
            f"{subject} needs pod pools, since a floating pod has no CPUs to itself. "
            f"Set {prefix}pod_placement: pools, or {way_out}."
        )
    if declaration.openstack or context.host.traits.places_pods:
        cause = "keeps its pods on the platform CPUs for OpenStack" if declaration.openstack else "places its own pods"
        raise Refusal(f"{subject} needs pod pools, and this host has none: it {cause}. For this host, {way_out}.")
    release = machine.value("/proc/sys/kernel/osrelease") or ""
    version = re.match(r"([0-9]{1,4})\.([0-9]{1,4})", release)
    # Red Hat has put the feature in the later kernels of RHEL 9, which are all 5.14.
    is_backported = ".el" in release and machine.value(f"{MOUNT}/init.scope/{EXCLUSIVE}") is not None
    if version and (int(version[1]), int(version[2])) < _OLDEST_KERNEL and not is_backported:
        raise Refusal(
            f"{subject} needs Linux 6.7 or later, and this host runs {release}, where a pod's cgroup cannot be a "
            f"cpuset partition. Upgrade the kernel, or use {prefix}boot_isolation and {way_out}."
        )
