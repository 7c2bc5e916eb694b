# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The program that runs these utils on a host with no Ansible, and the units that start it."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from .record import FOLDER

PATH = f"{FOLDER}/boot.pyz"
WATCH = "watch"  # Its commands, beside an area's name.
AUDIT = "audit"


@dataclass(frozen=True)
class Unit:
    name: str  # `coresplit-*.service`, or a drop-in, `UNIT.d/coresplit-*.conf`. Reset finds them by those patterns.
    text: str  # With an [Install] section, it is enabled.
    resident: bool = False  # It is started at once, and again when it or the program changes.


def command(*arguments: str) -> str:
    """For a unit's ExecStart."""
    interpreter = sys.executable.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return " ".join([f'"{interpreter}"', "-I", PATH, *arguments])


def log(message: str) -> None:
    sys.stdout.write(message + "\n")
    sys.stdout.flush()
