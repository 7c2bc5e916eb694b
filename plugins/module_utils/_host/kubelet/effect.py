# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kernel and the checkpoints show of the settings that a running kubelet started with."""

from __future__ import annotations

import math
from typing import Any

from ..._core.cgroups import NO_MEMORY_LIMIT, is_pod_or_below, slice_cgroup
from ..._core.quantity import MI, format_bytes
from ..._system import cgroups, sysfs
from ..._system.bandwidth import read_bandwidth
from ..._system.machine import Machine
from ..._system.processes import read_processes
from .allocatable import reserved_millicores
from .state import RESERVED_CGROUPS, STRICT_RESERVATION, Kubelet, Settings

_MAX_SHARES = 262144
_TELLS_NOTHING = {"cpu.weight": (100, 1), "cpu.shares": (1024, 2)}  # The kernel's default, and its floor.


def disagreements(machine: Machine, kubelet: Kubelet, settings: Settings) -> dict[str, Any]:
    """The fields that evidently have another value than in `settings`, with that value."""
    seen: dict[str, Any] = {}
    cpus, pages = kubelet.cpu_checkpoint, kubelet.memory_checkpoint
    if pages and not pages.damage and pages.policy != settings.memory_policy:
        seen["memoryManagerPolicy"] = pages.policy
    if cpus and not cpus.damage and cpus.policy != settings.cpu_policy:
        seen["cpuManagerPolicy"] = cpus.policy
    elif cpus and settings.strict_reservation and settings.reserved_cpus and settings.reserved_cpus <= cpus.shared:
        seen["cpuManagerPolicyOptions"] = {**settings.mapping("cpuManagerPolicyOptions"), STRICT_RESERVATION: "false"}
    amounts = {}
    if (memory := other_memory(machine, settings)) is not None:
        amounts["memory"] = format_bytes(memory)
    if not kubelet.traits.own_cpu_weight and (millicores := other_millicores(machine, settings)) is not None:
        amounts["cpu"] = f"{millicores}m"
        seen["reservedSystemCPUs"] = None
    if amounts:  # Only the sum of the two reservations shows.
        seen["systemReserved"] = {**settings.mapping("systemReserved"), **amounts}
        seen["kubeReserved"] = {
            key: item for key, item in settings.mapping("kubeReserved").items() if key not in amounts
        }
    return seen


def confirmed(machine: Machine, kubelet: Kubelet, pid: int) -> set[str]:
    """The fields whose value shows on the host. It is for a kubelet with no `disagreements`."""
    settings, cpus, pages = kubelet.configured, kubelet.cpu_checkpoint, kubelet.memory_checkpoint
    cpu_policy = cpus.policy if cpus and not cpus.damage else None
    memory_policy = pages.policy if pages and not pages.damage else None
    limit = _figure(machine, settings, "memory", "memory.max", "memory.limit_in_bytes")
    is_strict = cpus is not None and cpu_policy == "static" and settings.strict_reservation
    unshared = sysfs.read_online(machine) - cpus.shared - cpus.assigned if cpus and is_strict else None
    reserved = settings.node_reservations
    shown = {
        "cpuManagerPolicy": cpu_policy,
        "cpuManagerPolicyOptions": cpu_policy == "none",  # It starts with none.
        "memoryManagerPolicy": memory_policy,
        "reservedMemory": memory_policy == "None" or (pages and pages.reserved == reserved),
        "reservedSystemCPUs": unshared == settings.reserved_cpus,
        "systemReserved": limit and limit[1] < NO_MEMORY_LIMIT,
        "cpuCFSQuota": settings.cfs_quota and has_set_quota(machine, pid),
        **dict.fromkeys(RESERVED_CGROUPS, bool(settings.reserved_cpus)),  # It does not start with both.
    }
    return {name for name, is_shown in shown.items() if is_shown}


def has_set_quota(machine: Machine, pid: int) -> bool:
    """Whether a container that is younger than this kubelet has a CFS quota. Older ones keep what they were given."""
    found = read_processes(machine, sysfs.read_online(machine), thread_names=False) or ()
    since = next((process.started for process in found if process.pid == pid), math.inf)
    in_pods = [process for process in found if is_pod_or_below(process.cgroup)]
    younger = {process.cgroup for process in in_pods} - {each.cgroup for each in in_pods if each.started <= since}
    mount, unified = cgroups.mount(machine, "cpu"), cgroups.version(machine) == "v2"
    return any(read_bandwidth(machine, mount + path, unified).quota_us for path in younger)


def other_memory(machine: Machine, settings: Settings) -> int | None:
    """The reservation that the pods' memory limit implies, unless that is unknown or the one in `settings`."""
    limit = _figure(machine, settings, "memory", "memory.max", "memory.limit_in_bytes")
    memory = sysfs.read_memory(machine) if limit and limit[1] < NO_MEMORY_LIMIT else None
    if not limit or not memory or limit[1] > memory.total:
        return None
    reserved = memory.total - limit[1]
    return None if abs(reserved - settings.reserved_memory) < MI else round(reserved / MI) * MI


def other_millicores(machine: Machine, settings: Settings) -> int | None:
    """Likewise for the pods' CPU weight."""
    found = _figure(machine, settings, "cpu", "cpu.weight", "cpu.shares")
    if not found or found[1] in _TELLS_NOTHING[found[0]]:
        return None
    name, figure = found
    capacity = 1000 * len(sysfs.read_online(machine))
    shares = min(max((capacity - reserved_millicores(settings)) * 1024 // 1000, 2), _MAX_SHARES)
    if any(abs(figure - expected) <= 1 for expected in (_weights(shares) if name == "cpu.weight" else [shares])):
        return None
    shown = (figure - 0.5) * (_MAX_SHARES - 2) / 9999 + 2 if name == "cpu.weight" else figure
    return max(capacity - round(shown * 1000 / 1024 / 50) * 50, 0)


def _weights(shares: int) -> list[int]:
    """By the linear conversion, and by the curve that newer cgroup libraries use."""
    bits = math.log2(shares)
    return [1 + (shares - 2) * 9999 // (_MAX_SHARES - 2), math.ceil(10 ** ((bits * bits + 125 * bits) / 612 - 7 / 34))]


def _figure(machine: Machine, settings: Settings, controller: str, *names: str) -> tuple[str, int] | None:
    if "pods" not in settings.enforced:
        return None
    mount = cgroups.mount(machine, controller)
    for root in _pod_roots(settings):
        for name in names:
            if (number := machine.number(f"{mount}/{root}/{name}")) is not None:
                return name, number
    return None


def _pod_roots(settings: Settings) -> list[str]:
    """Under either driver, since the runtime can overrule the configured one."""
    parts = [*filter(None, str(settings.values.get("cgroupRoot") or "").split("/")), "kubepods"]
    sliced = slice_cgroup([part.removesuffix(".slice").replace("-", "_") for part in parts]).removeprefix("/")
    return [sliced, "/".join(parts)][:: 1 if settings.values.get("cgroupDriver") == "systemd" else -1]
