# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet as it was found: its merged settings, its checkpoints and its process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.quantity import parse_bytes, parse_microseconds
from ..distributions.traits import STOCK, Traits
from .fields import DEFAULT_EVICTION, as_boolean, node_limits

RESERVATIONS = ("systemReserved", "kubeReserved")
STRICT_RESERVATION = "strict-cpu-reservation"
FULL_CORES = "full-pcpus-only"
RESERVED_CGROUPS = {"systemReservedCgroup": "system-reserved", "kubeReservedCgroup": "kube-reserved"}
# What the kubelet sets at its start, or under protectKernelDefaults, must find.
PROTECTED_SYSCTLS = {
    "vm.overcommit_memory": 1,
    "vm.panic_on_oom": 0,
    "kernel.panic": 10,
    "kernel.panic_on_oops": 1,
    "kernel.keys.root_maxkeys": 1_000_000,
    "kernel.keys.root_maxbytes": 25_000_000,
}
DROP_IN_SWITCH = "KUBELET_CONFIG_DROPIN_DIR_ALPHA"  # The variable that 1.28 and 1.29 need for --config-dir.

# Kinds of source. The first two hold fields, and the rest flags.
CONFIG = "config"
DROP_IN = "drop-in"
ENVIRONMENT = "environment"  # A variable in an environment file.
ARGUMENTS = "arguments"  # A file of flags.
KUBELET_ARG = "kubelet-arg"  # A list in the configuration of a program that starts the kubelet.
EXEC_START = "exec-start"  # Words in a unit's command. With a key, they are wrapped in that flag of another program.
UNIT_VARIABLE = "unit-variable"  # A variable in a unit's `Environment=`.
FIXED = "fixed"  # Flags that are not ours to edit.

EXTRA_ARGS = "kubelet-extra-args"  # Such a flag, which takes them all in one word.

Flags = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Source:
    """A file, or a part of one, that the kubelet takes settings from. It need not exist yet."""

    kind: str
    path: str
    key: str = ""  # The variable, list or section that has the settings.
    fields: Mapping[str, Any] = field(default_factory=dict)
    flags: Flags = ()
    home: bool = False  # New settings may go here.
    generated: bool = False  # An edit here would not last, so a stronger home is better.
    inherited: str = ""  # The unit's variable or command, which setting it in this file would hide.

    @property
    def has_flags(self) -> bool:
        return self.kind not in (CONFIG, DROP_IN)


@dataclass(frozen=True)
class Paths:
    """What the operator says about a layout that we do not know."""

    service: str | None = None
    config_file: str | None = None
    environment_file: str | None = None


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
    default_eviction: bool = True  # Whether an unset evictionHard means the default thresholds, or none.

    def with_values(self, values: Mapping[str, Any]) -> Settings:
        """These fields changed; None unsets one. No file is their origin."""
        merged = {name: value for name, value in {**self.values, **values}.items() if value is not None}
        origins = {name: found for name, found in self.origins.items() if name not in values}
        return replace(self, values=merged, origins=origins)

    @property
    def reserved_cpus(self) -> CpuSet:
        return CpuSet.parse(str(self.values.get("reservedSystemCPUs") or ""), "The kubelet's reservedSystemCPUs")

    @property
    def reserved_memory(self) -> int:
        """System and kube reservations together."""
        return sum(map(self.memory_in, RESERVATIONS))

    @property
    def node_reservations(self) -> dict[tuple[int, str], int]:
        """`reservedMemory` in bytes, by NUMA node and resource."""
        return {(node, resource): amount for node, resource, amount in node_limits(self.values.get("reservedMemory"))}

    @property
    def memory_by_node(self) -> dict[int, int]:
        return {node: amount for (node, resource), amount in self.node_reservations.items() if resource == "memory"}

    @property
    def hard_eviction(self) -> dict[str, Any]:
        return dict(self.values.get("evictionHard", DEFAULT_EVICTION if self.default_eviction else {}))

    @property
    def cpu_policy(self) -> str:
        return str(self.values.get("cpuManagerPolicy") or "none")

    @property
    def cpu_options(self) -> set[str]:
        """Those that are turned on."""
        return {option for option, value in self.mapping("cpuManagerPolicyOptions").items() if as_boolean(value)}

    @property
    def strict_reservation(self) -> bool:
        return STRICT_RESERVATION in self.cpu_options

    @property
    def topology_policy(self) -> str:
        return str(self.values.get("topologyManagerPolicy") or "none")

    @property
    def cfs_quota(self) -> bool:
        return self.values.get("cpuCFSQuota") is not False

    @property
    def cfs_period_us(self) -> float | None:
        """None where it is not a duration."""
        return parse_microseconds(str(self.values.get("cpuCFSQuotaPeriod") or "100ms"))

    @property
    def memory_policy(self) -> str:
        return str(self.values.get("memoryManagerPolicy") or "None")

    @property
    def enforced(self) -> list[str]:
        listed = self.values.get("enforceNodeAllocatable")
        return ["pods"] if listed is None else list(listed)

    def enforces(self, level: str) -> bool:
        return level in self.enforced or f"{level}-compressible" in self.enforced

    def mapping(self, name: str) -> dict[str, Any]:
        return dict(self.values.get(name) or {})

    def memory_in(self, reservation: str) -> int:
        return parse_bytes(self.mapping(reservation).get("memory", 0), "The kubelet's reserved memory")

    def gate(self, name: str, default: bool) -> bool:
        """A feature gate. One that is on by default is taken for beta, and any other for alpha."""
        gates = self.mapping("featureGates")
        return bool(as_boolean(gates.get(name, gates.get("AllBeta" if default else "AllAlpha", default))))

    def where(self, name: str) -> str:
        """A field as the operator would find it: its winning spelling and file."""
        origins = self.origins.get(name)
        return f"{origins[-1].flag or name} in {origins[-1].path}" if origins else name


