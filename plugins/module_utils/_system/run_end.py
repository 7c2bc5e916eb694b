# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells a run that has ended from one that is between two steps, when the lock is free too."""

from __future__ import annotations

import contextlib

from .._core.errors import Failure
from . import files, lock
from .machine import Machine

PATH = f"{lock.FOLDER}/ended"


def note(machine: Machine, run: lock.Run) -> None:
    """For a run's last call. A run that has changed nothing writes nothing."""
    stamp = lock.stamp(machine)
    if stamp.startswith(f"{run.id}."):
        with contextlib.suppress(Failure):  # The watcher then waits as it does after a run that was killed.
            files.put(machine, PATH, stamp)


def is_awaited(machine: Machine, stamp: str) -> bool:
    """Whether the run that left this stamp may have more steps. A module that is used on its own has just one."""
    return bool(stamp) and not stamp.startswith("module.") and machine.value(PATH) != stamp
