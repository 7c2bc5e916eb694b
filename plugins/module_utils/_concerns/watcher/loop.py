# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher. It keeps no list of events: each time that it wakes, it reads what is there and mends that."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from time import monotonic

from ..._core.cpuset import CpuSet
from ..._core.errors import SplitError
from ..._core.wording import plain
from ..._system import cgroups, files, lock, record
from ..._system.inotify import Inotify
from ..._system.machine import Machine
from ..._system.program import log
from ..pods import pool_file
from . import placing
from .keeping import Keeper
from .settings import keeps_split

# Between a run's steps the lock is free and the record is still the old one, so the keeper waits this long after each.
QUIET = 30.0
_LOCK_POLL = 0.5
_RETRY = 5.0


@dataclass(frozen=True)
class _Recorded:
    keeps_split: bool = False
    daemon_cpus: CpuSet | None = None  # None where there are no new units to confine.
    metrics_file: str = ""


def watch(machine: Machine, program: Sequence[str]) -> None:
    """`program` is the command that starts this program again, for a child."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.closing(Watcher(machine, program)) as watcher:
        log("Watching.")
        while True:
            watcher.sleep(watcher.wake())


class Watcher:
    def __init__(self, machine: Machine, program: Sequence[str]) -> None:
        self._machine = machine
        self._inotify = Inotify()
        self._keeper = Keeper(machine, program)
        self._keeper.audit_at(monotonic() + QUIET)
        self._recorded = _Recorded()
        self._pods: Collection[str] = ()
        self._record_identity: tuple[int, int] | None = None
        self._stamp = lock.stamp(machine)
        self._quiet_at = 0.0
        self._logged: set[str] = set()
        self._logged_before: set[str] = set()

    def wake(self) -> float | None:
        """Do all that is due. The answer is how long to sleep if nothing appears."""
        machine, now = self._machine, monotonic()
        is_held, stamp = lock.is_held(machine), lock.stamp(machine)
        if is_held or stamp != self._stamp:
            self._stamp, self._quiet_at = stamp, now + QUIET
            self._keeper.audit_at(self._quiet_at)
        if is_held:
            return _LOCK_POLL
        self._logged_before, self._logged = self._logged, set()
        try:
            return self._work(now)
        except SplitError as error:  # A damaged file, a busy systemd or too few watches. Ending would mend none.
            self._log(str(error))
            return _RETRY

    def sleep(self, seconds: float | None) -> None:
        self._inotify.wait(seconds)

    def close(self) -> None:
        self._inotify.close()
        self._remove_metrics()

    def _work(self, now: float) -> float | None:
        machine, stored = self._machine, pool_file.load(self._machine)
        folders = [record.FOLDER, *(placing.folders(machine, stored) if stored else ())]
        pods = placing.place_pods(machine, stored, self._log) if stored else ()
        if pods != self._pods:
            self._pods = pods
            self._keeper.note_change()
        self._read_record()
        if self._recorded.keeps_split:
            folders += self._keeper.folders(self._recorded.daemon_cpus)
        if self._inotify.watch(map(machine.locate, folders)):
            return 0  # Something may have appeared there before the watch did.
        if not self._recorded.keeps_split:
            return None
        due = self._quiet_at if now < self._quiet_at else self._keeper.work(now, self._recorded.metrics_file)
        return max(0, due - monotonic())

    def _read_record(self) -> None:
        identity = None
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(self._machine.locate(record.PATH))
            identity = (status.st_ino, status.st_mtime_ns)
        if identity == self._record_identity:
            return
        state = record.load(self._machine)
        options = state.applied.options if state.applied else {}
        daemons = state.kept.get("daemons")
        platform = CpuSet.parse(daemons.layout["platform"]) if daemons else None
        recorded = _Recorded(
            keeps_split(options),
            platform if cgroups.version(self._machine) == "v2" else None,  # On v1 a unit is born in PID 1's cpuset.
            str(options.get("metrics_file") or "") if keeps_split(options) else "",
        )
        if recorded.metrics_file != self._recorded.metrics_file:
            self._remove_metrics()
        if state.applied and self._machine.live:
            _run_on(CpuSet.parse(state.applied.layout["platform"]))
        self._recorded, self._record_identity = recorded, identity

    def _log(self, line: str) -> None:
        """A trouble that lasts is met at every wake, and logged at the first."""
        if line not in self._logged_before:
            log(plain(line))
        self._logged.add(line)

    def _remove_metrics(self) -> None:
        """A file that nothing renews would go on saying that all is well."""
        if self._recorded.metrics_file:
            files.put(self._machine, self._recorded.metrics_file, None)


def _run_on(cpus: CpuSet) -> None:
    """Its slice is wide where daemons are not managed, or where an exempt unit lives."""
    with contextlib.suppress(OSError):  # Its cpuset has none of them yet.
        os.sched_setaffinity(0, cpus)
