# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pods as the kernel holds them, and as their specs ask."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .cgroups import Cgroups, ancestors
from .cpuset import NO_CPUS, CpuSet

GUARANTEED = "Guaranteed"
BURSTABLE = "Burstable"
BEST_EFFORT = "BestEffort"
QOS_CLASSES = (GUARANTEED, BURSTABLE, BEST_EFFORT)

DEFAULT_PERIOD_US = 100_000


@dataclass(frozen=True)
class Bandwidth:
    """One cgroup's CFS quota and throttling counters. Without a quota nothing throttles it, and they are not read."""

    quota_us: int | None = None  # None is unlimited.
    period_us: int = DEFAULT_PERIOD_US
    periods: int = 0
    throttled_periods: int = 0
    throttled_us: int = 0


@dataclass(frozen=True)
class Container:
    id: str
    name: str  # Empty where the logs do not name it.
    cgroup: str
    cpus: CpuSet  # Its effective cpuset; empty where that could not be read.
    bandwidth: Bandwidth = Bandwidth()
    sandbox: bool = False  # The pause container, or CRI-O's monitor: not the user's.
    exclusive: CpuSet = NO_CPUS  # What the CPU manager's checkpoint gives it alone.


@dataclass(frozen=True)
class Pod:
    uid: str
    namespace: str  # Empty where the logs do not name the pod.
    name: str  # The UID where the logs do not name the pod.
    qos: str
    cgroup: str
    cpus: CpuSet  # Its effective cpuset, with what partitions took out of it; empty where that could not be read.
    bandwidth: Bandwidth = Bandwidth()
    containers: tuple[Container, ...] = ()
    exclusive: CpuSet = NO_CPUS  # What the checkpoint gives its containers, those not running now included.
    partitioned: CpuSet = NO_CPUS  # What its containers hold as cpuset partitions.

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def workloads(self) -> list[Container]:
        """The user's own containers."""
        return [container for container in self.containers if not container.sandbox]

    @property
    def static(self) -> bool:
        """The kubelet gives a static pod a hash for a UID."""
        return "-" not in self.uid


@dataclass(frozen=True)
class PodSpec:
    """What a pod asks of the node. None is a request that nothing on the host reveals."""

    uid: str  # As in the pod's cgroup; for a static pod, not its mirror's.
    namespace: str
    name: str
    static: bool
    millicores: int | None
    memory: int | None
    cpu_limits: Mapping[str, int] = field(default_factory=dict)  # Millicores, by container.
    pod_cpu_limit: int | None = None  # Millicores, where the kubelet would set a pod-level quota.
    created: str = ""  # The kubelet re-admits the oldest first.
    critical: bool = False  # Its priority lets it evict others to be admitted.
    estimated: bool = False  # Read from cgroups: the requests are upper bounds, and the limits are unknown.
    devices: tuple[str, ...] | None = None  # Huge pages, and what device plugins give it.
    ephemeral_storage: int = 0
    pod_level: bool = False  # Its resources are set on the pod as a whole.
    mismatch: str = ""  # Why the Node's labels or taints no longer admit it.
    guaranteed: bool = False  # Of an estimate: its limit on memory is its request too.


@dataclass(frozen=True)
class PodStatus:
    """What the API server says has become of a pod."""

    phase: str
    reason: str = ""  # Set by a kubelet that turns it away or evicts it.
    deleting: bool = False
    runs_to_completion: bool = False  # As a Job's pod does.
    restarts: int = 0
    exits: Mapping[str, str] = field(default_factory=dict)  # Why each container ended, by its id.


@dataclass(frozen=True)
class Node:
    """The API server's view."""

    name: str
    labels: Mapping[str, str]
    ready: bool
    allocatable_millicores: int
    allocatable_memory: int
    pods: tuple[PodSpec, ...] | None  # None where they could not be listed.
    allocatable: Mapping[str, int] = field(default_factory=dict)  # The other resources, such as `hugepages-2Mi`.
    capacity: Mapping[str, int] = field(default_factory=dict)  # Likewise.
    statuses: Mapping[str, PodStatus] = field(default_factory=dict)  # By UID; pods that have ended too.
    heartbeat: float = 0  # When the kubelet last reported, in epoch seconds; 0 if unknown.


def with_partitions(cgroups: Cgroups, path: str, partitioned: CpuSet) -> CpuSet:
    """The kernel takes a partition's CPUs out of every other effective cpuset, even those of its own parents."""
    for each in (path, *ancestors(path)) if partitioned else ():
        partitioned &= cgroups.cpusets[each].configured or partitioned
    return cgroups.cpusets[path].effective | partitioned
