# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The CPU and memory managers' checkpoints, and when a starting kubelet rejects them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.errors import MALFORMED, Refusal, quoted
from ..._core.quantity import parse_bytes
from ..._core.topology import Memory, Topology
from .allocatable import reserved_cpus, reserved_millicores
from .state import CpuCheckpoint, Kubelet, MemoryCheckpoint, Settings

CPU_FILE = "cpu_manager_state"
MEMORY_FILE = "memory_manager_state"

_DAMAGE = (*MALFORMED, Refusal)
_CORRUPT = "it is corrupt"
_CHECKSUM_RELEASES = range(21, 36)  # Other releases hash another structure.


@dataclass(frozen=True)
class Invalid:
    path: str
    reason: str
    pods: tuple[str, ...] | None  # UIDs whose assignments go with it; None where that cannot be read.


def parse_cpu(text: str, path: str) -> CpuCheckpoint:
    try:
        data, wrapped = _load(text)
        assignments = {
            uid: {name: CpuSet.parse(cpus) for name, cpus in containers.items()}
            for uid, containers in (data.get("entries") or {}).items()
        }
        matches = wrapped or not data.get("checksum") or data["checksum"] == cpu_checksum(data)
        shared = CpuSet.parse(data.get("defaultCpuSet", ""))
        whole = {uid: CpuSet.parse(entry["cpuSet"]) for uid, entry in (data.get("podEntries") or {}).items()}
        policy = str(data["policyName"])
        return CpuCheckpoint(path, policy, shared, assignments, checksum_matches=matches, pod_cpus=whole)
    except _DAMAGE:
        return CpuCheckpoint(path, damage=_CORRUPT)


def parse_memory(text: str, path: str) -> MemoryCheckpoint:
    try:
        data, _ = _load(text)
        tables = {int(node): state["memoryMap"] for node, state in (data.get("machineState") or {}).items()}
        totals = {node: int(table["memory"]["total"]) for node, table in tables.items()}
        reserved = {
            (node, resource): int(figures["systemReserved"])
            for node, table in tables.items()
            for resource, figures in table.items()
            if figures["systemReserved"]
        }
        pools = {
            (parse_bytes(resource.removeprefix("hugepages-")), node): int(figures["total"])
            for node, table in tables.items()
            for resource, figures in table.items()
            if resource != "memory"
        }
        pods = {
            uid: frozenset(
                int(node) for blocks in containers.values() for each in blocks for node in each["numaAffinity"]
            )
            for uid, containers in (data.get("entries") or {}).items()
        }
        return MemoryCheckpoint(path, str(data["policyName"]), totals, reserved, pods, pools=pools)
    except _DAMAGE:
        return MemoryCheckpoint(path, damage=_CORRUPT)


def with_exclusive_only(kubelet: Kubelet, topology: Topology) -> Kubelet:
    """Set aside the assignments of reserved CPUs. Such a kubelet also reserves those that the kernel isolates."""
    checkpoint = kubelet.cpu_checkpoint
    try:
        reserved = reserved_cpus(kubelet.settings, topology) | topology.boot_isolated
    except Refusal:  # Validation names the value.
        return kubelet
    if checkpoint is None:
        return kubelet
    exclusive = {
        uid: {name: cpus for name, cpus in containers.items() if not cpus <= reserved}
        for uid, containers in checkpoint.assignments.items()
    }
    assignments = {uid: containers for uid, containers in exclusive.items() if containers}
    return replace(kubelet, cpu_checkpoint=replace(checkpoint, assignments=assignments))


def cpu_checksum(data: Mapping[str, Any]) -> int:
    """FNV-1a over Go's dump of the structure."""
    dump = (
        f"(*state.CPUManagerCheckpoint){{PolicyName:(string){data['policyName']} "
        f"DefaultCPUSet:(string){data.get('defaultCpuSet', '')} "
        f"Entries:(map[string]map[string]string){_go_map(data.get('entries') or {})} Checksum:(checksum.Checksum)0}}"
    )
    digest = 0x811C9DC5
    for byte in dump.encode():
        digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
    return digest


def invalid_checkpoints(
    settings: Settings, kubelet: Kubelet, topology: Topology, memory: Memory | None
) -> list[Invalid]:
    """Those that would stop a kubelet from starting with `settings`."""
    cpus, pages = kubelet.cpu_checkpoint, kubelet.memory_checkpoint
    judged = (
        (cpus, cpus and _cpu_fault(cpus, settings, kubelet, topology)),
        (pages, pages and _memory_fault(pages, settings, memory)),
    )
    return [
        _invalid(checkpoint, reason, kubelet)
        for checkpoint, reason in judged
        if checkpoint and reason and checkpoint.path not in kubelet.preconditions.deleted_checkpoints
    ]


def deleted_checkpoints(kubelet: Kubelet) -> list[Invalid]:
    """Those that any restart loses, valid or not."""
    return [
        _invalid(checkpoint, f"{kubelet.unit} deletes it at each start", kubelet)
        for checkpoint in (kubelet.cpu_checkpoint, kubelet.memory_checkpoint)
        if checkpoint and checkpoint.path in kubelet.preconditions.deleted_checkpoints
    ]


