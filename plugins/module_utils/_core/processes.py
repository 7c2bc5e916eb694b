# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Processes, and the CPUs that their threads may run on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .cgroups import UNIT_TYPES
from .cpuset import CpuSet

KTHREADD = 2
PF_KTHREAD = 0x00200000
PF_NO_SETAFFINITY = 0x04000000
_POLL_THREADS = ("pmd", "lcore-", "dpdk-worker", "rte-worker", "vpp_wk_")
# /proc cuts names to 15 characters.
_RUNTIMES = ("containerd", "containerd-shim", "crio", "conmon", "conmonrs", "dockerd", "cri-dockerd")


@dataclass(frozen=True)
class Thread:
    tid: int
    name: str
    cpus: CpuSet

    @property
    def polls(self) -> bool:
        return self.name.startswith(_POLL_THREADS) and len(self.cpus) == 1

    @property
    def is_vcpu(self) -> bool:
        return self.name.startswith("CPU ") and "/" in self.name


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    cgroup: str  # In systemd's hierarchy; empty where a copy of a host does not say.
    cpuset: str  # In the cpuset hierarchy; the same on cgroup v2.
    masks: Mapping[CpuSet, tuple[int, ...]]  # Thread ids, by the online CPUs that they may run on.
    pinned: tuple[Thread, ...] = ()  # Threads on one CPU, or on other CPUs than the main thread.
    parent: int = 0
    started: int = 0  # Ticks after boot: with the PID, it names one process.
    flags: int = 0
    deadline: bool = False  # Its main thread runs under SCHED_DEADLINE, which forbids a narrower mask.

    @property
    def cpus(self) -> CpuSet:
        return CpuSet.union(self.masks)

    @property
    def is_kernel_thread(self) -> bool:
        return bool(self.flags & PF_KTHREAD)

    @property
    def is_bound(self) -> bool:
        return bool(self.flags & PF_NO_SETAFFINITY)

    @property
    def is_runtime(self) -> bool:
        return self.name in _RUNTIMES

    @property
    def title(self) -> str:
        return f"{self.name} (PID {self.pid})"

    @property
    def units(self) -> list[str]:
        """The systemd units that contain it, outermost first."""
        return [part for part in self.cgroup.split("/") if part.endswith(UNIT_TYPES)]
