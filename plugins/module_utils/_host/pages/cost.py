# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What other counts of huge pages would take from the host and its pods."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._core.changes import PAGES, Change
from ..._core.errors import Refusal
from ..._core.quantity import format_bytes
from ..._core.steps import POD_DISRUPTION, WILL_NOT_FIT, AffectedPod, worst_of
from ..._system.machine import Machine
from ..host import Host
from ..kubelet.allocatable import allocatable
from ..kubelet.fit import admission_order, pods_that_will_not_fit, static_pods_shortfall
from ..memory_use import read_memory_use, short_of_free_memory
from . import kernel
from .counts import Counts, Pools, check_room, describe, differing, memory_with, totals


@dataclass(frozen=True)
class Plan:
    changes: tuple[Change, ...]
    growth: int  # Bytes that Allocatable memory loses.
    affected_pods: tuple[AffectedPod, ...]

    @property
    def needs(self) -> tuple[str, ...]:
        return (POD_DISRUPTION,) if self.affected_pods else ()


def plan_for_boot(machine: Machine, host: Host, counts: Counts, name: str) -> Plan:
    """What holds even when nothing is running yet."""
    pools = kernel.read_pools(machine)
    if host.memory and differing(counts, pools):
        reserved = host.kubelet.configured.reserved_memory if host.kubelet else 0
        check_room(counts, pools, host.memory, reserved, name)
    growth = sum(place[0] * (count - pools[place].pages) for place, count in differing(counts, pools).items())
    affected = [*_short_of_memory(host, counts, pools, name), *_short_of_pages(machine, host, counts, pools)]
    if growth > 0:
        affected += short_of_free_memory(read_memory_use(machine, host), growth)
    return Plan(changes(machine, counts, pools), growth, tuple(worst_of(affected)))


def changes(machine: Machine, counts: Counts, pools: Pools) -> tuple[Change, ...]:
    return tuple(
        Change(PAGES, kernel.path(machine, place), str(pools[place].pages), str(count), label)
        for place, count in sorted(differing(counts, pools).items())
        for label in [f"of {format_bytes(place[0])} on node {place[1]}"]
    )


def _short_of_memory(host: Host, counts: Counts, pools: Pools, name: str) -> list[AffectedPod]:
    if not (host.kubelet and host.memory):
        return []
    after = memory_with(host.memory, counts, pools)
    if after.hugepages <= host.memory.hugepages:
        return []
    left = allocatable(host.kubelet.configured, host.topology, after)
    if shortfall := static_pods_shortfall(host.pod_specs, left.millicores, left.memory):
        raise Refusal(f"With {name} {describe(counts)}, {shortfall}. Ask for fewer pages.")
    return pods_that_will_not_fit(host.pod_specs, left.millicores, left.memory)


def _short_of_pages(machine: Machine, host: Host, counts: Counts, pools: Pools) -> Iterator[AffectedPod]:
    """A pod is admitted by its request, whether it has touched its pages or not."""
    cgroups = {pod.uid: pod.cgroup for pod in host.pods or ()}
    specs = sorted((spec for spec in host.pod_specs if spec.uid in cgroups), key=admission_order)
    for size, total in totals(counts).items():
        left = total
        if total >= sum(pool.pages for place, pool in pools.items() if place[0] == size):
            continue
        for spec in specs:
            if (asked := kernel.limit(machine, cgroups[spec.uid], size) or 0) > left:
                detail = f"requests {asked} pages of {format_bytes(size)}, with {left} left"
                yield AffectedPod(spec.namespace, spec.name, WILL_NOT_FIT, detail)
            else:
                left -= asked
