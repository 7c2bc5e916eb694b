# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What happened on the host over a few seconds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .cpuset import CpuSet
from .demand import Usage
from .pods import Bandwidth


@dataclass(frozen=True)
class Consumer:
    pid: int
    name: str
    percent: float  # Of one CPU.
    cpu: int  # Where it last ran.


@dataclass(frozen=True)
class Load:
    busy: Mapping[int, float]  # Percent, by CPU.
    consumers: tuple[Consumer, ...] = ()  # Busiest first.

    def mean(self, cpus: CpuSet) -> float:
        return sum(self.busy.get(cpu, 0) for cpu in cpus) / max(len(cpus), 1)


@dataclass(frozen=True)
class Sample:
    seconds: float
    throttling: Mapping[str, Bandwidth]  # How far the counters rose, by the cgroup of a pod or container.
    load: Load | None = None  # None without psutil.
    interrupts: Mapping[tuple[int, int], int] = field(
        default_factory=dict
    )  # By IRQ and CPU, for those that are astray.
    usage: Usage | None = None  # Of daemons and platform pods.
