# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""When each job runs. A job has its own events, errors and back-off, so that none can stop or hurry another."""

from __future__ import annotations

import math
from collections.abc import Iterable
from time import process_time

from ..._core.errors import SplitError
from ..._core.wording import plain
from ..._system import lock
from ..._system.inotify import Inotify
from ..._system.machine import Machine
from ..._system.program import log
from .recorded import Recorded

NEVER = math.inf
FIRST_RETRY, LONGEST_RETRY = 5.0, 300.0
SECOND_LOOK = 10.0
ABANDONED = 600.0  # A run that has taken no step for this long has failed, or was killed.
_RUN_POLL = 2.0
_REST_PER_CPU_SECOND = 40  # However many events come, a job takes at most 2.5% of one CPU.
_LONGEST_REST = 10.0


class Job:
    """It keeps no list of events: each time that it runs, it reads what is there and mends that."""

    title: str  # As in "Could not confine new units".
    is_urgent = False  # It runs at once, even between the steps of a converge. Any other waits, and rests.
    sees_changes = False  # A removal from one of its folders wakes it too, and so does a change to a file among them.
    settling = 1.0  # After an event. Most new scopes are gone by then, and the others have their processes.

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.folders: Iterable[str] = ()  # It runs again when something appears in one of these.

    def run(self, recorded: Recorded, now: float) -> float:
        """Returns the seconds until it must run again even if nothing appears, or NEVER."""
        raise NotImplementedError

    def close(self) -> None:
        """The watcher is stopping."""


class Runs:
    """Whether a converge or a reset is under way. Until it has ended, the record may describe the old split."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._stamp, self._stamped_at = "", 0.0

    def is_under_way(self, now: float) -> bool:
        if (stamp := lock.stamp(self._machine)) != self._stamp:
            self._stamp, self._stamped_at = stamp, now
        if lock.is_held(self._machine):
            self._stamped_at = now
            return True
        return now < self._stamped_at + ABANDONED and lock.is_awaited(self._machine, stamp)


class Schedule:
    def __init__(self, job: Job, runs: Runs) -> None:
        self.job, self._runs = job, runs
        self.due = 0.0
        self._inotify: Inotify | None = None
        self._has_event = False
        self._not_before = self._second_look = 0.0
        self._retry = FIRST_RETRY
        self._error = ""

    @property
    def events(self) -> Inotify | None:
        """None once an event has made it due, so that a storm of them wakes nothing."""
        return None if self._has_event else self._inotify

    def note_event(self, now: float) -> None:
        self._has_event = True
        self.hasten(now if self.job.is_urgent else now + self.job.settling)

    def hasten(self, moment: float) -> None:
        self.due = min(self.due, max(moment, self._not_before))

    def run(self, recorded: Recorded, now: float) -> None:
        job, cpu_before = self.job, process_time()
        try:
            if not job.is_urgent and self._runs.is_under_way(now):
                self.due = now + _RUN_POLL
                return
            if self._has_event:  # A cgroup gets its limits and processes after it appears, with no further event.
                self._has_event, self._second_look = False, now + SECOND_LOOK
            if self._inotify:
                self._inotify.drain()
            try:
                wait = job.run(recorded, now)
            finally:
                is_new = self._watch()
        except Exception as error:  # Even a fault of our own must not stop the other jobs.
            self._back_off(error, now)
            return
        self._retry, self._error = FIRST_RETRY, ""
        if not job.is_urgent:
            self._not_before = now + min(_REST_PER_CPU_SECOND * (process_time() - cpu_before), _LONGEST_REST)
            wait = min(wait, self._second_look - now) if now < self._second_look else wait
        # Something may have appeared in a folder before the watch did.
        self.due = max(now if is_new else now + wait, self._not_before)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        try:
            self.job.close()
        except (SplitError, OSError) as error:
            log(plain(error))

    def _watch(self) -> bool:
        folders = [self.job.machine.locate(folder) for folder in self.job.folders]
        if folders and self._inotify is None:
            self._inotify = Inotify(self.job.sees_changes)
        return self._inotify is not None and self._inotify.watch(folders)

    def _back_off(self, error: Exception, now: float) -> None:
        cause = plain(error) if isinstance(error, SplitError) else plain(f"{type(error).__name__}: {error}")
        if cause != self._error:
            log(f"Could not {self.job.title}, and will try again. {cause}")
        self.due, self._error = now + self._retry, cause
        self._retry = min(2 * self._retry, LONGEST_RETRY)
        if not self.job.is_urgent:  # A new pod must not wait because an earlier one could not be placed.
            self._not_before = self.due
