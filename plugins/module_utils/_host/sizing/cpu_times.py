# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How busy each CPU was, from /proc/stat."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._system.machine import Machine

_LINE = re.compile(r"^cpu([0-9]{1,9})((?: [0-9]{1,20}){8})", re.MULTILINE)  # Later columns repeat part of these.
Ticks = Mapping[int, Sequence[int]]


@dataclass(frozen=True)
class CpuTime:
    """Parts of the time, from 0 to 1."""

    busy: float
    interrupts: float  # Part of `busy`.
    steal: float


def read_ticks(machine: Machine) -> Ticks:
    lines = _LINE.findall((machine.read("/proc/stat") or "").partition("\nintr")[0])
    return {int(cpu): [int(each) for each in columns.split()] for cpu, columns in lines}


def cpu_times(before: Ticks, after: Ticks) -> dict[int, CpuTime]:
    times = {}
    for cpu in before.keys() & after.keys():
        rises = [max(new - old, 0) for old, new in zip(before[cpu], after[cpu])]  # iowait can run backwards.
        user, nice, system, _idle, _iowait, irq, softirq, steal = (each / max(sum(rises), 1) for each in rises)
        times[cpu] = CpuTime(user + nice + system + irq + softirq, irq + softirq, steal)
    return times
