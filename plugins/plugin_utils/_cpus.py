# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cpu_split_info result, turned round for drawing: CPUs by NUMA node, function and what may run on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._core.cpuset import CpuSet
from ..module_utils._core.layout import ALL_FUNCTIONS
from ..module_utils._core.wording import counted

# The keys of `usage`, and what each is called in a map.
OCCUPANTS = {
    "daemons": "daemons",
    "exempt": "exempt",
    "pods": "pods",
    "exclusive": "exclusive",
    "vms": "VMs",
    "poll_threads": "polling",
    "irqs": "IRQs",
}
MANAGED_IRQS = "managed IRQs"  # An occupant of the CPUs that no other IRQ may fire on.

Kind = tuple[str, tuple[str, ...], str]  # A CPU's function, its occupants, and the pool whose pods may run on it.


@dataclass(frozen=True)
class Core:
    """A core, or those threads of a split one that are alike."""

    threads: Mapping[int, int]  # Place among the siblings -> CPU.
    size: int


@dataclass(frozen=True)
class Group:
    """The CPUs of a NUMA node that share a function and occupants. Even the largest host has few groups."""

    function: str
    occupants: tuple[str, ...]
    pool: str  # Empty without pools, and "mixed" where the pods of several may run.
    cores: tuple[Core, ...]

    def label(self, occupant: str) -> str:
        return f"{self.pool} pods" if occupant == "pods" and self.pool else occupant

    @property
    def size(self) -> str:
        """In cores where all are whole, and otherwise in CPUs."""
        is_whole = all(len(core.threads) == core.size for core in self.cores)
        return counted(len(self.cores), "core") if is_whole else counted(len(self.cpus()), "CPU")

    def cpus(self, thread: int | None = None) -> CpuSet:
        return CpuSet(cpu for core in self.cores for place, cpu in core.threads.items() if thread in (None, place))


@dataclass(frozen=True)
class Node:
    id: int | None  # None for the CPUs that are in no NUMA node.
    cpus: str
    groups: tuple[Group, ...]


def nodes(info: Mapping[str, Any]) -> list[Node]:
    layout, places = info["layout"], _places(info["usage"])
    functions = {cpu: name for name in ALL_FUNCTIONS for cpu in CpuSet.parse(layout[name])}
    pool_on: dict[int, str] = {}
    for pool in pools(info):
        pool_on.update({cpu: "mixed" if cpu in pool_on else pool["name"] for cpu in CpuSet.parse(pool["usage"])})
    kinds = {
        cpu: (name, tuple(label for label in places if cpu in places[label]), pool_on.get(cpu, ""))
        for cpu, name in functions.items()
    }
    return [
        Node(node["id"], node["cpus"], _groups(node["cores"], kinds))
        for node in info["topology"]["nodes"]
        if node["cores"]
    ]


def pools(info: Mapping[str, Any]) -> Sequence[Mapping[str, Any]]:
    """Those in force."""
    return info["host"].get("pools") or ()


def holders(info: Mapping[str, Any]) -> dict[str, list[str]]:
    """Who is behind the occupants `exclusive` and `exempt`, and where. Reports up to release 1.1.0 do not say."""
    kinds = info.get("holders", {}).items()
    return {kind: [f"{each['name']} on {each['cpus']}" for each in held] for kind, held in kinds if held}


def present(info: Mapping[str, Any]) -> list[str]:
    """The occupants that this host has."""
    return list(_places(info["usage"]))


def unknown(info: Mapping[str, Any]) -> list[str]:
    """The occupants that could not be looked for."""
    return [label for key, label in OCCUPANTS.items() if info["usage"].get(key, "") is None]


def _places(usage: Mapping[str, str | None]) -> dict[str, set[int]]:
    """A report of an earlier release lacks some occupants."""
    places = {label: set(CpuSet.parse(usage.get(key) or "")) for key, label in OCCUPANTS.items()}
    places[MANAGED_IRQS] = set(CpuSet.parse(usage.get("managed_irqs") or "")) - places[OCCUPANTS["irqs"]]
    return {label: cpus for label, cpus in places.items() if cpus}


def _groups(cores: Sequence[str], kinds: Mapping[int, Kind]) -> tuple[Group, ...]:
    groups: dict[Kind, list[Core]] = {}
    for core in cores:
        siblings = list(CpuSet.parse(core))
        for kind in dict.fromkeys(kinds[cpu] for cpu in siblings):
            threads = {place: cpu for place, cpu in enumerate(siblings) if kinds[cpu] == kind}
            groups.setdefault(kind, []).append(Core(threads, len(siblings)))
    return tuple(Group(*kind, tuple(alike)) for kind, alike in groups.items())
