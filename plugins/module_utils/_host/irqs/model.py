# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Interrupts, and the other places that steer kernel work to CPUs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._core.cpuset import NO_CPUS, CpuSet

DEFAULT_MASK = "/proc/irq/default_smp_affinity"
WORKQUEUE_MASK = "/sys/devices/virtual/workqueue/cpumask"
WRITEBACK_MASK = "/sys/devices/virtual/workqueue/writeback/cpumask"

# Why a mask stays as it is. Users see these words.
IMMOVABLE = "immovable"
NO_VECTORS = "no_vectors"
BUSY = "busy"
NOT_KEPT = "not_kept"


@dataclass(frozen=True)
class Irq:
    number: int
    devices: tuple[str, ...]
    cpus: CpuSet
    movable: bool
    effective: CpuSet | None = None  # Where it fires.
    # Of one that is effective outside its mask: whether that may be a move which waits for its next interrupt.
    may_be_moving: bool = False

    @property
    def is_astray(self) -> bool:
        """It could move, but is not where its mask says."""
        return bool(self.movable and self.devices and self.effective and not self.effective & self.cpus)

    @property
    def is_managed(self) -> bool:
        """A device's queue, which the kernel has placed itself. The legacy timer cannot move either."""
        return not self.movable and any(name not in ("timer", "cascade") for name in self.devices)

    @property
    def fires_on(self) -> CpuSet:
        return self.cpus if self.effective is None else self.effective

    @property
    def path(self) -> str:
        return f"/proc/irq/{self.number}/smp_affinity_list"

    @property
    def title(self) -> str:
        return f"{self.number} ({', '.join(self.devices)})" if self.devices else str(self.number)


@dataclass(frozen=True)
class Refused:
    """A write that the kernel turned down during this boot."""

    reason: str
    cpus: CpuSet  # What was asked for. Other CPUs may fare better, unless the reason is IMMOVABLE.


@dataclass(frozen=True)
class Irqbalance:
    path: str  # The environment file that has the last word.
    running: bool
    banned: CpuSet | None  # By whichever variable wins; None where neither is set.
    isolated: CpuSet = NO_CPUS  # By `isolcpus` or `nohz_full`.
    unit: str = "irqbalance.service"
    inherited: Mapping[str, str] = field(default_factory=dict)  # What its unit and earlier files set.
    takes_arguments: bool = True  # Whether its unit passes on IRQBALANCE_ARGS.
    runs_scripts: bool = True  # SELinux lets it start no shell.

    @property
    def avoids(self) -> CpuSet:
        """Told nothing, it keeps off isolated CPUs by itself."""
        return self.isolated if self.banned is None else self.banned


@dataclass(frozen=True)
class Interrupts:
    irqs: tuple[Irq, ...]
    default: CpuSet | None
    workqueues: CpuSet | None
    irqbalance: Irqbalance | None  # None where it is not installed.
    writeback: CpuSet | None = None
    refused: Mapping[str, Refused] = field(default_factory=dict)  # By affinity file.
