"""The machine-wide lock. The kernel frees it when its holder dies."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from lab.progress import say
from lab.waiting import wait_until

_LOCK = Path("/tmp/coresplit-lab.lock")
_LONGEST_WAIT_SECONDS = 4 * 3600


@dataclass(frozen=True)
class Holder:
    keeper_pid: int
    folder: str
    owner_pid: int | None
    claim: str
    description: str

    def is_ours(self) -> bool:
        """A lab with an owner serves that process and its children; any other serves whoever has its claim."""
        if self.owner_pid is None:
            return self.claim == our_claim()
        return self.owner_pid in (os.getpid(), *(parent.pid for parent in psutil.Process().parents()))


def our_claim() -> str:
    return os.environ.get("CORESPLIT_LAB_CLAIM") or f"uid {os.getuid()} in {Path(__file__).resolve().parents[2]}"


def holder() -> Holder | None:
    descriptor = _open()
    try:
        return None if _try_lock(descriptor) else _recorded()
    finally:
        os.close(descriptor)


def acquire() -> int:
    """Wait for the lock, and return the descriptor that holds it."""
    descriptor = _open()
    announced = None

    def taken() -> bool:
        nonlocal announced
        if _try_lock(descriptor):
            return True
        if (current := _recorded()) and current != announced:
            say(f"Waiting for the lab, held by {current.description} (keeper process {current.keeper_pid})")
            announced = current
        return False

    wait_until(taken, "the lab", timeout=_LONGEST_WAIT_SECONDS)
    _sweep_up()
    os.ftruncate(descriptor, 0)
    return descriptor


def record(descriptor: int, new_holder: Holder) -> None:
    os.pwrite(descriptor, json.dumps(asdict(new_holder)).encode(), 0)


def _sweep_up() -> None:
    """Remove the folder that a killed keeper left. Anyone can write the lock file, so trust it only that far."""
    previous = _recorded()
    if previous and re.fullmatch(r"/tmp/coresplit-lab-\w+", previous.folder):
        shutil.rmtree(previous.folder, ignore_errors=True)


def _open() -> int:
    try:
        # Without O_CREAT first: /tmp refuses that flag on another user's file.
        return os.open(_LOCK, os.O_RDWR | os.O_NOFOLLOW)
    except FileNotFoundError:
        descriptor = os.open(_LOCK, os.O_RDWR | os.O_NOFOLLOW | os.O_CREAT)
        os.fchmod(descriptor, 0o666)
        return descriptor


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _recorded() -> Holder | None:
    try:
        return Holder(**json.loads(_LOCK.read_text()))
    except (ValueError, TypeError):
        return None
