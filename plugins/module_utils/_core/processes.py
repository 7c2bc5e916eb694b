# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Processes, and the CPUs that their threads may run on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .cgroups import UNIT_TYPES, in_kata_overhead, in_machine_slice, in_user_cgroup, in_user_manager
from .cpuset import CpuSet

KTHREADD = 2
PF_KTHREAD = 0x00200000
PF_NO_SETAFFINITY = 0x04000000
# /proc cuts names to 15 characters. The workers of Open vSwitch, of DPDK itself over the years, and of VPP:
_POLL_THREAD = re.compile(r"(?:pmd(?:-c)?|lcore-(?:slave|worker)-|rte-worker-|dpdk-worker|vpp_wk_)[0-9]+(?:/.*)?")
_VCPU_THREAD = re.compile(r"CPU [0-9]+/[A-Z]+|(?:fc_vcpu |crosvm_vcpu|vcpu)[0-9]+")
HYPERVISOR = re.compile(
    r"qemu(?:-system-.*|-kvm.*)?|l?kvm|cloud-hyperviso.*|firecracker(?:-v.*)?|crosvm|stratovirt"
    r"|VBoxHeadless|VirtualBoxVM|vmware-vmx"
)
# Podman's containers and pods, Buildah's, Docker's, and systemd-nspawn's.
_CONTAINER = re.compile(r"[/-]libpod[_-]|-buildah-|/docker-|/systemd-nspawn@|\.scope/(?:payload|supervisor)(?:/|$)")
# A container that runs a whole system, as a node of kind does.
_NESTED_HOST = re.compile(r"(?:\.scope|/[0-9a-f]{64}|/lxc\.payload[^/]*|/payload)/.*\.(?:service|scope)")
_RUNTIMES = ("containerd", "containerd-shim", "crio", "conmon", "conmonrs", "dockerd", "cri-dockerd")


@dataclass(frozen=True)
class Thread:
    tid: int
    name: str
    cpus: CpuSet

    @property
    def polls(self) -> bool:
        return len(self.cpus) == 1 and _POLL_THREAD.fullmatch(self.name) is not None

    @property
    def is_vcpu(self) -> bool:
        return _VCPU_THREAD.fullmatch(self.name) is not None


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
    trusted: bool | None = None  # Root, or an account that root chose, runs it. None where its owner was not read.
    runs_hypervisor: bool = False  # Its program is one, though it has another name.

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
    def is_users(self) -> bool:
        """An ordinary user controls it, and so chose its name and its threads' names. Those then prove nothing."""
        if self.trusted is None:
            return in_user_cgroup(self.cgroup)
        return not self.trusted or in_user_manager(self.cgroup)

    @property
    def is_runtime(self) -> bool:
        return self.name in _RUNTIMES and not self.is_users and not _NESTED_HOST.search(self.cgroup)

    @property
    def poll_threads(self) -> list[Thread]:
        threads = [thread for thread in self.pinned if thread.polls]
        return [] if threads and self.is_users else threads

    @property
    def looks_like_vm(self) -> bool:
        if self.runs_hypervisor or HYPERVISOR.fullmatch(self.name):
            return True
        return any(thread.is_vcpu for thread in self.pinned)

    @property
    def is_vm(self) -> bool:
        """Containers start in machine.slice too. What is not known for one is spared as a VM."""
        managed = [path for path in (self.cgroup, self.cpuset) if in_machine_slice(path) or in_kata_overhead(path)]
        if managed and not any(map(_CONTAINER.search, managed)):
            return True
        return self.looks_like_vm and not self.is_users

    @property
    def title(self) -> str:
        return f"{self.name} (PID {self.pid})"

    @property
    def units(self) -> list[str]:
        """The systemd units that contain it, outermost first."""
        return [part for part in self.cgroup.split("/") if part.endswith(UNIT_TYPES)]

    @property
    def host_units(self) -> list[str]:
        """Those of the host's own systemd. A user's or a container's, further down, may have any name."""
        units = self.units
        last = next((index for index, unit in enumerate(units) if not unit.endswith(".slice")), len(units))
        return units[: last + 1]
