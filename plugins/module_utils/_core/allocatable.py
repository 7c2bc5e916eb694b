# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kubelet offers to pods: capacity, less reservations, the eviction threshold and huge pages."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from .kubelet.fields import DEFAULT_EVICTION
from .kubelet.state import RESERVATIONS, Settings
from .quantity import KI, cores, parse_bytes, parse_millicores
from .topology import Memory, Topology


@dataclass(frozen=True)
class Allocatable:
    millicores: int
    memory: int  # Bytes.

    def is_below(self, other: Allocatable) -> bool:
        return self.millicores < other.millicores or self.memory < other.memory

    def as_figures(self) -> dict[str, float]:
        return {"cpu": cores(self.millicores), "memory_ki": self.memory // KI}


def allocatable(settings: Settings, topology: Topology, memory: Memory) -> Allocatable:
    return Allocatable(
        max(1000 * len(topology.online) - reserved_millicores(settings), 0),
        max(memory.total - withheld_memory(settings, memory) - memory.hugepages, 0),
    )


def reserved_millicores(settings: Settings) -> int:
    """A list of CPUs replaces both CPU reservations."""
    amounts = (settings.mapping(name).get("cpu", 0) for name in RESERVATIONS)
    return 1000 * len(settings.reserved_cpus) or sum(
        parse_millicores(amount, "The kubelet's reserved CPU") for amount in amounts
    )


def withheld_memory(settings: Settings, memory: Memory) -> int:
    """Also the sum that the Static memory manager requires of `reservedMemory`."""
    return settings.reserved_memory + eviction_threshold(settings, "memory.available", memory.total)


def eviction_threshold(settings: Settings, signal: str, capacity: int) -> int:
    text = str(settings.values.get("evictionHard", DEFAULT_EVICTION).get(signal, 0))
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{0,30})?%", text):
        return parse_bytes(text, f"The kubelet's eviction threshold {signal}")
    # The kubelet holds the share as a float32, which shows in the last digits. It reads 100% as "off".
    return 0 if text == "100%" else int(capacity * _float32(_float32(float(text[:-1])) / 100))


def _float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])
