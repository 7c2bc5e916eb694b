# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher's second job: confine new units, and have the host audited now and then.

Both read the whole host, so each runs as a child. The watcher stays small, and free to place a pod meanwhile.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence

from ..._core.cpuset import CpuSet
from ..._core.wording import plain, some
from ..._system import cgroups
from ..._system.machine import Machine, decode
from ..._system.program import AUDIT, log
from .strays import is_populated, units_by_inode, wide_cgroups

SETTLING = 1.0  # Most new scopes are gone by then.
SHORTEST_INTERVAL = 300.0
_LONGEST_INTERVAL = 3600.0  # The sample alerts count on it.
_INTERVAL_PER_CPU_SECOND = 1500  # On an idle host, audits then take under 0.07% of one CPU.
_POLL = 0.5
_CONFINE = "daemons"


class Keeper:
    def __init__(self, machine: Machine, program: Sequence[str]) -> None:
        self._machine, self._program = machine, program
        self._child: subprocess.Popen[bytes] | None = None
        self._job = ""
        self._cpu_before = 0.0
        self._wide: list[str] = []
        self._judged: set[int] = set()  # Units that the daemons' rule has seen. Any still wide are exempt.
        self._confine_at: float | None = None
        self._findings: set[str] = set()
        self._audit_at = self._soonest_audit = 0.0

    def audit_at(self, moment: float) -> None:
        self._audit_at = self._soonest_audit = moment

    def note_change(self) -> None:
        """Only a host where nothing happens waits longer than the shortest interval."""
        self._audit_at = self._soonest_audit

    def folders(self, platform: CpuSet | None) -> list[str]:
        """Where a unit could appear outside the platform CPUs. None where daemons are not ours to confine."""
        self._wide = list(wide_cgroups(self._machine, platform)) if platform else []
        return [cgroups.MOUNT, *(cgroups.MOUNT + path for path in self._wide if path.endswith(".slice"))]

    def work(self, now: float, metrics_file: str) -> float:
        """Start what is due. The answer is when to come back."""
        if self._child and self._child.poll() is None:
            return now + _POLL
        if self._child:
            self._finish(self._child, now)
        if self._confine_at is None and self._new_units():
            self._confine_at = now + SETTLING
        if self._confine_at is not None and now >= self._confine_at:
            self._confine_at = None
            self._confine()
        elif now >= self._audit_at:
            self._start(AUDIT, metrics_file)
        return now + _POLL if self._child else min(self._audit_at, self._confine_at or self._audit_at)

    def _confine(self) -> None:
        new = self._new_units()
        self._judged.update(new)
        if running := [path for path in new.values() if is_populated(self._machine, path)]:
            log(plain(f"Checking what runs outside the platform CPUs: {some(running)}."))
            self._start(_CONFINE)

    def _new_units(self) -> dict[int, str]:
        units = units_by_inode(self._machine, self._wide)
        self._judged &= units.keys()
        return {inode: path for inode, path in units.items() if inode not in self._judged}

    def _start(self, job: str, *arguments: str) -> None:
        self._job, self._cpu_before = job, _childrens_cpu()
        # An audit's few lines fit in a pipe, so nothing need read them before it ends.
        output = subprocess.PIPE if job == AUDIT else None
        self._child = subprocess.Popen([*self._program, job, *arguments], stdout=output)

    def _finish(self, child: subprocess.Popen[bytes], now: float) -> None:
        self._child = None
        if self._job != AUDIT:
            self.note_change()
            return
        self._soonest_audit = now + SHORTEST_INTERVAL
        affordable = _INTERVAL_PER_CPU_SECOND * (_childrens_cpu() - self._cpu_before)
        self._audit_at = now + min(max(SHORTEST_INTERVAL, affordable), _LONGEST_INTERVAL)
        lines = {line.partition(":")[0]: line for line in decode(child.communicate()[0]).splitlines()}
        for name in sorted(lines.keys() - self._findings):
            log(lines[name])
        for name in sorted(self._findings - lines.keys()) if child.returncode == 0 else ():
            log(f"{name}: cleared.")
        self._findings = set(lines) if child.returncode == 0 else self._findings | lines.keys()


def _childrens_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
