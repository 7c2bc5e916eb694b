# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps two runs apart.

A file lock covers one module call. A converge is several calls, so each also leaves a stamp: a run goes on only
while the stamp is its own, or the one that its plan saw. Nothing is ever left to go stale.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from dataclasses import dataclass

from .._core.errors import Failure, Refusal
from . import files
from .machine import Machine, encode

FOLDER = "/run/coresplit"
PATH = f"{FOLDER}/lock"
BOOT_SERVICE = "boot-service"
STAMP = f"{FOLDER}/stamp"
_SERVICE_PATIENCE = 120
_RUN_PATIENCE = 1  # Outlasts another module's glance at the lock.
_ENDED = f"{FOLDER}/ended"


@dataclass(frozen=True)
class Run:
    """One playbook run, as the roles pass it in CORESPLIT_RUN: `<id>:<stamp that the plan saw>`."""

    id: str
    seen: str
    has_claim: bool = False  # On the host's pair. The roles then set CORESPLIT_CLAIMED too.

    @classmethod
    def from_environment(cls) -> Run | None:
        run_id, _, seen = os.environ.get("CORESPLIT_RUN", "").partition(":")
        return cls(run_id, seen, bool(os.environ.get("CORESPLIT_CLAIMED"))) if run_id else None


def stamp(machine: Machine) -> str:
    return machine.value(STAMP) or ""


def is_held(machine: Machine) -> bool:
    """Whether a run is changing the host right now."""
    if not machine.live or not os.access(PATH, os.R_OK):
        return False
    with open(PATH, "rb") as file:
        return not _try(file.fileno(), fcntl.LOCK_SH) and machine.value(PATH) != BOOT_SERVICE


def acquire(machine: Machine, run: Run | None, holder: str) -> int:
    """The descriptor that holds the lock. A forked child keeps it held."""
    descriptor = files.open_in_place(machine, PATH)
    try:
        _wait_for(machine, descriptor)
        overwrite(descriptor, holder + "\n")
        if holder != BOOT_SERVICE:
            _restamp(machine, run)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def remove(machine: Machine) -> None:
    """For the end of a reset, which leaves nothing behind."""
    for name in machine.entries(FOLDER):
        files.remove_with_folder(machine, f"{FOLDER}/{name}")


def _wait_for(machine: Machine, descriptor: int) -> None:
    start = time.monotonic()
    while not _try(descriptor, fcntl.LOCK_EX):
        holder = machine.value(PATH)
        if time.monotonic() - start > (_SERVICE_PATIENCE if holder == BOOT_SERVICE else _RUN_PATIENCE):
            raise Refusal(f"Another run is changing this host: {holder} holds {PATH}. Run again when it has ended.")
        time.sleep(0.1)


def _restamp(machine: Machine, run: Run | None) -> None:
    current = stamp(machine)
    if run and current != run.seen and not current.startswith(f"{run.id}."):
        raise Refusal("Another run has changed this host since this run made its plan. Run again when it has ended.")
    with open(files.open_in_place(machine, STAMP), "wb") as file:
        overwrite(file.fileno(), f"{run.id if run else 'module'}.{os.urandom(4).hex()}")


def overwrite(descriptor: int, text: str) -> None:
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, encode(text), 0)


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def note_end(machine: Machine, run: Run) -> None:
    """For a run's last call, since the lock is free between its steps too. One that changed nothing writes nothing."""
    latest = stamp(machine)
    if latest.startswith(f"{run.id}."):
        with contextlib.suppress(Failure):  # The watcher then waits as it does after a run that was killed.
            files.put(machine, _ENDED, latest)


def is_awaited(machine: Machine, stamp: str) -> bool:
    """Whether the run that left this stamp may have more steps. A module that is used on its own has just one."""
    return bool(stamp) and not stamp.startswith("module.") and machine.value(_ENDED) != stamp
