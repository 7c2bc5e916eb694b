# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where the kubelet keeps its pods."""

from __future__ import annotations

from ..._core.cpuset import CpuSet
from ..._system import cgroups
from ..._system.machine import Machine


class PodRoots:
    """Finding them walks the whole cgroup tree, so they are kept for as long as they exist."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._roots: tuple[str, ...] = ()

    def find(self, online: CpuSet) -> tuple[str, ...]:
        base = cgroups.mount(self._machine, "cpu")
        if not (self._roots and all(self._machine.is_folder(base + root) for root in self._roots)):
            tree = cgroups.read_cgroups(self._machine, online)
            self._roots = tree.pod_roots if tree else ()
        return self._roots
