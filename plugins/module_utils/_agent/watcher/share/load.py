# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How busy some CPUs are. One small read, which is all that a platform with CPU to spare costs."""

from __future__ import annotations

from ...._core.cpuset import CpuSet
from ...._system.machine import Machine


class Load:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._last: tuple[CpuSet, int, int] | None = None

    def busy_since_last(self, cpus: CpuSet) -> float:
        """From 0 to 1. The first call has nothing to compare with, and returns 0."""
        names, total, idle = {f"cpu{cpu}" for cpu in cpus}, 0, 0
        for line in (self._machine.read("/proc/stat") or "").partition("\nintr")[0].splitlines():
            name, _, rest = line.partition(" ")
            if name in names:
                ticks = [int(each) for each in rest.split()[:8]]  # The later columns repeat part of the first two.
                total, idle = total + sum(ticks), idle + ticks[3] + ticks[4]
        last, self._last = self._last, (cpus, total, idle)
        if last is None or last[0] != cpus or total <= last[1]:
            return 0
        return 1 - (idle - last[2]) / (total - last[1])
