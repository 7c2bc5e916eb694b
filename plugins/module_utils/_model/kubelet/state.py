# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet as it was found: its merged settings, its checkpoints and its process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..cpuset import NO_CPUS, CpuSet
from ..quantity import parse_bytes

STARLINGX = "starlingx"
OPENSHIFT = "openshift"
STRICT_RESERVATION = "strict-cpu-reservation"


@dataclass(frozen=True)
class Origin:
    """One place that sets a field."""

    path: str  # A file; /proc/PID/cmdline for a flag that no file explains.
    value: Any
    flag: str = ""  # Its spelling, where it is a flag.


@dataclass(frozen=True)
class Settings:
    """Files and flags, merged as the kubelet does. Keys are KubeletConfiguration fields."""

    values: Mapping[str, Any] = field(default_factory=dict)  # Without defaults.
    origins: Mapping[str, tuple[Origin, ...]] = field(default_factory=dict)  # Weakest first.

    @property
    def reserved_cpus(self) -> CpuSet:
        return CpuSet.parse(str(self.values.get("reservedSystemCPUs") or ""), "The kubelet's reservedSystemCPUs")

    @property
    def reserved_memory(self) -> int:
        """System and kube reservations together."""
        maps = (self.values.get(name) or {} for name in ("systemReserved", "kubeReserved"))
        return sum(parse_bytes(each.get("memory", 0), "The kubelet's reserved memory") for each in maps)

    @property
    def cpu_policy(self) -> str:
        return str(self.values.get("cpuManagerPolicy") or "none")

    @property
    def strict_reservation(self) -> bool:
        options = self.values.get("cpuManagerPolicyOptions") or {}
        return str(options.get(STRICT_RESERVATION)).lower() in ("true", "t", "1")

    @property
    def cfs_quota(self) -> bool:
        return self.values.get("cpuCFSQuota") is not False


@dataclass(frozen=True)
class CpuCheckpoint:
    path: str
    policy: str = ""
    shared: CpuSet = NO_CPUS
    assignments: Mapping[str, Mapping[str, CpuSet]] = field(default_factory=dict)  # By pod UID, then container.
    damage: str = ""  # Why the kubelet could not read it.


@dataclass(frozen=True)
class Kubelet:
    distribution: str
    version: tuple[int, ...] | None
    pid: int | None  # None while it is not running.
    unit: str  # The service that runs it.
    configured: Settings  # What its next start will use.
    running: Settings | None  # What the live process uses, as far as the host shows.
    initialised: bool = True  # False before `kubeadm init` or `join`: settings can only be staged.
    owner: str | None = None  # STARLINGX or OPENSHIFT, where that regenerates its files.
    restart_pending: tuple[str, ...] = ()  # What differs between the files and the process, in words.
    unknown_keys: tuple[tuple[str, str], ...] = ()  # (file, key) that the kubelet ignores.
    cpu_checkpoint: CpuCheckpoint | None = None
    kubeconfig: str | None = None
    runtime_endpoint: str | None = None
    node_name: str | None = None

    @property
    def settings(self) -> Settings:
        """What is in force, or else what will be."""
        return self.running or self.configured
