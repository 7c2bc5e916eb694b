# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Interrupts, and the other places that steer kernel work to CPUs."""

from __future__ import annotations

from dataclasses import dataclass

from .cpuset import CpuSet


@dataclass(frozen=True)
class Irq:
    number: int
    devices: tuple[str, ...]
    cpus: CpuSet
    movable: bool


@dataclass(frozen=True)
class Irqbalance:
    path: str  # Its environment file.
    running: bool
    banned: CpuSet | None  # By whichever variable wins; None where neither is set.


@dataclass(frozen=True)
class Interrupts:
    irqs: tuple[Irq, ...]
    default: CpuSet | None
    workqueues: CpuSet | None
    irqbalance: Irqbalance | None  # None where it is not installed.
