# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The two sides that share the platform CPUs, and what each uses of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ...._core.cgroups import in_machine_slice, is_within
from ...._core.cpuset import CpuSet
from ...._host.pods import pod_cgroups
from ...._system import cgroups
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from .weights import Sample, is_uneven

_USAGE = re.compile(r"^usage_usec (\d+)", re.MULTILINE)
_WAITED = re.compile(r"^some .*total=(\d+)", re.MULTILINE)
_BUSY = 0.05  # Of one CPU.
_WAITING = 0.1  # Of the time.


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


@dataclass(frozen=True)
class Sides:
    daemons: Mapping[str, Sequence[str]]  # Each top-level cgroup, with the units in it that run on other CPUs.
    pods: Sequence[str]
    platform: CpuSet


def find_sides(machine: Machine, platform: CpuSet, pod_roots: Sequence[str]) -> Sides:
    is_narrow = partial(_is_narrow, machine, platform)

    def elsewhere(path: str) -> Iterator[str]:
        if is_narrow(path):
            return
        if path.endswith(".slice"):
            for child in cgroups.walk(machine, MOUNT, path, depth=1):
                yield from elsewhere(child)
        elif "populated 1" in (machine.read(f"{MOUNT}{path}/cgroup.events") or ""):
            yield path

    daemons = {}
    for top in cgroups.walk(machine, MOUNT, "/", depth=1):
        if not any(is_within(root, top) for root in pod_roots) and (top.endswith(".slice") or is_narrow(top)):
            wide = tuple(elsewhere(top))
            if not (wide and in_machine_slice(top)):  # Its weight also sets the VMs' share of their CPUs.
                daemons[top] = wide
    pods = [path for path in pod_cgroups(machine, pod_roots).values() if is_narrow(path)]
    return Sides(daemons if pods else {}, pods, platform)


def _is_narrow(machine: Machine, platform: CpuSet, path: str) -> bool:
    cpus = CpuSet.parse(machine.value(f"{MOUNT}{path}/cpuset.cpus.effective") or "")
    return bool(cpus) and cpus <= platform


class Meter:
    def __init__(self, machine: Machine, sides: Sides, now: float) -> None:
        self._machine, self.sides = machine, sides
        self._moment, self._used, self._waited = now, *self._read()
        self._runnable: tuple[Iterable[str], set[str]] | None = None

    def sample(self, now: float) -> Sample:
        """Since the last one."""
        used, waited = self._read()
        microseconds = (now - self._moment) * 1e6
        cpus, waits = (
            {path: (count - before[path]) / microseconds for path, count in after.items() if path in before}
            for before, after in ((self._used, used), (self._waited, waited))
        )
        self._moment, self._used, self._waited = now, used, waited
        is_narrow = partial(_is_narrow, self._machine, self.sides.platform)  # A new scope is wide only at first.
        by_top = {
            top: max(0.0, cpus.get(top, 0) - sum(cpus.get(path, 0) for path in wide if not is_narrow(path)))
            for top, wide in self.sides.daemons.items()
        }
        daemons, pods = sum(by_top.values()), sum(cpus.get(path, 0) for path in self.sides.pods)
        lesser = self.sides.daemons if daemons < pods else self.sides.pods
        if not is_uneven(daemons, pods):
            self._runnable, is_starved = None, False
        elif waited:
            is_starved = any(waits.get(path, 0) > _WAITING for path in lesser)
        else:
            is_starved = self._stays_runnable(lesser)
        return Sample(daemons, pods, is_starved, [top for top, each in by_top.items() if each > _BUSY])

    def _read(self) -> tuple[dict[str, int], dict[str, int]]:
        both = [*self.sides.daemons, *self.sides.pods]
        wide = [path for paths in self.sides.daemons.values() for path in paths]
        return self._counters([*both, *wide], "cpu.stat", _USAGE), self._counters(both, "cpu.pressure", _WAITED)

    def _counters(self, paths: Iterable[str], name: str, pattern: re.Pattern[str]) -> dict[str, int]:
        matches = {path: pattern.search(self._machine.read(f"{MOUNT}{path}/{name}") or "") for path in paths}
        return {path: int(match[1]) for path, match in matches.items() if match}

    def _stays_runnable(self, side: Iterable[str]) -> bool:
        """For a kernel that reports no pressure, as RHEL's: a starved thread wants a CPU at every look."""
        found = {tid for tid in self._threads(side) if self._state(tid) == "R"}
        last, self._runnable = self._runnable, (side, found)
        return bool(found & last[1] if last and last[0] is side else found)

    def _threads(self, side: Iterable[str]) -> Iterator[str]:
        for top in side:
            for path in (top, *cgroups.walk(self._machine, MOUNT, top)):
                if not any(is_within(path, wide) for wide in self.sides.daemons.get(top, ())):
                    tids = (self._machine.read(f"{MOUNT}{path}/cgroup.threads") or "").split()
                    yield from (tid for tid in tids if tid != str(os.getpid()))

    def _state(self, tid: str) -> str:
        return (self._machine.read(f"/proc/{tid}/task/{tid}/stat") or "").rpartition(")")[2][1:2]
