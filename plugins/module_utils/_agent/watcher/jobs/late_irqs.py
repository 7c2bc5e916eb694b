# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Steer the IRQs of a device that comes late, and put back the default mask when another program rewrites it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from time import process_time
from typing import cast

from ...._core.cpuset import CpuSet
from ...._core.declaration import Applied
from ...._host.irqs import kernel
from ...._host.irqs.model import DEFAULT_MASK, Interrupts
from ...._system.machine import Machine
from ..children import Children, Mender
from ..recorded import Recorded, platform_cpus
from ..schedule import NEVER, Job

GLANCE = 15.0  # /proc sends no events.
FULL_LOOK = 120.0  # For a driver that sets up again the IRQs that it had, as when a link comes up.
_INTERVAL_PER_CPU_SECOND = 10000  # Reading every IRQ then takes 0.01% of one CPU.
_LONGEST_INTERVAL = 900.0


class LateIrqs(Job):
    title = "steer new IRQs"

    def __init__(self, machine: Machine, children: Children) -> None:
        super().__init__(machine)
        self._mender = Mender(machine, children, "irqs")
        self._glanced: object = None
        self._look_at = 0.0
        self._first_seen: set[tuple[int, tuple[str, ...]]] | None = None

    def run(self, recorded: Recorded, now: float) -> float:
        machine, applied = self.machine, recorded.watched("irqs")
        if applied is None:
            return NEVER
        glanced = (applied, machine.entries("/proc/irq"), machine.value(DEFAULT_MASK))
        if glanced == self._glanced and now < self._look_at and not self._mender.has_work:
            return GLANCE
        cpu_before = process_time()
        interrupts = kernel.read_interrupts(machine)
        affordable = _INTERVAL_PER_CPU_SECOND * (process_time() - cpu_before)
        wait = self._mender.mend(self._astray(interrupts, applied) if interrupts else {}, now)
        self._glanced, self._look_at = glanced, now + min(max(FULL_LOOK, affordable), _LONGEST_INTERVAL)
        return min(wait, GLANCE)

    def _astray(self, interrupts: Interrupts, applied: Applied) -> dict[Hashable, str]:
        platform, online = platform_cpus(applied), applied.online
        devices = cast("Mapping[str, str]", applied.options.get("irq_devices") or {})
        allowed = platform | CpuSet.union(map(CpuSet.parse, devices.values()))
        if self._first_seen is None:  # Converge or the boot service has dealt with these.
            self._first_seen = {(irq.number, irq.devices) for irq in interrupts.irqs}
        found: dict[Hashable, str] = {}
        for irq in (irq for irq in interrupts.irqs if irq.movable and irq.path not in interrupts.refused):
            if not irq.cpus & online <= allowed:
                found[irq.number, irq.cpus] = irq.title
            elif devices and (irq.number, irq.devices) not in self._first_seen:  # It may be due CPUs of its own.
                found[irq.number, irq.devices] = irq.title
        if interrupts.default and interrupts.default & online != platform:
            found[interrupts.default] = "the default mask of IRQs"
        return found
