# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Work that reads the whole host runs in a child, one at a time. The watcher stays small, and free to place a pod."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ..._core.errors import Failure
from ..._core.wording import plain, some
from ..._system import lock
from ..._system.machine import Machine, decode
from ..._system.program import log
from .schedule import FIRST_RETRY, LONGEST_RETRY, NEVER

PATIENCE = 900.0  # A child that hangs would hold up all the others.
_REST_PER_CPU_SECOND = 20
_LONGEST_REST = 300.0
_BOOTING = 120.0  # The clock starts at boot, when the boot service is about to do the same work.


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    lines: Sequence[str]
    cpu_seconds: float

    def failure(self) -> Failure:
        return Failure(self.lines[-1] if self.lines else "Its process ended with no message.")


class Children:
    def __init__(self, program: Sequence[str]) -> None:
        self._program = program
        self._child: subprocess.Popen[bytes] | None = None
        self._command, self._output, self._cpu_before = "", b"", 0.0
        self._outcomes: dict[str, Outcome] = {}
        self.deadline = NEVER

    @property
    def is_busy(self) -> bool:
        return self._child is not None

    def start(self, now: float, command: str, *arguments: str) -> None:
        self._command, self._output, self._cpu_before = command, b"", _childrens_cpu()
        self._child = subprocess.Popen([*self._program, command, *arguments], stdout=subprocess.PIPE)
        if os.sched_getscheduler(0) == os.SCHED_FIFO:  # That is only for steering the daemons' share.
            os.sched_setscheduler(self._child.pid, os.SCHED_OTHER, os.sched_param(0))
        self.deadline = now + PATIENCE

    def fileno(self) -> int:
        """Its output ends when it does, so nothing need poll it."""
        return self._child.stdout.fileno() if self._child and self._child.stdout else -1

    def read(self) -> bool:
        """Take what the child has printed. True once it has ended."""
        data = os.read(self.fileno(), 65536)
        self._output += data
        if data or self._child is None:
            return False
        self._child.communicate()
        lines, cost = decode(self._output).splitlines(), _childrens_cpu() - self._cpu_before
        self._outcomes[self._command] = Outcome(self._child.returncode == 0, lines, cost)
        self._child, self.deadline = None, NEVER
        return True

    def kill(self) -> None:
        if self._child:
            self._child.kill()
        self.deadline = NEVER

    def take_outcome(self, command: str) -> Outcome | None:
        return self._outcomes.pop(command, None)


class Mender:
    """Has one area applied again, as at boot, when something new is wrong in it."""

    def __init__(self, machine: Machine, children: Children, area: str) -> None:
        self._machine, self._children, self._area = machine, children, area
        self._judged: set[Hashable] = set()  # The area's rule has seen these. Any that remain are meant to.
        self._handed_over: set[Hashable] = set()
        self._stamp = ""
        self._rest_until, self._retry = _BOOTING, FIRST_RETRY
        self.has_work = False

    def mend(self, wrong: Mapping[Hashable, str], now: float) -> float:
        """`wrong` has a title for each thing. Returns the seconds until its next turn; a child's end gives one too."""
        if outcome := self._children.take_outcome(self._area):
            self._finish(outcome, now)
        self._judged &= wrong.keys()
        new = {key: title for key, title in wrong.items() if key not in self._judged}
        self.has_work = bool(new)
        if not new or self._children.is_busy:
            return NEVER
        if now < self._rest_until:
            return self._rest_until - now
        log(plain(f"Applying the area {self._area} again, for {some(list(new.values()))}."))
        self._handed_over, self._stamp = set(new), lock.stamp(self._machine)
        self._children.start(now, self._area)
        return NEVER

    def _finish(self, outcome: Outcome, now: float) -> None:
        self._rest_until = now + min(_REST_PER_CPU_SECOND * outcome.cpu_seconds, _LONGEST_REST)
        if not outcome.succeeded:
            self._rest_until = max(self._rest_until, now + self._retry)
            self._retry = min(2 * self._retry, LONGEST_RETRY)
            raise outcome.failure()
        self._retry = FIRST_RETRY
        for line in outcome.lines:
            log(plain(line))
        if lock.stamp(self._machine) == self._stamp:  # Otherwise it stood back for a run.
            self._judged |= self._handed_over


def _childrens_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
