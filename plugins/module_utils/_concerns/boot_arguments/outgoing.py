# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Arguments of ours that the running kernel has, and the next boot will not. This outlasts reset, until that boot."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ..._host.command_line import booted
from ..._system import files, stored
from ..._system.machine import Machine
from ..._system.record import boot_id

PATH = "/run/coresplit-reboot-pending.json"
VERSION = 1


def load(machine: Machine) -> list[str]:
    def words(data: dict[str, Any]) -> list[str]:
        return list(map(str, data["arguments"])) if data["boot"] == boot_id(machine) else []

    return stored.load(machine, PATH, VERSION, words, "Remove it.") or []


def note(machine: Machine, earlier: Sequence[str], whole: Sequence[str]) -> None:
    """`earlier` were ours, and `whole` is the next boot's command line."""
    running = booted(machine)
    words = [word for word in dict.fromkeys((*load(machine), *earlier)) if word in running and word not in whole]
    files.put(machine, PATH, text(machine, words) if words else None)


def text(machine: Machine, words: Sequence[str]) -> str:
    return json.dumps({"version": VERSION, "boot": boot_id(machine), "arguments": words}) + "\n"
