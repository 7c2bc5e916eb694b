# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which huge pages are set on the running host, and which wait for a reboot."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..._core.quantity import GI
from ..._system.machine import Machine
from .. import command_line
from .counts import Counts, declared, short_size, totals

# The options that declare boot arguments.
ISOLATION = "boot_isolation"
FURTHER = "boot_arguments"

_FIRST_WITH_NODE_COUNTS = (5, 16)


def live_counts(machine: Machine, settings: Mapping[str, Any]) -> Counts:
    """Without the sizes that the declared boot arguments reserve, until the host has booted with those."""
    counts = declared(settings)
    if not counts or not is_declared(settings):
        return counts
    booted = command_line.reserved_pages(command_line.booted(machine))
    wanted = command_line.reserved_pages([*page_arguments(machine, settings), *settings.get(FURTHER, ())])
    waiting = {size for size, text in wanted.items() if not _is_same(text, booted.get(size, ""))}
    return {place: count for place, count in counts.items() if place[0] not in waiting}


def _is_same(wanted: str, booted: str) -> bool:
    """The boot loader's own `16` serves for our `0:8,1:8`."""
    return wanted == booted or (booted.isdigit() and command_line.page_total(wanted) == int(booted))


def is_declared(settings: Mapping[str, Any]) -> bool:
    return ISOLATION in settings or FURTHER in settings


def page_arguments(machine: Machine, settings: Mapping[str, Any]) -> list[str]:
    """Only for gigantic pages. Smaller ones are found early in a boot, and can then change without one."""
    counts = {place: count for place, count in declared(settings).items() if place[0] >= GI}
    given = command_line.reserved_pages(settings.get(FURTHER, ()))  # The kernel ignores a size that is given twice.
    words = []
    for size, total in totals(counts).items():
        by_node = ",".join(f"{node}:{count}" for (each, node), count in counts.items() if each == size and count)
        if total and size not in given:
            words += [f"hugepagesz={short_size(size)}", f"hugepages={by_node if _takes_nodes(machine) else total}"]
    return words


def _takes_nodes(machine: Machine) -> bool:
    release = re.match(r"([0-9]{1,4})\.([0-9]{1,4})", machine.value("/proc/sys/kernel/osrelease") or "")
    return release is not None and (int(release[1]), int(release[2])) >= _FIRST_WITH_NODE_COUNTS
