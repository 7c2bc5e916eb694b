# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Allocatable as a sum: capacity, less each thing that is kept from pods, each with its source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.quantity import KI, cores
from ..._core.topology import Memory, Topology
from ..._host.kubelet.allocatable import (
    MEMORY_SIGNAL,
    Allocatable,
    Term,
    allocatable,
    eviction_threshold,
    millicores_in,
)
from ..._host.kubelet.state import RESERVATIONS, Settings


def explained(
    settings: Settings, topology: Topology, memory: Memory, reported: Allocatable | None = None
) -> Allocatable:
    """The Node's own figures win, and a last term covers what the host does not account for."""
    figures = reported or allocatable(settings, topology, memory)
    terms, millicores, size = [], 0, 0
    for name, own_millicores, own_size, source in _parts(settings, topology, memory):
        # Rounded as a running total, so that the terms add up to the last Ki.
        terms.append(Term(name, cores(own_millicores), (size + own_size) // KI - size // KI, source))
        millicores, size = millicores + own_millicores, size + own_size
    source = "the Node's own figure, as its kubelet last counted" if reported else "Allocatable stops at zero"
    terms.append(Term("difference", cores(figures.millicores - millicores), figures.memory // KI - size // KI, source))
    return replace(figures, terms=tuple(term for term in terms if term.cpu or term.memory_ki))


def _parts(settings: Settings, topology: Topology, memory: Memory) -> Iterator[tuple[str, int, int, str]]:
    """Each one's name, millicores, bytes and source."""

    def source(field: str, otherwise: str = "the declaration") -> str:
        return settings.where(field) if field in settings.origins else otherwise

    listed = settings.reserved_cpus
    yield "capacity", 1000 * len(topology.online), memory.total, f"online CPUs {topology.online}, /proc/meminfo"
    yield "reservedSystemCPUs", -1000 * len(listed), 0, source("reservedSystemCPUs")
    for name in RESERVATIONS:
        yield name, 0 if listed else -millicores_in(settings, name), -settings.memory_in(name), source(name)
    threshold = eviction_threshold(settings, MEMORY_SIGNAL, memory.total)
    yield "evictionHard", 0, -threshold, source("evictionHard", "the kubelet's default")
    yield "huge pages", 0, -memory.hugepages, "/sys/kernel/mm/hugepages"
