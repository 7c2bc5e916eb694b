# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher: it sleeps until one of its jobs is due."""

from __future__ import annotations

import contextlib
import select
import signal
import sys
from collections.abc import Sequence
from time import monotonic

from ..._system.machine import Machine
from ..._system.program import log
from .children import Children
from .jobs.auditing import Auditing
from .jobs.confining import Confining
from .jobs.following import Following
from .jobs.isolating import Isolating
from .jobs.late_irqs import LateIrqs
from .jobs.new_quota import NewQuota
from .jobs.placing import Placing
from .jobs.recording import Recording
from .jobs.sharing import Sharing
from .schedule import NEVER, Runs, Schedule


def watch(machine: Machine, program: Sequence[str]) -> None:
    """`program` is the command that starts this program again, for a child."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.closing(Watcher(machine, program)) as watcher:
        log("Watching.")
        while True:
            watcher.sleep(watcher.wake())


class Watcher:
    def __init__(self, machine: Machine, program: Sequence[str]) -> None:
        self.children = children = Children(program)
        self._following = Following(machine, self._hasten_all)
        auditing = Auditing(machine, children)
        jobs = (
            Placing(machine, auditing.note_change),
            self._following,
            Isolating(machine),
            Sharing(machine),
            Confining(machine, children),
            NewQuota(machine, children),
            LateIrqs(machine, children),
            auditing,
            Recording(machine),
        )
        runs = Runs(machine)
        self._schedules = [Schedule(job, runs) for job in jobs]

    def wake(self) -> float:
        """Run the first job that is due. Returns how long to sleep, so that a new pod waits for one job at most."""
        now = monotonic()
        if now >= self.children.deadline:
            self.children.kill()
        if schedule := next((each for each in self._schedules if each.due <= now), None):
            schedule.run(self._following.recorded, now)
        return max(0.0, min(self.children.deadline, *(each.due for each in self._schedules)) - monotonic())

    def sleep(self, seconds: float) -> None:
        listening = {each.events.fileno(): each for each in self._schedules if each.events}
        output = [self.children.fileno()] if self.children.is_busy else []
        for descriptor in select.select([*listening, *output], [], [], None if seconds == NEVER else seconds)[0]:
            if descriptor in listening:
                listening[descriptor].note_event(monotonic())
            elif self.children.read():
                self._hasten_all()

    def close(self) -> None:
        for schedule in self._schedules:
            schedule.close()

    def _hasten_all(self) -> None:
        for schedule in self._schedules:
            schedule.hasten(monotonic())