@dataclass(frozen=True)
class CpuCheckpoint:
    path: str
    policy: str = ""
    shared: CpuSet = NO_CPUS
    assignments: Mapping[str, Mapping[str, CpuSet]] = field(default_factory=dict)  # By pod UID, then container.
    damage: str = ""  # Why the kubelet could not read it.
    checksum_matches: bool = True  # By the algorithm of the releases that we know.
    pod_cpus: Mapping[str, CpuSet] = field(default_factory=dict)  # By UID: what a pod has as a whole, from 1.36.

    @property
    def assigned(self) -> CpuSet:
        of_containers = (cpus for containers in self.assignments.values() for cpus in containers.values())
        return CpuSet.union((*of_containers, *self.pod_cpus.values()))

    def of_pod(self, uid: str) -> CpuSet:
        return CpuSet.union((*self.assignments.get(uid, {}).values(), self.pod_cpus.get(uid, NO_CPUS)))


@dataclass(frozen=True)
class MemoryCheckpoint:
    path: str
    policy: str = ""
    totals: Mapping[int, int] = field(default_factory=dict)  # Bytes, by NUMA node.
    reserved: Mapping[tuple[int, str], int] = field(default_factory=dict)  # Bytes, by NUMA node and resource.
    pods: Mapping[str, frozenset[int]] = field(default_factory=dict)  # The NUMA nodes of each one's memory, by UID.
    damage: str = ""
    pools: Mapping[tuple[int, int], int] = field(default_factory=dict)  # Bytes in huge pages, by size and NUMA node.


@dataclass(frozen=True)
class Preconditions:
    """What a starting kubelet finds, beside CPUs, memory and cgroups. What was not read is left empty."""

    swap: tuple[str, ...] = ()  # The devices and files in use.
    sysctls: Mapping[str, int] = field(default_factory=dict)
    storage: int | None = None  # The size of the file system that has its folder.
    deleted_checkpoints: tuple[str, ...] = ()  # Those that its unit removes at each restart.


@dataclass(frozen=True)
class Kubelet:
    distribution: str
    version: tuple[int, ...] | None
    pid: int | None  # None while it is not running.
    unit: str  # The service that runs it.
    configured: Settings  # What its next start will use.
    running: Settings | None  # What the live process uses, as far as the host shows.
    initialised: bool = True  # False before the host has joined a cluster: settings can only be staged.
    owner: str | None = None  # The distribution that regenerates all of its files.
    traits: Traits = STOCK
    restart_pending: tuple[str, ...] = ()  # What differs between the files and the process, in words.
    unconfirmed: tuple[str, ...] = ()  # Fields that may have changed since its start, with nothing to show either way.
    started_at: float | None = None  # By today's clock. None in a copied tree.
    unknown_keys: tuple[tuple[str, str], ...] = ()  # (file, key) that the kubelet ignores.
    cpu_checkpoint: CpuCheckpoint | None = None
    kubeconfig: str | None = None
    runtime_endpoint: str | None = None
    node_name: str | None = None
    memory_checkpoint: MemoryCheckpoint | None = None
    root_dir: str = "/var/lib/kubelet"
    program: str | None = None  # What answers `--version`.
    sources: tuple[Source, ...] = ()  # Of `configured`, weakest first.
    documents: tuple[Source, ...] = ()  # Its files as they are, before the distribution next regenerates them.
    unread_file: str | None = None  # Its --config, where only its container has that.
    unexplained: Source | None = None  # The process's flags that no file accounts for.
    paths: Paths = Paths()
    prepared: bool = False  # Its unit runs something first, which may create the cgroups that it names.
    preconditions: Preconditions = Preconditions()
    proven: bool = False  # It has run for a while, and none of its files has changed since it started.
    ignored_lines: tuple[str, ...] = ()  # Why systemd drops a line that was meant for the kubelet, in words.
    drop_ins_enabled: bool = True  # False where its unit is seen to lack DROP_IN_SWITCH.
    faults: tuple[tuple[str, str], ...] = ()  # (path, what is wrong with it) that would stop its next start.

    @property
    def settings(self) -> Settings:
        """What is in force, or else what will be."""
        return self.running or self.configured

    @property
    def eviction_depends_on_version(self) -> bool:
        """On flags alone, old kubelets have default thresholds and new ones have none."""
        return "evictionHard" not in self.configured.values and all(source.has_flags for source in self.sources)
