# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How many huge pages the running kubelet offers. It counts them once, as it starts."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..._core.errors import Refusal
from ..._core.pods import Node
from ..._system.machine import Machine
from ..host import Host
from ..kubelet import kubelet_start
from ..kubelet.allocatable import allocatable, reported_pages
from ..kubelet.state import Kubelet
from . import kernel
from .counts import Counts, Pools, memory_with, totals


def offered(machine: Machine, host: Host, pools: Pools) -> dict[int, int]:
    """By size, from the best witness: the Node, the limit on the pods' cgroup, our note, or else today's counts."""
    now = totals({place: pool.pages for place, pool in pools.items()})
    kubelet = host.kubelet
    if kubelet is None or kubelet.pid is None:
        return now
    seen = {**now, **(kubelet_start.load(machine, kubelet.pid).pages or {})}
    if host.cgroups and host.cgroups.pod_roots:  # Many kubelets set no such limit.
        limits = {size: kernel.limit(machine, host.cgroups.pod_roots[0], size) for size in now}
        seen.update({size: pages for size, pages in limits.items() if pages is not None})
    # A Node that this kubelet has not yet updated shows what the last one counted.
    if host.node and (kubelet.started_at is None or host.node.heartbeat > kubelet.started_at):
        seen.update(_on_the_node(host, kubelet, host.node, now))
    # Surplus pages come and go, and the kubelet counts those that it finds. A restart would not settle that.
    surplus = totals({place: pool.surplus for place, pool in pools.items()})
    return {size: pages if 0 <= seen[size] - pages <= surplus[size] else seen[size] for size, pages in now.items()}


def note_before_change(machine: Machine, host: Host, pools: Pools) -> None:
    """So that the kubelet is known to be behind, in this run or a later one, with no other witness."""
    if host.kubelet and host.kubelet.pid:
        counts = totals({place: pool.pages for place, pool in pools.items()})
        kubelet_start.add(machine, host.kubelet.pid, pages=counts)


def _on_the_node(host: Host, kubelet: Kubelet, node: Node, now: dict[int, int]) -> dict[int, int]:
    if node.allocatable:
        return reported_pages(node, now)
    # An old capture has only Allocatable memory, which is off by what was miscounted.
    with suppress(Refusal):
        if host.memory and node.allocatable_memory:
            gap = allocatable(kubelet.settings, host.topology, host.memory).memory - node.allocatable_memory
            for size in sorted(now, reverse=True):
                if gap and gap % size == 0 and now[size] + gap // size >= 0:
                    return {size: now[size] + gap // size}
    return {}


def with_pages(machine: Machine, host: Host, planned: Counts) -> tuple[Host, int | None]:
    """The host with these counts; and the bytes in huge pages that its kubelet goes by, if it has other counts."""
    pools = kernel.read_pools(machine)
    counts = {**{place: pool.pages for place, pool in pools.items()}, **planned}
    seen = offered(machine, host, pools)
    is_behind = host.kubelet and host.kubelet.pid and seen != totals(counts)
    counted = sum(size * pages for size, pages in seen.items()) if is_behind else None
    return replace(host, memory=host.memory and memory_with(host.memory, planned, pools)), counted
