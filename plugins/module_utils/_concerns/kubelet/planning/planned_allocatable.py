# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Allocatable as it is and as the declaration would make it, each as a sum: capacity, less what is kept from pods."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...._core.errors import Refusal
from ...._core.quantity import KI, cores
from ...._core.steps import AffectedPod
from ...._core.topology import Memory, Topology
from ...._host.audit_context import AuditContext
from ...._host.host import Host
from ...._host.kubelet.allocatable import (
    MEMORY_SIGNAL,
    Allocatable,
    Term,
    allocatable,
    eviction_threshold,
    millicores_in,
    reported,
)
from ...._host.kubelet.fit import pods_that_will_not_fit
from ...._host.kubelet.state import RESERVATIONS, Settings
from .declared import module_arguments
from .request import read_request, wanted_fields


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


def with_allocatable(context: AuditContext) -> AuditContext:
    host, kubelet = context.host, context.host.kubelet
    wanted = _wanted(context)
    current = _allocatable(host, kubelet.settings, reported(host.node)) if kubelet else None
    planned = _allocatable(replace(host, memory=context.planned_memory or host.memory), wanted) if wanted else None
    will_not_fit = _shown_not_to_fit(host, planned) if current and planned and planned.is_below(current) else ()
    return replace(context, current=current, planned=planned, will_not_fit=will_not_fit, wanted=wanted)


def _shown_not_to_fit(host: Host, planned: Allocatable) -> list[AffectedPod]:
    """An unknown request makes a plan ask for consent, but is no ground for a finding."""
    known = [replace(spec, millicores=spec.millicores or 0, memory=spec.memory or 0) for spec in host.pod_specs]
    return pods_that_will_not_fit(known, planned.millicores, planned.memory)


def _wanted(context: AuditContext) -> Settings | None:
    host = context.host
    settings = host.kubelet.configured if host.kubelet else Settings()
    try:
        request = read_request(module_arguments(host, context.declaration, context.layout))
        return settings.with_values(wanted_fields(request, settings, host.topology, host.memory))
    except Refusal:
        return None  # `kubelet-will-not-start` names the value that cannot be read.


def _allocatable(host: Host, settings: Settings, offered: Allocatable | None = None) -> Allocatable | None:
    """`offered` is what the Node says, where that is known."""
    try:
        return explained(settings, host.topology, host.memory, offered) if host.memory else offered
    except Refusal:
        return offered
