# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Put each pod in its pool. This reads little, since a new pod's container is about to start."""

from __future__ import annotations

from collections.abc import Callable

from ...._concerns.placement.cpusets import writing
from ...._concerns.placement.partitions.writing import make_way
from ...._concerns.placement.pods import pool_file
from ...._core.cpuset import CpuSet
from ...._core.errors import Failure
from ...._core.wording import plain
from ...._host import partitions, pods
from ...._host.kubelet.checkpoints import parse_cpu
from ...._system import cgroups, lock, record
from ...._system.machine import Machine
from ...._system.program import log
from ..recorded import Recorded
from ..schedule import NEVER, Job

LOCK_POLL = 0.5


class Placing(Job):
    title = "place every pod"
    is_urgent = True  # The file of pools changes together with the cgroups, so it is right between a run's steps.

    def __init__(self, machine: Machine, on_change: Callable[[], None]) -> None:
        super().__init__(machine)
        self.folders = (record.FOLDER,)
        self._on_change = on_change
        self._pods: set[str] = set()
        self._logged: set[str] = set()
        self._logged_before: set[str] = set()

    def run(self, recorded: Recorded, now: float) -> float:
        machine = self.machine
        if lock.is_held(machine):
            return LOCK_POLL
        stored = pool_file.load(machine)
        if stored is None:
            self.folders = (record.FOLDER,)
            return NEVER
        # A new pod's cgroup comes first, and then the log folder that names it. After a reboot that is there already.
        parents = (cgroups.MOUNT + path for path in pods.pod_parents(machine, stored.pod_roots))
        self.folders = (record.FOLDER, stored.pod_logs, cgroups.MOUNT, *parents)
        self._logged_before, self._logged = self._logged, set()
        return self._place_all(stored)

    def _place_all(self, stored: pool_file.PoolFile) -> float:
        """One pod's failure is raised only when all the others are placed."""
        machine, pools = self.machine, stored.pools
        names = pods.read_pod_names(machine, stored.pod_logs)
        found = {uid: path for uid, path in pods.pod_cgroups(machine, stored.pod_roots).items() if uid in names}
        before, self._pods = self._pods, set(found)
        if self._pods != before:
            self._on_change()
        # Read last: the kubelet writes it before it makes a pod's cgroup.
        checkpoint = parse_cpu(machine.read(stored.cpu_checkpoint) or "", stored.cpu_checkpoint)
        failures = []
        for uid, path in found.items():
            namespace, name = names[uid]
            cpus = pools.cpus_for(namespace, name, checkpoint.of_pod(uid))
            if conflict := pools.conflict(namespace, name):
                self._log(f"{conflict}, so it stays on CPUs {cpus}. Narrow one of the patterns.")
            if machine.value(f"{cgroups.MOUNT}{path}/cpuset.cpus") == str(cpus):
                continue
            if lock.is_held(machine):  # A run has begun since these pools were read.
                return LOCK_POLL
            try:
                self._place(f"{namespace}/{name}", path, cpus)
            except Failure as error:
                failures.append(f"Pod {namespace}/{name} could not be placed: {error}")
        if before - self._pods:
            writing.forget_ended_pods(machine)
        if failures:
            raise Failure(failures[0])
        return NEVER

    def _place(self, title: str, path: str, cpus: CpuSet) -> None:
        make_way(self.machine, {path: cpus})
        writing.set_unified(self.machine, writing.CPUS, path, cpus)
        effective = self.machine.value(f"{cgroups.MOUNT}{path}/cpuset.cpus.effective")
        if effective in (str(cpus), str(cpus - partitions.held_cpus(self.machine))):
            self._log(f"Placed pod {title} on CPUs {cpus}.")
        elif effective is not None:  # Otherwise it has ended.
            self._log(f"Pod {title} was given CPUs {cpus}, but the kernel gives it {effective}.")

    def _log(self, line: str) -> None:
        """A trouble that lasts is met at every run, and logged at the first."""
        if line not in self._logged_before:
            log(plain(line))
        self._logged.add(line)
