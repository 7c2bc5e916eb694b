# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which running pods the CPU, topology and memory managers may turn away: a starting kubelet admits each again."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.pods import GUARANTEED, Pod, PodSpec
from ...._core.quantity import format_bytes
from ...._core.steps import MAY_FAIL, WILL_NOT_FIT, AffectedPod
from ...._core.wording import counted
from ...._host.host import Host
from ...._host.kubelet.allocatable import reserved_cpus
from ...._host.kubelet.fit import admission_order
from ...._host.kubelet.state import FULL_CORES, Kubelet, Settings

_STRICTNESS = {"restricted": 1, "single-numa-node": 2}  # The topology policies that reject pods.


@dataclass(frozen=True)
class _Claim:
    """What one pod wants of the managers. None is an amount that nothing reveals."""

    spec: PodSpec
    sizes: Sequence[int] | None  # Exclusive CPUs, for each container that has any.
    cpus: int | None  # Exclusive CPUs to be assigned anew.
    memory: int | None  # Likewise.
    nodes: frozenset[int]  # The NUMA nodes of what it keeps.


def exclusive_sizes(pod: Pod, spec: PodSpec | None, pod_level_too: bool) -> list[int] | None:
    """How many CPUs the static policy gives each container that gets any. None where that is unknown."""
    if pod.qos != GUARANTEED:
        return []
    if spec and spec.pod_level:
        return ([len(each.exclusive) for each in pod.containers if each.exclusive] or None) if pod_level_too else []
    limits: Collection[float] = spec.cpu_limits.values() if spec else ()
    if not limits:
        bandwidths = [each.bandwidth for each in pod.workloads]
        if pod.exclusive:
            return [len(each.exclusive) for each in pod.containers if each.exclusive]
        if not all(each.quota_us for each in bandwidths):
            return None
        limits = [1000 * (each.quota_us or 0) / each.period_us for each in bandwidths]
    return [int(limit // 1000) for limit in limits if limit % 1000 == 0]


def manages_pod_level(kubelet: Kubelet, settings: Settings) -> bool:
    """Whether the managers give anything to a pod whose resources are set on the pod as a whole."""
    return settings.gate("PodLevelResourceManagers", False) or bool(kubelet.version and kubelet.version < (1, 34))


def turned_away(host: Host, kubelet: Kubelet, settings: Settings, discarded: Collection[str]) -> list[AffectedPod]:
    """Those that cannot be shown to survive a start with `settings`, once the `discarded` checkpoints are gone."""
    managers = _Managers(host, kubelet, settings, discarded)
    pods = {pod.uid: pod for pod in host.pods or ()}
    specs = sorted((spec for spec in host.pod_specs if spec.uid in pods), key=admission_order)
    return [affected for spec in specs if (affected := managers.admit(pods[spec.uid], spec))]


class _Managers:
    def __init__(self, host: Host, kubelet: Kubelet, settings: Settings, discarded: Collection[str]) -> None:
        self._topology, self._settings = host.topology, settings
        self._pod_level_too = manages_pod_level(kubelet, settings)
        cpus, pages = kubelet.cpu_checkpoint, kubelet.memory_checkpoint
        self._kept_cpus = cpus.assignments if cpus and cpus.path not in discarded else None
        self._kept_memory = pages.pods if pages and pages.path not in discarded else None
        reserved = reserved_cpus(settings, host.topology)
        if FULL_CORES in settings.cpu_options:
            reserved = host.topology.whole_cores(reserved)
        self._free = host.topology.online - reserved - (cpus.assigned if cpus and self._kept_cpus else NO_CPUS)
        self._free_memory = _free_memory(host, settings)
        self._strictness = _STRICTNESS.get(settings.topology_policy, 0)
        old = kubelet.settings
        rescoped = old.values.get("topologyManagerScope") != settings.values.get("topologyManagerScope")
        self._stricter = self._strictness > (0 if rescoped else _STRICTNESS.get(old.topology_policy, 0))
        self._taken_cpus = self._taken_memory = 0  # By the pods admitted so far.

    def admit(self, pod: Pod, spec: PodSpec) -> AffectedPod | None:
        """None for a pod that is sure to get in."""
        claim = self._claim(pod, spec)
        if obstacle := self._part_of_a_core(claim):
            return AffectedPod(spec.namespace, spec.name, WILL_NOT_FIT, obstacle)
        doubt = self._whole_cores_obstacle(claim) or self._numa_obstacle(claim)
        # One that is in doubt may well get in, and take its share.
        self._taken_cpus += -(-(spec.millicores or 0) // 1000) if claim.cpus is None else claim.cpus
        self._taken_memory += claim.memory or 0
        return AffectedPod(spec.namespace, spec.name, MAY_FAIL, doubt) if doubt else None

    def _claim(self, pod: Pod, spec: PodSpec) -> _Claim:
        sizes = exclusive_sizes(pod, spec, self._pod_level_too) if self._settings.cpu_policy == "static" else []
        kept = CpuSet.union((self._kept_cpus or {}).get(pod.uid, {}).values())
        cpus = None if sizes is None else sum(sizes)
        if cpus and spec.millicores:  # An init container's CPUs are used again.
            cpus = min(cpus, spec.millicores // 1000)
        managed = pod.qos == GUARANTEED and (self._pod_level_too or not spec.pod_level)
        pinned_memory = self._settings.memory_policy == "Static" and managed
        return _Claim(
            spec,
            [] if sizes is None and self._kept_cpus is not None else sizes,  # The checkpoint would list it.
            cpus if self._kept_cpus is None else 0,
            spec.memory if pinned_memory and self._kept_memory is None else 0,
            frozenset(node for node, members in self._topology.nodes.items() if members & kept)
            | (self._kept_memory or {}).get(pod.uid, frozenset()),
        )

    def _part_of_a_core(self, claim: _Claim) -> str:
        threads = len(self._topology.online) // len(self._topology.cores)
        odd = [size for size in claim.sizes or () if size % threads]
        if not odd or FULL_CORES not in self._settings.cpu_options:
            return ""
        return f"SMTAlignmentError: it requests {counted(odd[0], 'CPU')}, and {FULL_CORES} gives {threads} at a time"

    def _whole_cores_obstacle(self, claim: _Claim) -> str:
        if FULL_CORES not in self._settings.cpu_options:
            return ""
        if claim.sizes is None:
            return f"{FULL_CORES} takes whole cores only, and its request for CPU is unknown"
        free = len(self._free) - self._taken_cpus
        # The kubelet counts the free cores before it sees that a container has its own already.
        if (needed := claim.cpus or max(claim.sizes, default=0)) > max(free, 0):
            return f"SMTAlignmentError: {FULL_CORES} wants {needed} free CPUs on whole cores, and finds {max(free, 0)}"
        return ""

    def _numa_obstacle(self, claim: _Claim) -> str:
        placed_anew = claim.memory != 0 or (self._strictness and claim.cpus != 0)
        if len(self._topology.nodes) < 2 or not (placed_anew or self._stricter):
            return ""
        manager = f"topology policy {self._settings.topology_policy}" if self._strictness else "the memory manager"
        devices = self._devices(claim)
        if devices is None or claim.memory is None or (self._strictness and claim.cpus is None):
            return f"{manager} must place its requests, which are unknown without the API server"
        if devices:
            return f"{manager} may not find its {', '.join(devices)} on the right NUMA node"
        nodes = claim.nodes if self._strictness and claim.nodes else frozenset(self._topology.nodes)
        if self._strictness and len(claim.nodes) > 1:
            return f"it has CPUs or memory on NUMA nodes {', '.join(map(str, sorted(nodes)))}, against {manager}"
        cpus = (claim.cpus or 0) if self._strictness else 0
        if placed_anew and not self._has_room(nodes, cpus, claim.memory):
            wanted = [counted(cpus, "CPU")] * bool(cpus) + [f"{format_bytes(claim.memory)} of memory"] * bool(
                claim.memory
            )
            return f"{manager} may not find {' and '.join(wanted)} on one NUMA node"
        return ""

    def _devices(self, claim: _Claim) -> list[str] | None:
        """Those that a manager places: huge pages by the memory manager, and others by the topology manager."""
        pages = self._settings.memory_policy == "Static" and claim.memory != 0
        if claim.spec.devices is None:
            return None
        return [name for name in claim.spec.devices if (pages if name.startswith("hugepages-") else self._strictness)]

    def _has_room(self, nodes: Collection[int], cpus: int, memory: int) -> bool:
        """Whether one node must have room, wherever the earlier pods went."""
        free_cpus = {node: len(self._topology.nodes.get(node, NO_CPUS) & self._free) for node in nodes}
        roomy = [node for node in nodes if free_cpus[node] >= cpus and self._free_memory.get(node, 0) >= memory]
        filled = _most_filled([free_cpus[node] for node in roomy], cpus, self._taken_cpus)
        filled += _most_filled([self._free_memory.get(node, 0) for node in roomy], memory, self._taken_memory)
        return filled < len(roomy)


def _most_filled(rooms: Sequence[int], needed: int, taken: int) -> int:
    """How many nodes can be left with less than `needed`, if others take `taken` in the worst way."""
    count = 0
    for room in sorted(rooms) if needed else ():
        taken -= room - needed + 1
        count += taken >= 0
    return count


def _free_memory(host: Host, settings: Settings) -> Mapping[int, int]:
    if host.memory is None:
        return {}
    reserved = settings.memory_by_node
    return {
        node: max(total - host.memory.node_hugepages.get(node, 0) - reserved.get(node, 0), 0)
        for node, total in host.memory.node_totals.items()
    }