def _invalid(checkpoint: CpuCheckpoint | MemoryCheckpoint, reason: str, kubelet: Kubelet) -> Invalid:
    if isinstance(checkpoint, CpuCheckpoint):
        pods = tuple({**checkpoint.assignments, **checkpoint.pod_cpus})
        assigns = kubelet.settings.cpu_policy == "static"
    else:
        pods, assigns = tuple(checkpoint.pods), kubelet.settings.memory_policy == "Static"
    return Invalid(checkpoint.path, reason, None if checkpoint.damage and assigns else pods)


def _cpu_fault(checkpoint: CpuCheckpoint, settings: Settings, kubelet: Kubelet, topology: Topology) -> str:
    if checkpoint.damage:
        return checkpoint.damage
    if not checkpoint.checksum_matches and kubelet.version and kubelet.version[1] in _CHECKSUM_RELEASES:
        return "its checksum is wrong"
    if checkpoint.policy != settings.cpu_policy:
        return f"it is for policy {quoted(checkpoint.policy)}, not {quoted(settings.cpu_policy)}"
    if checkpoint.policy != "static" or not (checkpoint.shared or checkpoint.assignments):
        return ""
    if not settings.gate("PodLevelResourceManagers", False):  # Only then does the kubelet count those CPUs.
        checkpoint = replace(checkpoint, pod_cpus={})
    if _has_accepted(checkpoint, settings, kubelet, topology.online):
        return ""
    patched = kubelet.traits.unshares_reserved and not kubelet.settings.strict_reservation
    patched = patched and not kubelet.settings.reserved_cpus <= checkpoint.shared
    if taken := _picked_anew(settings, kubelet, topology) & checkpoint.assigned:
        return f"it gives CPUs {taken} to a pod, and the kubelet would pick them to reserve"
    return _pool_fault(checkpoint, settings, topology.online, settings.strict_reservation or patched)


def _picked_anew(settings: Settings, kubelet: Kubelet, topology: Topology) -> CpuSet:
    """For a reservation given as an amount. On uneven cores the pick is a guess, so a running kubelet's is left out."""
    if settings.reserved_cpus:
        return NO_CPUS
    return reserved_cpus(settings, topology) - (
        reserved_cpus(kubelet.running, topology) if kubelet.running else NO_CPUS
    )


def _has_accepted(checkpoint: CpuCheckpoint, settings: Settings, kubelet: Kubelet, online: CpuSet) -> bool:
    """A patched kubelet has its own rules for reserved CPUs. One that runs well on a checkpoint outranks ours."""
    running, reserved = kubelet.settings, settings.reserved_cpus
    unchanged = (running.reserved_cpus, running.strict_reservation) == (reserved, settings.strict_reservation)
    covered = (checkpoint.shared | checkpoint.assigned) - reserved == online - reserved
    return kubelet.proven and bool(reserved) and unchanged and covered


def _pool_fault(checkpoint: CpuCheckpoint, settings: Settings, online: CpuSet, strict: bool) -> str:
    reserved, assigned = settings.reserved_cpus, checkpoint.assigned
    known = checkpoint.shared | assigned
    if reserved & assigned:
        return f"it gives reserved CPUs {reserved & assigned} to a pod"
    if checkpoint.shared & assigned:
        return f"it has CPUs {checkpoint.shared & assigned} both shared and assigned"
    if not checkpoint.shared:
        return "it leaves no CPU shared"
    if strict and reserved & known:
        return f"it shares CPUs {reserved & known}, which are strictly reserved"
    if strict and not reserved:  # The kubelet picks them, so only their number is known.
        fits = known <= online and len(online - known) == -(-reserved_millicores(settings) // 1000)
    else:
        fits = known == (online - reserved if strict else online)
    return "" if fits else f"it covers CPUs {known}, but pods are to have {online - reserved if strict else online}"


def _memory_fault(checkpoint: MemoryCheckpoint, settings: Settings, memory: Memory | None) -> str:
    if checkpoint.damage:
        return checkpoint.damage
    if checkpoint.policy != settings.memory_policy:
        return f"it is for policy {quoted(checkpoint.policy)}, not {quoted(settings.memory_policy)}"
    if checkpoint.policy != "Static" or not checkpoint.totals:
        return ""
    if checkpoint.reserved != settings.node_reservations:
        return "it is for another reservedMemory"
    # The kubelet also lists the nodes that have no memory.
    totals = {node: total for node, total in checkpoint.totals.items() if total}
    if memory and memory.node_totals and totals != memory.node_totals:
        return "the NUMA nodes' memory has changed"
    if memory and any(checkpoint.pools.get(place, 0) != amount for place, amount in memory.pools.items()):
        return "the NUMA nodes' huge pages have changed"
    return ""


def _load(text: str) -> tuple[dict[str, Any], bool]:
    """The content, and whether it came as text under `data`, as the newest kubelets store it."""
    data = json.loads(text)
    wrapped = isinstance(data.get("data"), str)
    return json.loads(data["data"]) if wrapped else data, wrapped


def _go_map(value: object) -> str:
    if not isinstance(value, dict):
        return str(value)
    return "map[" + " ".join(f"{key}:{_go_map(value[key])}" for key in sorted(value)) + "]"
