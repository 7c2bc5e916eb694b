# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Have the host audited now and then, and log each finding when it comes and when it goes."""

from __future__ import annotations

from ...._core.wording import plain
from ...._system import files, lock
from ...._system.machine import Machine
from ...._system.program import AUDIT, log
from ..children import Children, Outcome
from ..recorded import Recorded
from ..schedule import NEVER, Job

QUIET = 30.0
SHORTEST_INTERVAL = 300.0
_LONGEST_INTERVAL = 3600.0  # The sample alerts count on it.
_IDLE_INTERVAL_PER_CPU_SECOND = 2500  # On an idle host, audits then take 0.04% of one CPU.
_BUSY_INTERVAL_PER_CPU_SECOND = 100


class Auditing(Job):
    title = "audit the host"

    def __init__(self, machine: Machine, children: Children) -> None:
        super().__init__(machine)
        self._children = children
        self._metrics_file = ""
        self._stamp: str | None = None
        self._findings: set[str] = set()
        self._audit_at = self._soonest = 0.0

    def note_change(self) -> None:
        """Only a host where nothing happens waits for the longer interval."""
        self._audit_at = min(self._audit_at, self._soonest)

    def run(self, recorded: Recorded, now: float) -> float:
        if recorded.metrics_file != self._metrics_file:
            try:
                self.close()
            finally:
                self._metrics_file, self._stamp = recorded.metrics_file, None
        self.folders = (lock.FOLDER,) if recorded.keeps_split and self.machine.is_folder(lock.FOLDER) else ()
        if not recorded.keeps_split:
            return NEVER
        outcome, stamp = self._children.take_outcome(AUDIT), lock.stamp(self.machine)
        if stamp != self._stamp:  # A run has just checked the host, so only the metrics need an early audit.
            self._stamp = stamp
            self._audit_at = self._soonest = now + (QUIET if self._metrics_file else SHORTEST_INTERVAL)
        elif outcome:
            self._finish(outcome, now)
        if now < self._audit_at:
            return min(self._audit_at - now, SHORTEST_INTERVAL)
        if not self._children.is_busy:
            self._children.start(now, AUDIT, self._metrics_file)
        return NEVER

    def close(self) -> None:
        """A file that nothing renews would go on saying that all is well."""
        if self._metrics_file:
            files.put(self.machine, self._metrics_file, None)

    def _finish(self, outcome: Outcome, now: float) -> None:
        def after(per_cpu_second: int) -> float:
            return now + min(max(SHORTEST_INTERVAL, per_cpu_second * outcome.cpu_seconds), _LONGEST_INTERVAL)

        self._soonest = self._audit_at = after(_BUSY_INTERVAL_PER_CPU_SECOND)
        printed = outcome.lines if outcome.succeeded else outcome.lines[:-1]
        lines = {line.partition(":")[0]: line for line in printed}
        for name in sorted(lines.keys() - self._findings):
            log(plain(lines[name]))
        if not outcome.succeeded:
            self._findings.update(lines)
            raise outcome.failure()
        self._audit_at = after(_IDLE_INTERVAL_PER_CPU_SECOND)
        for name in sorted(self._findings - lines.keys()):
            log(plain(f"{name}: cleared."))
        self._findings = set(lines)
