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
    cache: int | None = None  # Its L3 cache, by the lowest CPU that shares it. None where sysfs shows none.


@dataclass(frozen=True)
class Topology:
    online: CpuSet
    present: CpuSet
    cores: tuple[Core, ...]  # In the order that counts take them: by node, then lowest CPU; nodeless last.
    nodes: Mapping[int, CpuSet]  # Nodes without CPUs too.
    boot_isolated: CpuSet = NO_CPUS
    tickless: CpuSet = NO_CPUS

    def cores_of(self, cpus: CpuSet) -> list[Core]:
        return [core for core in self.cores if core.cpus & cpus]

    def whole_cores(self, cpus: CpuSet) -> CpuSet:
        """The CPUs and all their siblings."""
        return CpuSet.union(core.cpus for core in self.cores_of(cpus))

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
    node_totals: Mapping[int, int] = field(default_factory=dict)  # Only the nodes that have memory.
    node_hugepages: Mapping[int, int] = field(default_factory=dict)
    pools: Mapping[tuple[int, int], int] = field(default_factory=dict)  # Bytes in huge pages, by page size and node.

    @property
    def page_totals(self) -> dict[int, int]:
        """How many huge pages there are, by size."""
        sizes = {size for size, _node in self.pools}
        return {size: sum(amount for place, amount in self.pools.items() if place[0] == size) // size for size in sizes}

    def is_on(self, node: int) -> bool:
        """Whether a node has memory. Where no node says how much it has, all are taken to have some."""
        return node in self.node_totals or not self.node_totals

    def outside_pages(self, node: int) -> int:
        total = self.node_totals.get(node, 0) if self.node_totals else self.total
        return max(total - self.node_hugepages.get(node, 0), 0)

    def home_nodes(self, topology: Topology) -> list[int]:
        """Where pages and reservations go by default. A node with memory and no CPU is a device's, or slow."""
        return [node for node in topology.nodes_with_cpus if self.is_on(node)] or sorted(self.node_totals)
