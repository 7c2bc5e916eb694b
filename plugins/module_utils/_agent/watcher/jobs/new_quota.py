# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lift the CFS quota of each new container with exclusive CPUs, which a kubelet before 1.33 still sets."""

from __future__ import annotations

from collections.abc import Hashable

from ...._concerns.placement.watcher.settings import lifts_new_quota
from ...._core.cgroups import QOS_LEVELS
from ...._core.cpuset import CpuSet
from ...._system import cgroups
from ...._system.bandwidth import NESTED, read_nested_bandwidth
from ...._system.machine import Machine
from ..children import Children, Mender
from ..recorded import PodRoots, Recorded
from ..schedule import NEVER, Job

_KUBELET_POLL = 30.0


class NewQuota(Job):
    title = "lift the quota of new containers"

    def __init__(self, machine: Machine, children: Children) -> None:
        super().__init__(machine)
        self._mender = Mender(machine, children, "quota")
        self._roots = PodRoots(machine)

    def run(self, recorded: Recorded, now: float) -> float:
        machine, applied = self.machine, recorded.watched("quota")
        if applied is None or not lifts_new_quota(applied.options):
            self.folders = ()
            return NEVER
        base, roots = cgroups.mount(machine, "cpu"), self._roots.find(applied.online)
        # Only a Guaranteed pod can have exclusive CPUs, and those lie directly in the root.
        children = (path for root in roots for path in cgroups.walk(machine, base, root, depth=1))
        pods = [path for path in children if not path.endswith(QOS_LEVELS)]
        self.folders = [base + path for path in (*roots, *pods)]
        containers = (path for pod in pods for path in cgroups.walk(machine, base, pod, depth=1))
        held = self._held_to_own_cpus(base, list(containers))
        return min(self._mender.mend(held, now), NEVER if roots else _KUBELET_POLL)

    def _held_to_own_cpus(self, base: str, containers: list[str]) -> dict[Hashable, str]:
        """An exclusive container's limit is its count of CPUs. The child asks the kubelet's checkpoint to be sure."""
        machine = self.machine
        unified, cpusets = cgroups.version(machine) == "v2", cgroups.mount(machine, "cpuset")
        found: dict[Hashable, str] = {}
        for path in containers:
            limit = read_nested_bandwidth(machine, base + path, unified)
            lists = (machine.value(f"{cpusets}{path}{part}/cpuset.cpus") for part in (NESTED, ""))
            if limit.quota_us and any(
                limit.quota_us == len(CpuSet.parse(each or "")) * limit.period_us for each in lists
            ):
                found[path] = path.rpartition("/")[2]
        return found
