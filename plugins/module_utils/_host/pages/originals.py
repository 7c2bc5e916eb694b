# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The counts of huge pages that the record has, from before they were first changed."""

from __future__ import annotations

from ..._core.changes import PAGES
from ..._system.machine import Machine
from ..._system.record import Record
from . import kernel
from .counts import Counts

CONCERN = "hugepages"  # Their entries carry this name, whether a run or a reboot changed them.


def first_counts(record: Record) -> Counts:
    """Of the pools that were changed."""
    return {kernel.place_of(each.target): int(each.original or 0) for each in record.of_concern(CONCERN, PAGES)}


def originals(machine: Machine, record: Record) -> Counts:
    """Every node's count as reset leaves it, for the sizes that were changed. Pages in use stay."""
    pools = kernel.read_pools(machine)
    found = {place: count for place, count in first_counts(record).items() if place in pools}
    counts = {place: pool.pages for place, pool in pools.items() if place[0] in {size for size, _node in found}}
    return {**counts, **{place: max(count, pools[place].in_use) for place, count in found.items()}}
