# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The function of each online CPU."""

from __future__ import annotations

from dataclasses import dataclass

from .cpuset import NO_CPUS, CpuSet

FUNCTIONS = ("platform", "vswitch", "isolated")  # In the order that counts are served.
ALL_FUNCTIONS = (*FUNCTIONS, "application")


@dataclass(frozen=True)
class Layout:
    platform: CpuSet
    vswitch: CpuSet
    isolated: CpuSet
    application: CpuSet
    pods: CpuSet  # Where pods may run.

    @property
    def reserved(self) -> CpuSet:
        return self.platform | self.vswitch | self.isolated

    @property
    def trap(self) -> CpuSet:
        """The mask that keeps a container off every application CPU. Empty where pods belong on platform CPUs."""
        return self.platform if self.pods & self.application else NO_CPUS

    def as_lists(self) -> dict[str, str]:
        return {name: str(getattr(self, name)) for name in (*FUNCTIONS, "application", "pods", "reserved")}
