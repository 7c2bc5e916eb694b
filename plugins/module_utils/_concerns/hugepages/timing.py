# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which huge pages are set on the running host, and which wait for a reboot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._system.machine import Machine
from ..boot_arguments import command_line, derive
from .counts import Counts, declared


def live_counts(machine: Machine, settings: Mapping[str, Any]) -> Counts:
    """Without the sizes that the declared boot arguments reserve, until the host has booted with those."""
    counts = declared(settings)
    if not counts or not derive.is_declared(settings):
        return counts
    booted = command_line.reserved_pages(command_line.booted(machine))
    wanted = command_line.reserved_pages([*derive.page_arguments(machine, settings), *settings.get(derive.FURTHER, ())])
    return {place: count for place, count in counts.items() if wanted.get(place[0]) in (None, booted.get(place[0]))}
