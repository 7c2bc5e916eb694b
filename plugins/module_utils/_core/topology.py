# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's online CPUs, as cores and NUMA nodes, and its memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .cpuset import NO_CPUS, CpuSet


@dataclass(frozen=True)
class Core:
    cpus: CpuSet  # Its online threads.
    node: int | None  # None where sysfs lists the core under no node.


@dataclass(frozen=True)
class Topology:
    online: CpuSet
    present: CpuSet
    cores: tuple[Core, ...]  # In the order that counts take them: by node, then lowest CPU; nodeless last.
    nodes: Mapping[int, CpuSet]  # Nodes without CPUs too.
    boot_isolated: CpuSet = NO_CPUS
    tickless: CpuSet = NO_CPUS

    def whole_cores(self, cpus: CpuSet) -> CpuSet:
        """The CPUs and all their siblings."""
        return CpuSet.union(core.cpus for core in self.cores if core.cpus & cpus)

    def split_cores(self, cpus: CpuSet) -> list[Core]:
        return [core for core in self.cores if core.cpus & cpus and not core.cpus <= cpus]

    @property
    def nodes_with_cpus(self) -> list[int]:
        return sorted(node for node, cpus in self.nodes.items() if cpus)


@dataclass(frozen=True)
class Memory:
    """All in bytes."""

    total: int
    hugepages: int = 0
    node_totals: Mapping[int, int] = field(default_factory=dict)
    node_hugepages: Mapping[int, int] = field(default_factory=dict)
