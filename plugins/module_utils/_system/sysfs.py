# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""CPU topology and memory, from /sys and /proc."""

from __future__ import annotations

import re

from .._core.cpuset import MAX_CPUS, NO_CPUS, CpuSet
from .._core.errors import Refusal
from .._core.quantity import KI
from .._core.topology import Core, Memory, Topology
from .machine import Machine

_CPUS = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"


def read_topology(machine: Machine) -> Topology:
    listed = CpuSet(_numbered(machine, _CPUS, "cpu"))
    online = _cpus(machine, f"{_CPUS}/online") or CpuSet(cpu for cpu in listed if _is_online(machine, cpu))
    if not online:
        raise Refusal(
            f"{machine.root}{_CPUS} lists no online CPU. Point root at a folder that mirrors a host's /, "
            "a capture, or an unpacked sosreport."
        )
    nodes = {
        node: _cpus(machine, f"{_NODES}/node{node}/cpulist", f"{_NODES}/node{node}/cpumap") & online
        for node in _numbered(machine, _NODES, "node")
    }
    if not any(nodes.values()):
        nodes = {0: online}  # A kernel without NUMA has no such folder.
    node_of = {cpu: node for node, cpus in nodes.items() for cpu in cpus}
    cache_of = _caches(machine, online)
    cores = [Core(cpus, node_of.get(min(cpus)), cache_of.get(min(cpus))) for cpus in _cores(machine, online)]
    return Topology(
        online=online,
        present=online | (_cpus(machine, f"{_CPUS}/present") or listed),
        cores=tuple(sorted(cores, key=lambda core: (core.node is None, core.node or 0))),
        nodes=nodes,
        boot_isolated=_cpus(machine, f"{_CPUS}/isolated") & online,
        tickless=_tickless(machine) & online,
    )


def read_memory(machine: Machine) -> Memory | None:
    meminfo = machine.read("/proc/meminfo") or ""
    node_totals, node_hugepages = {}, {}
    pools: dict[tuple[int, int], int] = {}
    for node in _numbered(machine, _NODES, "node"):
        if total := _figure(machine.read(f"{_NODES}/node{node}/meminfo") or "", "MemTotal") * KI:
            node_totals[node] = total
        by_size = _hugepages(machine, f"{_NODES}/node{node}/hugepages")
        node_hugepages[node] = sum(by_size.values())
        pools.update({(size, node): amount for size, amount in by_size.items()})
    total = _figure(meminfo, "MemTotal") * KI or sum(node_totals.values())
    hugepages = (
        sum(_hugepages(machine, "/sys/kernel/mm/hugepages").values())
        or sum(node_hugepages.values())
        or _figure(meminfo, "Hugetlb") * KI
        or _figure(meminfo, "HugePages_Total") * _figure(meminfo, "Hugepagesize") * KI
    )
    return Memory(total, hugepages, node_totals, node_hugepages, pools) if total else None


def read_online(machine: Machine) -> CpuSet:
    """For callers that need no more than this, at one read."""
    return _cpus(machine, f"{_CPUS}/online") or read_topology(machine).online


def read_possible(machine: Machine) -> CpuSet:
    """Offline CPUs too, and those that could be plugged in."""
    return _cpus(machine, f"{_CPUS}/possible") or read_topology(machine).present


def _cores(machine: Machine, online: CpuSet) -> list[CpuSet]:
    cores, left = [], online
    for cpu in online:
        if cpu in left:
            folder = f"{_CPUS}/cpu{cpu}/topology"
            siblings = _cpus(machine, f"{folder}/thread_siblings_list", f"{folder}/thread_siblings") or _cpus(
                machine, f"{folder}/core_cpus_list", f"{folder}/core_cpus"
            )
            cores.append(siblings & left | CpuSet([cpu]))
            left -= cores[-1]
    return cores


def _caches(machine: Machine, online: CpuSet) -> dict[int, int]:
    """Each CPU's L3 cache, at one read for each cache."""
    found: dict[int, int] = {}
    for cpu in online:
        if cpu not in found:
            folder = f"{_CPUS}/cpu{cpu}/cache/index3"
            sharing = _cpus(machine, f"{folder}/shared_cpu_list", f"{folder}/shared_cpu_map")
            if not sharing:
                return {}
            found.update(dict.fromkeys(sharing, cpu))
    return found


def _tickless(machine: Machine) -> CpuSet:
    path = f"{_CPUS}/nohz_full"
    # That is how the kernel prints a mask that it never allocated.
    return CpuSet.parse((machine.value(path) or "").replace("(null)", ""), path)


def _is_online(machine: Machine, cpu: int) -> bool:
    # A CPU that cannot be unplugged has no `online` file.
    return machine.value(f"{_CPUS}/cpu{cpu}/online") != "0"


def _cpus(machine: Machine, list_path: str, mask_path: str | None = None) -> CpuSet:
    listed = machine.value(list_path)
    if listed is not None:
        return CpuSet.parse(listed, list_path)
    mask = machine.value(mask_path) if mask_path else None
    return CpuSet.parse_mask(mask, str(mask_path)) if mask else NO_CPUS


def _numbered(machine: Machine, folder: str, prefix: str) -> list[int]:
    matches = (re.fullmatch(prefix + "([0-9]{1,5})", name) for name in machine.entries(folder))
    return sorted(int(match[1]) for match in matches if match and int(match[1]) < MAX_CPUS)


def _figure(meminfo: str, key: str) -> int:
    match = re.search(rf"\b{key}:\s+([0-9]{{1,20}})", meminfo)
    return int(match[1]) if match else 0


def _hugepages(machine: Machine, folder: str) -> dict[int, int]:
    """Bytes, by page size."""
    amounts = {}
    for name in machine.entries(folder):
        size = re.fullmatch("hugepages-([0-9]{1,20})kB", name)
        pages = machine.number(f"{folder}/{name}/nr_hugepages")
        if size and pages is not None:
            amounts[int(size[1]) * KI] = int(size[1]) * KI * pages
    return amounts


def available_memory(machine: Machine) -> int | None:
    match = re.search(r"^MemAvailable:\s+([0-9]{1,20})", machine.read("/proc/meminfo") or "", re.MULTILINE)
    return int(match[1]) * KI if match else None
