# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cpu_split_info result, turned round: for each CPU, its place, its function and what may run on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..module_utils._model.cpuset import CpuSet
from ..module_utils._model.layout import FUNCTIONS

# The keys of `usage`, and what each is called in a map.
OCCUPANTS = {
    "daemons": "daemons",
    "pods": "pods",
    "exclusive": "exclusive",
    "vms": "VMs",
    "poll_threads": "polling",
    "irqs": "IRQs",
}


@dataclass(frozen=True)
class Cpu:
    id: int
    thread: int  # Its place among its siblings.
    siblings: int  # The threads of its core, itself included.
    function: str
    occupants: tuple[str, ...]


@dataclass(frozen=True)
class Node:
    name: str  # "-" for the CPUs that are in no NUMA node.
    cores: tuple[tuple[Cpu, ...], ...]

    def alike(self) -> list[list[Cpu]]:
        """The CPUs, grouped by function and occupants. Even the largest host has few groups."""
        groups: dict[tuple[str, tuple[str, ...]], list[Cpu]] = {}
        for core in self.cores:
            for cpu in core:
                groups.setdefault((cpu.function, cpu.occupants), []).append(cpu)
        return list(groups.values())


def nodes(info: Mapping[str, Any]) -> list[Node]:
    layout, usage = info["layout"], info["usage"]
    functions = {cpu: name for name in FUNCTIONS for cpu in CpuSet.parse(layout[name])}
    places = {label: CpuSet.parse(usage[key]) for key, label in OCCUPANTS.items() if usage[key]}

    def core(cpulist: str) -> tuple[Cpu, ...]:
        ids = list(CpuSet.parse(cpulist))
        return tuple(
            Cpu(cpu, thread, len(ids), functions.get(cpu, "application"), _occupants(cpu, places))
            for thread, cpu in enumerate(ids)
        )

    return [
        Node("-" if node["id"] is None else str(node["id"]), tuple(map(core, node["cores"])))
        for node in info["topology"]["nodes"]
        if node["cores"]
    ]


def present(info: Mapping[str, Any]) -> list[str]:
    """The occupants that this host has."""
    return [label for key, label in OCCUPANTS.items() if info["usage"][key]]


def unknown(info: Mapping[str, Any]) -> list[str]:
    """The occupants that could not be looked for."""
    return [label for key, label in OCCUPANTS.items() if info["usage"][key] is None]


def _occupants(cpu: int, places: Mapping[str, CpuSet]) -> tuple[str, ...]:
    return tuple(label for label, cpus in places.items() if cpu in cpus)
