# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet counts huge pages only as it starts, so a change to them calls for a restart."""

from __future__ import annotations

from dataclasses import replace

from ...._host.host import Host
from ...._host.pages import kernel
from ...._host.pages.counts import Counts, memory_with, totals
from ...._host.pages.offered import offered
from ...._system.machine import Machine


def with_pages(machine: Machine, host: Host, planned: Counts) -> tuple[Host, int | None]:
    """The host with these counts; and the bytes in huge pages that its kubelet goes by, if it has other counts."""
    pools = kernel.read_pools(machine)
    counts = {**{place: pool.pages for place, pool in pools.items()}, **planned}
    seen = offered(machine, host, pools)
    is_behind = host.kubelet and host.kubelet.pid and seen != totals(counts)
    counted = sum(size * pages for size, pages in seen.items()) if is_behind else None
    return replace(host, memory=host.memory and memory_with(host.memory, planned, pools)), counted
