# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What else on the host has a say in where tasks run."""

from __future__ import annotations

from dataclasses import dataclass

from . import kernel_arguments
from .cpuset import NO_CPUS, CpuSet
from .topology import Topology

# The keys by which TuneD's scheduler, systemd and irqbalance plugins move things.
PLACING_KEYS = ("isolated_cores", "cpu_affinity", "banned_cpus")
# Those by which it sets power, NIC queues and the kernel's housekeeping, and the one that turns a section off.
RIVAL_KEYS = (
    *("governor", "energy_performance_preference", "min_perf_pct", "max_perf_pct"),
    *("force_latency", "pm_qos_resume_latency_us", "channels", "transparent_hugepages"),
    *("kernel.numa_balancing", "kernel.timer_migration", "vm.compaction_proactiveness", "enabled"),
)


@dataclass(frozen=True)
class Assignment:
    path: str
    section: str
    key: str
    value: str

    def __str__(self) -> str:
        return f"{self.path} sets {f'[{self.section}] ' if self.section else ''}{self.key}={self.value}"


@dataclass(frozen=True)
class UnitCpus:
    """CPUs that a unit's own files ask for."""

    unit: str
    cpus: CpuSet
    settings: tuple[Assignment, ...]
    slice: str = "system.slice"


@dataclass(frozen=True)
class Tuning:
    command_line: str | None = None  # The kernel's.
    tuned: tuple[Assignment, ...] = ()  # The settings of TuneD's active profile that place tasks or interrupts.
    affinities: tuple[Assignment, ...] = ()  # Whatever gives PID 1 or a container runtime a mask as it starts.
    boot_tool: str = ""  # The command that changes the kernel's command line here, where that can be told.
    boot_settings: tuple[Assignment, ...] = ()  # The isolation arguments in the files that the command line comes from.
    shows_isolation: bool = False  # Whether sysfs has its list of isolated CPUs. A partial copy of a host has not.
    can_be_tickless: bool = True
    tuned_rivals: tuple[Assignment, ...] = ()  # Those of RIVAL_KEYS that are in force in TuneD's active profile.

    @property
    def arguments(self) -> list[str]:
        return kernel_arguments.words(self.command_line)

    def boot_argument(self, name: str) -> str | None:
        return kernel_arguments.value(self.arguments, name)

    def spared_managed_irqs(self, topology: Topology) -> CpuSet:
        """The CPUs for which `isolcpus=managed_irq` is in force. sysfs does not show them."""
        flags = kernel_arguments.isolation_flags(self.arguments)
        is_dropped = ("nohz" in flags and not topology.tickless) or ("domain" in flags and not topology.boot_isolated)
        if "managed_irq" not in flags or (self.shows_isolation and is_dropped):
            return NO_CPUS
        return kernel_arguments.cpus(self.arguments, "isolcpus", topology.present) & topology.online
