# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The files of the cgroups that bear on a partition. Each is read once, and only when it is asked for."""

from __future__ import annotations

import posixpath
from functools import cache

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._host import partitions
from ...._system.cgroups import MOUNT, walk
from ...._system.machine import Machine

CPUS, EXCLUSIVE, PARTITION = "cpuset.cpus", "cpuset.cpus.exclusive", "cpuset.cpus.partition"
MEMBER, VALID = "member", "isolated"  # An invalid one reads "isolated invalid (REASON)".


class Tree:
    def __init__(self, machine: Machine) -> None:
        self.held = partitions.load(machine)
        self.foreseen: dict[str, CpuSet] = {}  # For a plan: the lists that an earlier step will have written.
        self.children = cache(lambda path: walk(machine, MOUNT, path, depth=1))
        self._value = cache(lambda path, name: machine.value(f"{MOUNT}{path}/{name}") or "")

    def siblings(self, path: str) -> list[str]:
        return [each for each in self.children(posixpath.dirname(path)) if each != path]

    def cpus(self, path: str) -> CpuSet:
        return self.foreseen.get(path) or CpuSet.parse(self._value(path, CPUS), CPUS)

    def exclusive(self, path: str) -> CpuSet:
        return CpuSet.parse(self._value(path, EXCLUSIVE), EXCLUSIVE)

    def state(self, path: str) -> str:
        return self._value(path, PARTITION) or MEMBER

    def foreign(self, path: str) -> CpuSet:
        """The part of a cgroup's exclusive list that is another program's, or that one needs further down."""
        listed = self.exclusive(path)
        ours = listed & self.held.lists.get(path, NO_CPUS)
        return (listed - ours) | (ours & CpuSet.union(map(self.foreign, self.children(path) if ours else ())))

    def is_anothers(self, path: str) -> bool:
        """Whether another program has made a partition of this cgroup, or inside it."""
        return path not in self.held.partitions and (self.state(path) != MEMBER or bool(self.foreign(path)))

    def has_partition(self, path: str, cpus: CpuSet) -> bool:
        return self.held.partitions.get(path) == cpus and self.state(path) == VALID and self.exclusive(path) == cpus
