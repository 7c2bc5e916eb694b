# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The program that runs these utils on a host with no Ansible, and the units that start it."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass

from .record import FOLDER

PATH = f"{FOLDER}/boot.pyz"
WATCH = "watch"  # Its commands, beside an area's name.
AUDIT = "audit"
RECOVER = "recover"
SYSTEM_PYTHON = "/usr/bin/python3"
# Runs its first argument, or else whichever python3 the host has by then. To systemd, `$$` is one dollar sign.
_OR_ANY_PYTHON = """/bin/sh -c '[ -x "$$0" ] && exec "$$0" "$$@"; exec python3 "$$@"'"""


@dataclass(frozen=True)
class Unit:
    name: str  # `coresplit-*.service`, or a drop-in, `UNIT.d/coresplit-*.conf`. Reset finds them by those patterns.
    text: str  # With an [Install] section, it is enabled.
    resident: bool = False  # It is started at once, and again when it or the program changes.


def command(*arguments: str) -> str:
    """For a unit's ExecStart."""
    return " ".join([_interpreter(), "-I", PATH, *arguments])


def _interpreter() -> str:
    """The Python that runs now, in a form that still starts after an OS upgrade has removed its version."""
    if _is_system_python():
        return f'"{SYSTEM_PYTHON}"'
    escaped = sys.executable.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("$", "$$")
    return f'{_OR_ANY_PYTHON} "{escaped}"'


def _is_system_python() -> bool:
    """A virtual environment links to the same program, but has libraries of its own."""
    return sys.prefix == sys.base_prefix and os.path.realpath(sys.executable) == os.path.realpath(SYSTEM_PYTHON)


def log(message: str) -> None:
    sys.stdout.write(message + "\n")
    sys.stdout.flush()
