# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's counters of CPU time, waiting and memory, for a cgroup or for single processes."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable

from ..._core.cgroups import ancestors, contains_pods, is_within
from ..._system import cgroups
from ..._system.bandwidth import read_bandwidth
from ..._system.machine import Machine
from ..memory_use import used_on_v1, used_on_v2

Times = tuple[float, float]  # Seconds that a thread has run, and has waited for a CPU.

_USAGE = re.compile(r"^usage_usec ([0-9]{1,20})$", re.MULTILINE)
_PRESSURE = re.compile(r"^some .*total=([0-9]{1,20})$", re.MULTILINE)
_SCHEDSTAT = re.compile(rb"([0-9]{1,20}) ([0-9]{1,20}) ")
_STATM = re.compile(rb"[0-9]+ ([0-9]{1,20}) ([0-9]{1,20}) ")


class Counters:
    """None is a counter that the cgroup lacks. On v1, most units have none unless systemd's accounting is on."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.unified = cgroups.version(machine) == "v2"
        self._cpu = self._quotas = cgroups.mount(machine, "cpu")
        self._memory = cgroups.mount(machine, "memory")
        if machine.is_folder(apart := f"{cgroups.MOUNT}/cpuacct") and not self.unified:
            self._cpu = apart
        systemd = f"{cgroups.MOUNT}/systemd"
        self._units = systemd if not self.unified and machine.is_folder(systemd) else self._cpu

    def children(self, path: str) -> list[str]:
        return cgroups.walk(self._machine, self._units, path, depth=1)

    def cpu_seconds(self, path: str) -> float | None:
        if self.unified:
            return self._microseconds(f"{path}/cpu.stat", _USAGE)
        nanoseconds = self._machine.number(f"{self._cpu}{path}/cpuacct.usage")
        return None if nanoseconds is None else nanoseconds / 1e9

    def pressure_seconds(self, path: str) -> float | None:
        """For how long at least one of its threads has waited, as a mean over the CPUs that it uses."""
        return self._microseconds(f"{path}/cpu.pressure", _PRESSURE) if self.unified else None

    def quota_over(self, path: str) -> float:
        """The most CPUs that a cgroup may use."""
        return min(map(self._quota, (path, *ancestors(path))))

    def quotas_below(self, path: str) -> dict[str, float]:
        """Of the outermost cgroups in it that have one, as a pod's containers do."""
        found: dict[str, float] = {}
        for inner in cgroups.walk(self._machine, self._quotas, path):
            if not any(is_within(inner, outer) for outer in found) and (quota := self._quota(inner)) < math.inf:
                found[inner] = quota
        return found

    def memory(self, path: str) -> int | None:
        """Without huge pages, which some hosts charge to the cgroup. The kubelet sets those aside by itself."""
        folder = self._memory + path
        return used_on_v2(self._machine, folder, ["hugetlb"]) if self.unified else used_on_v1(self._machine, folder)

    def threads_in(self, path: str) -> list[int]:
        return self._members(path, "cgroup.threads" if self.unified else "tasks")

    def processes_in(self, path: str) -> list[int]:
        return self._members(path, "cgroup.procs")

    def threads_of(self, pids: Iterable[int]) -> list[int]:
        return [int(tid) for pid in pids for tid in self._machine.entries(f"/proc/{pid}/task") if tid.isdecimal()]

    def thread_times(self, tids: Iterable[int], left_out: Collection[int]) -> dict[int, Times]:
        times = {}
        for tid in tids:
            if tid not in left_out and (
                match := _SCHEDSTAT.match(self._machine.read_bytes(f"/proc/{tid}/schedstat") or b"")
            ):
                times[tid] = int(match[1]) / 1e9, int(match[2]) / 1e9
        return times

    def process_memory(self, pids: Iterable[int]) -> int:
        """What they hold that no file backs."""
        matches = (_STATM.match(self._machine.read_bytes(f"/proc/{pid}/statm") or b"") for pid in pids)
        return sum(int(match[1]) - int(match[2]) for match in matches if match) * os.sysconf("SC_PAGE_SIZE")

    def _quota(self, path: str) -> float:
        bandwidth = read_bandwidth(self._machine, self._quotas + path, self.unified)
        return math.inf if bandwidth.quota_us is None else bandwidth.quota_us / bandwidth.period_us

    def _microseconds(self, path: str, pattern: re.Pattern[str]) -> float | None:
        match = pattern.search(self._machine.read(self._cpu + path) or "")
        return int(match[1]) / 1e6 if match else None

    def _members(self, path: str, file: str) -> list[int]:
        base = self._cpu if contains_pods(path) else self._units
        texts = (
            self._machine.read(f"{base}{each}/{file}") for each in (path, *cgroups.walk(self._machine, base, path))
        )
        return [int(word) for text in texts for word in (text or "").split() if word.isdecimal()]
