# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells the CPUs that someone chose for the kernel's work from those that it has by default."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.cpuset import NO_CPUS, CpuSet
from ..host import Host


def is_chosen(host: Host, cpus: CpuSet) -> bool:
    """Whether it is neither a mask that the kernel gives by itself, nor one from our last run."""
    online = host.topology.online
    ours = CpuSet.parse(host.applied.layout.get("platform", "")) if host.applied else NO_CPUS
    return cpus & online not in (ours, online, online - host.topology.boot_isolated)


def listed(placed: Iterable[tuple[str, CpuSet]]) -> str:
    titles: dict[CpuSet, list[str]] = {}
    for title, cpus in placed:
        titles.setdefault(cpus, []).append(title)
    return "; ".join(f"{', '.join(each)} from {cpus}" for cpus, each in titles.items())
