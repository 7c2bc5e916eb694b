# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kubelet offers to pods: capacity, less reservations, the eviction threshold and huge pages."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._core.cpuset import CpuSet
from ..._core.pods import Node
from ..._core.quantity import KI, cores, format_bytes, parse_bytes, parse_millicores
from ..._core.topology import Memory, Topology
from .fields import IGNORE_EVICTION
from .state import RESERVATIONS, Settings

MEMORY_SIGNAL = "memory.available"
NO_EVICTION = (
    "No memory eviction threshold is in force, so the kubelet evicts no pod before the host runs out of memory."
)


@dataclass(frozen=True)
class Term:
    """One part of the sum. What is kept from pods is negative."""

    name: str
    cpu: float
    memory_ki: int
    source: str


@dataclass(frozen=True)
class Allocatable:
    millicores: int
    memory: int  # Bytes.
    terms: tuple[Term, ...] = field(default=(), compare=False)  # Where it has been explained.

    def is_below(self, other: Allocatable) -> bool:
        return self.millicores < other.millicores or self.memory < other.memory

    def as_figures(self) -> dict[str, float]:
        return {"cpu": cores(self.millicores), "memory_ki": self.memory // KI}


def allocatable(settings: Settings, topology: Topology, memory: Memory) -> Allocatable:
    return Allocatable(
        max(1000 * len(topology.online) - reserved_millicores(settings), 0),
        max(memory.total - withheld_memory(settings, memory) - memory.hugepages, 0),
    )


def reported(node: Node | None) -> Allocatable | None:
    """The Node's own figures. A kubelet counts CPUs and huge pages once, at its start, so they can lag the host."""
    figures = (node.allocatable_millicores, node.allocatable_memory) if node else (0, 0)
    return Allocatable(*figures) if any(figures) else None


def reported_pages(node: Node, sizes: Iterable[int]) -> dict[int, int]:
    """How many huge pages of each size the Node offers. An old capture tells of none."""
    if not node.allocatable:
        return {}
    return {size: node.allocatable.get(f"hugepages-{format_bytes(size)}", 0) // size for size in sizes}


def reserved_millicores(settings: Settings) -> int:
    """A list of CPUs replaces both CPU reservations."""
    return 1000 * len(settings.reserved_cpus) or sum(millicores_in(settings, name) for name in RESERVATIONS)


def millicores_in(settings: Settings, reservation: str) -> int:
    return parse_millicores(settings.mapping(reservation).get("cpu", 0), "The kubelet's reserved CPU")


def reserved_cpus(settings: Settings, topology: Topology) -> CpuSet:
    """Given only an amount, the `static` policy takes the lowest cores."""
    in_order = [cpu for core in topology.cores for cpu in core.cpus]
    return settings.reserved_cpus or CpuSet(in_order[: -(-reserved_millicores(settings) // 1000)])


def withheld_memory(settings: Settings, memory: Memory) -> int:
    """Also the sum that the Static memory manager requires of `reservedMemory`."""
    return settings.reserved_memory + eviction_threshold(settings, MEMORY_SIGNAL, memory.total)


def evicts_for_memory(settings: Settings) -> bool:
    thresholds = (each.get(MEMORY_SIGNAL) for each in (settings.hard_eviction, settings.mapping("evictionSoft")))
    return any(threshold not in (None, "0%", "100%") for threshold in thresholds)


def eviction_threshold(settings: Settings, signal: str, capacity: int) -> int:
    """What a hard threshold takes from Allocatable."""
    if settings.values.get(IGNORE_EVICTION):
        return 0
    return threshold_amount(str(settings.hard_eviction.get(signal, 0)), signal, capacity)


def threshold_amount(text: str, signal: str, capacity: int) -> int:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{0,30})?%", text):
        return parse_bytes(text, f"The kubelet's eviction threshold {signal}")
    # The kubelet keeps the share as a float32, which shows in the last digits. It reads 100% as "off".
    return 0 if text == "100%" else int(capacity * _float32(_float32(float(text[:-1])) / 100))


def _float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])
