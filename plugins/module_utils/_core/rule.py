# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The rule: from a declaration to the function of each CPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

from .caches import closest
from .cpuset import NO_CPUS, CpuSet
from .declaration import DECLARED, DEFAULT, Applied, Declaration
from .errors import Refusal
from .layout import FUNCTIONS, Layout
from .quantity import MI, format_bytes
from .topology import Core, Memory, Topology

_DEFAULT_PLATFORM_CPUS = 2


def apply_rule(
    declaration: Declaration, topology: Topology, memory: Memory | None, applied: Applied | None, prefix: str = ""
) -> Layout:
    """`prefix` is how the user spells an option: `coresplit_` in a playbook's variables."""
    names = {function: _describe(declaration, function, prefix) for function in FUNCTIONS}
    given = {function: cpus for function, cpus in declaration.requests.items() if isinstance(cpus, CpuSet)}
    _refuse(
        *_list_faults(given, names, topology, declaration.allow_split_cores, prefix),
        *_memory_faults(declaration, memory, topology, prefix),
    )
    recorded = {function: CpuSet.parse(cpus) for function, cpus in (applied.layout if applied else {}).items()}
    placed = {**given, **_place_counts(declaration, names, topology, recorded, CpuSet.union(given.values()))}
    platform, application = placed["platform"], topology.online - CpuSet.union(placed.values())
    if not platform:
        _refuse(f"{names['platform']} gives the platform no CPU, and host daemons need one. Give it at least one core.")
    if not application and (len(topology.online) > 1 or declaration.sources.get("platform") != DEFAULT):
        takers = " and ".join(names[function] for function in FUNCTIONS if placed[function])
        _refuse(f"{takers} would leave no application CPU of the {len(topology.online)} online. Reserve fewer.")
    if declaration.cpu_manager_policy == "static":
        pods = topology.online
    else:
        pods = platform if declaration.openstack else platform | application
    return Layout(platform, placed["vswitch"], placed["isolated"], application, pods)


def _refuse(*faults: str) -> None:
    if faults:
        raise Refusal("\n".join(faults))


def _describe(declaration: Declaration, function: str, prefix: str) -> str:
    request, source = declaration.requests[function], declaration.sources.get(function, DECLARED)
    if request is None:
        return f"The default {prefix}{function}_cores"
    setting = f'{function}_cpus "{request}"' if isinstance(request, CpuSet) else f"{function}_cores {request}"
    return prefix + setting + ("" if source == DECLARED else f" ({source})")


def _list_faults(
    given: Mapping[str, CpuSet], names: Mapping[str, str], topology: Topology, allow_split: bool, prefix: str
) -> Iterator[str]:
    for function, cpus in given.items():
        if missing := cpus - topology.online:
            kinds = {"offline": missing & topology.present, "absent": missing - topology.present}
            cause = " and ".join(f"CPU {which} is {kind}" for kind, which in kinds.items() if which)
            yield f'{names[function]} cannot be used: {cause}. Choose from the online CPUs, "{topology.online}".'
        elif not allow_split and (split := topology.split_cores(cpus)):
            siblings = " and ".join(f"CPU {core.cpus & cpus}'s sibling is {core.cpus - cpus}" for core in split[:4])
            amount = {1: "a core", 2: "two cores"}.get(len(split), f"{len(split)} cores")
            yield (
                f"{names[function]} splits {amount}: {siblings}. "
                f'Use "{topology.whole_cores(cpus)}", or set {prefix}allow_split_cores.'
            )
    for first, second in combinations(given, 2):
        if shared := given[first] & given[second]:
            yield (
                f"{names[first]} and {names[second]} overlap on CPU {shared}, and a CPU has one function. "
                "Take it out of one list."
            )


def _memory_faults(declaration: Declaration, memory: Memory | None, topology: Topology, prefix: str) -> Iterator[str]:
    wanted, name = declaration.platform_memory, f"{prefix}platform_memory"
    for node, amount in wanted.items() if isinstance(wanted, Mapping) else ():
        if node not in topology.nodes:
            yield f"{name} names NUMA node {node}, which this host lacks. Its nodes are {CpuSet(topology.nodes)}."
        elif memory and memory.node_totals and amount > memory.node_totals.get(node, 0):
            capacity = memory.node_totals.get(node, 0) // MI  # A node with no memory is not listed.
            yield f"{name}[{node}] {format_bytes(amount)} is above that node's capacity, {capacity}Mi. Reserve less."
    total = declaration.total_memory
    if memory and total and total >= memory.total - memory.hugepages:
        yield (
            f"{name} {format_bytes(total)} is above the host's capacity: {(memory.total - memory.hugepages) // MI}Mi"
            f"{' outside huge pages' if memory.hugepages else ''}. Reserve less."
        )


def _place_counts(
    declaration: Declaration, names: Mapping[str, str], topology: Topology, had: Mapping[str, CpuSet], taken: CpuSet
) -> dict[str, CpuSet]:
    """Every function first keeps what it had, so that growing one never moves another."""
    shares = list(_shares(declaration))
    chosen: list[list[Core]] = [[] for _share in shares]
    for keeping in (True, False):
        for (function, node, count), cores in zip(shares, chosen):
            pool = had.get(function, NO_CPUS) if keeping else topology.online
            pool -= taken | (topology.boot_isolated if function == "platform" else NO_CPUS)
            free = [core for core in topology.cores if node in (None, core.node) and core.cpus <= pool]
            for tier in _platform_tiers(free, topology) if function == "platform" else [free]:
                missing = (_DEFAULT_PLATFORM_CPUS if count is None else count) - len(cores)
                for core in tier if keeping else closest(tier, cores, missing):
                    if not _enough(cores, count):
                        cores.append(core)
                        taken |= core.cpus
    placed = {function: NO_CPUS for function in FUNCTIONS if not isinstance(declaration.requests[function], CpuSet)}
    for (function, node, count), cores in zip(shares, chosen):
        if count and len(cores) < count:
            _refuse(_shortfall(names[function], node, len(cores), topology))
        placed[function] |= CpuSet.union(core.cpus for core in cores)
    return placed


def _platform_tiers(free: list[Core], topology: Topology) -> list[list[Core]]:
    """CPU 0 first, whatever its cache, since it cannot boot isolated. Tickless cores come last."""
    ticking = [core for core in free if not core.cpus & topology.tickless]
    first = [core for core in ticking[:1] if 0 in core.cpus]
    return [first, ticking[len(first) :], [core for core in free if core.cpus & topology.tickless]]


def _shares(declaration: Declaration) -> Iterator[tuple[str, int | None, int | None]]:
    """Each count as (function, node or any, cores or the default)."""
    for function, request in declaration.requests.items():
        if isinstance(request, Mapping):
            yield from ((function, node, count) for node, count in request.items())
        elif not isinstance(request, CpuSet):
            yield function, None, request


def _enough(cores: list[Core], count: int | None) -> bool:
    return sum(len(core.cpus) for core in cores) >= _DEFAULT_PLATFORM_CPUS if count is None else len(cores) >= count


def _shortfall(name: str, node: int | None, free: int, topology: Topology) -> str:
    if node is not None and not topology.nodes.get(node):
        return (
            f"{name} cannot be met: NUMA node {node} has no CPU. Choose from nodes {CpuSet(topology.nodes_with_cpus)}."
        )
    place = "the host" if node is None else f"NUMA node {node}"
    return f"{name} cannot be met: {place} has only {free} free cores. Ask for fewer, and leave one for applications."
