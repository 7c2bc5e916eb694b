# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A run's claim on a pair, as one of its hosts keeps it.

A run takes it on both hosts before it disrupts either. It expires, since the run may be killed. So each step renews it,
it lasts while a step holds the lock, and a step stops if the claim has gone to another run.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

from .._core.errors import Refusal
from . import files, lock, stored
from .machine import Machine

PATH = "/run/coresplit-claim.json"  # Outside lock.FOLDER, which a reset removes while it has the claim.
VERSION = 1


@dataclass(frozen=True)
class Claim:
    run: str
    host: str  # The one that is being disrupted, as that run's inventory names it.
    seconds: int  # How long it lasts after a renewal.
    until: float = 0  # On the monotonic clock, which no time server sets. A boot clears the file too.

    @property
    def seconds_left(self) -> int:
        return max(round(self.until - time.monotonic()), 0)


def take(machine: Machine, wanted: Claim, force: bool = False) -> Claim | None:
    """Take or renew it. Returns another run's claim if that is in the way."""
    with _opened(machine) as (descriptor, found):
        if found and found.run != wanted.run and not force and (found.seconds_left or lock.is_held(machine)):
            return found
        _write(descriptor, wanted)
        return None


def renew(machine: Machine, run: str) -> None:
    with _opened(machine) as (descriptor, found):
        if not found or found.run != run:
            raise Refusal(
                "This run no longer has its claim on the pair: the claim was removed, or it expired and another run "
                "took it. Run again when no other run is changing the pair."
            )
        _write(descriptor, found)


def release(machine: Machine, run: str) -> None:
    with _opened(machine) as (descriptor, found):
        if found and found.run == run:
            os.ftruncate(descriptor, 0)


@contextlib.contextmanager
def _opened(machine: Machine) -> Iterator[tuple[int, Claim | None]]:
    """The file, locked, and the claim in it. It is removed if it is left empty."""
    while True:
        with open(files.open_in_place(machine, PATH), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            status = os.fstat(file.fileno())
            if not status.st_nlink:  # Whoever had the lock has removed it.
                continue
            try:
                yield file.fileno(), _read(machine) if status.st_size else None
            finally:
                if not os.fstat(file.fileno()).st_size:
                    files.put(machine, PATH, None)
            return


def _read(machine: Machine) -> Claim | None:
    def build(data: dict[str, str]) -> Claim:
        return Claim(str(data["run"]), str(data["host"]), int(data["seconds"]), float(data["until"]))

    return stored.load(machine, PATH, VERSION, build, "Remove it once no run is changing the pair.")


def _write(descriptor: int, claim: Claim) -> None:
    renewed = replace(claim, until=time.monotonic() + claim.seconds)
    lock.overwrite(descriptor, json.dumps({"version": VERSION, **asdict(renewed)}) + "\n")
