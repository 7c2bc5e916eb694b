# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Follow the record. While it cannot be read, the other jobs go on with what it last said."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

from ...._system import record
from ...._system.machine import Machine
from ..recorded import Recorded, platform_cpus
from ..schedule import NEVER, Job


class Following(Job):
    title = "read the record"
    is_urgent = True

    def __init__(self, machine: Machine, on_change: Callable[[], None]) -> None:
        super().__init__(machine)
        self.folders = (record.FOLDER,)
        self.recorded = Recorded()
        self._on_change = on_change

    def run(self, recorded: Recorded, now: float) -> float:
        self.recorded = Recorded.load(self.machine)
        if self.recorded != recorded:
            self._on_change()
        if self.recorded.applied and self.machine.live:
            # Its slice is wide where daemons are not managed, or where an exempt unit lives.
            with contextlib.suppress(OSError):  # Its cpuset has none of these CPUs yet.
                os.sched_setaffinity(0, platform_cpus(self.recorded.applied))
        return NEVER
