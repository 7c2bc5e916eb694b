# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which huge pages are set on the running host, and which wait for a reboot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._host.pages.counts import Counts, declared
from ..._system.machine import Machine
from ..boot_arguments import command_line, derive


def live_counts(machine: Machine, settings: Mapping[str, Any]) -> Counts:
    """Without the sizes that the declared boot arguments reserve, until the host has booted with those."""
    counts = declared(settings)
    if not counts or not derive.is_declared(settings):
        return counts
    booted = command_line.reserved_pages(command_line.booted(machine))
    wanted = command_line.reserved_pages([*derive.page_arguments(machine, settings), *settings.get(derive.FURTHER, ())])
    waiting = {size for size, text in wanted.items() if not _is_same(text, booted.get(size, ""))}
    return {place: count for place, count in counts.items() if place[0] not in waiting}


def _is_same(wanted: str, booted: str) -> bool:
    """The boot loader's own `16` serves for our `0:8,1:8`."""
    return wanted == booted or (booted.isdigit() and command_line.page_total(wanted) == int(booted))
