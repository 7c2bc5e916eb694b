# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One module call on a host: check mode, the lock, and the list of changes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from .._core.changes import Change
from .._core.errors import SplitError
from . import claim, gpus, lock, record
from .machine import Machine


class Session:
    def __init__(
        self, machine: Machine, *, check_mode: bool = False, run: lock.Run | None = None, holder: str = ""
    ) -> None:
        self.machine = machine
        self.check_mode = check_mode
        self.run = run  # None for a module that is used on its own.
        self.recording = True  # Off while undoing, and for what should leave no trace.
        self.may_fail_pods = True  # An entry point turns it off where no plan has asked for that consent.
        self.concern = ""  # Whose changes are being begun. Each operation sets it.
        self.changes: list[Change] = []
        self.warnings: list[str] = []
        self._holder = holder or f"PID {os.getpid()}"
        self._lock: int | None = None

    def lock(self) -> None:
        if self._lock is None and not self.check_mode:
            self._lock = lock.acquire(self.machine, self.run, self._holder)
            self._renew_claim()

    def unlock(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(SplitError, OSError):  # The next step finds out.
                self._renew_claim()
            os.close(self._lock)
            self._lock = None

    def _renew_claim(self) -> None:
        if self.run and self.run.has_claim:
            claim.renew(self.machine, self.run.id)

    def begin(self, changes: Sequence[Change]) -> bool:
        """Note changes before they are made, so that a crash loses no original. True means: now make them."""
        if changes and not self.check_mode:
            if not self.may_fail_pods:
                gpus.refuse_loss(self.machine, changes)
            self._note(changes)
        self.changes += changes
        return bool(changes) and not self.check_mode

    def adopt(self, changes: Sequence[Change]) -> None:
        """Note changes that our own files have caused since, so that their result is not taken for an original."""
        if changes and not self.check_mode:
            self._note(changes)

    def retract(self, changes: Sequence[Change]) -> None:
        """Take back changes that were begun but did not happen, or were rolled back."""
        withdrawn = set(changes)
        self.changes = [change for change in self.changes if change not in withdrawn]
        if changes and not self.check_mode:
            self._note([Change(change.kind, change.target, change.after, change.before) for change in changes])

    def _note(self, changes: Sequence[Change]) -> None:
        if self.recording:
            self.lock()
            boot = record.boot_id(self.machine)
            record.save(self.machine, record.load(self.machine).noting(changes, boot, self.concern))
