# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the CPU, topology and memory managers reject."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ...._core.errors import quoted
from ...._core.quantity import format_bytes
from ...._host.kubelet.allocatable import reserved_millicores, withheld_memory
from ...._host.kubelet.fields import as_boolean, node_limits
from ...._host.kubelet.state import FULL_CORES, STRICT_RESERVATION
from .start import Maturity, Objection, Start, since

_CPU_OPTIONS = {
    FULL_CORES: Maturity(22, 22, 33),
    STRICT_RESERVATION: Maturity(32, 33, 35),
    "distribute-cpus-across-numa": Maturity(23, 33),
    "prefer-align-cpus-by-uncorecache": Maturity(32, 34, 36),
    "align-by-socket": Maturity(25),
    "distribute-cpus-across-cores": Maturity(31),
}
_EXCLUSIVE_OPTIONS = (
    ("distribute-cpus-across-cores", FULL_CORES),
    ("distribute-cpus-across-cores", "distribute-cpus-across-numa"),
    ("distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"),
    ("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"),
)
_NODE_LIMIT = "max-allowable-numa-nodes"
_DEFAULT_NODE_LIMIT = 8
_TOPOLOGY_OPTIONS = {"prefer-closest-numa-nodes": Maturity(26, 28, 32), _NODE_LIMIT: Maturity(31, 31, 35)}
_TOPOLOGY_OPTIONS_SINCE = 26  # Before, the field is an unknown key, which the kubelet skips.


def cpu_manager(start: Start) -> Iterator[Objection]:
    name, settings = "cpuManagerPolicyOptions", start.settings
    options = settings.mapping(name)
    if options and settings.cpu_policy == "none":
        yield start.objection(name, f"has {', '.join(options)} under policy none", "Use policy static, or no option.")
    for option, value in options.items():
        if as_boolean(value) is None:
            yield start.objection(name, f"sets {option} to {quoted(value)}", 'Give "true" or "false", quoted.')
    yield from start.unavailable_options(name, _CPU_OPTIONS, "CPUManagerPolicy")
    for one, other in _EXCLUSIVE_OPTIONS:
        if {one, other} <= settings.cpu_options:
            yield start.objection(name, f"has both {one} and {other}", "Keep one.")
    if "align-by-socket" in settings.cpu_options and settings.topology_policy == "single-numa-node":
        yield start.objection(name, "has align-by-socket beside topology policy single-numa-node", "Keep one.")
    if settings.cpu_policy == "static" and not reserved_millicores(settings):
        yield start.objection("cpuManagerPolicy", "is static, but no CPU is reserved", "Reserve at least one CPU.")


def topology_manager(start: Start) -> Iterator[Objection]:
    name, settings = "topologyManagerPolicyOptions", start.settings
    if settings.topology_policy == "none":
        return
    for found in start.unavailable_options(name, _TOPOLOGY_OPTIONS, "TopologyManagerPolicy"):
        yield replace(found, releases=range(max(found.releases.start, _TOPOLOGY_OPTIONS_SINCE), found.releases.stop))
    limit, nodes = str(settings.mapping(name).get(_NODE_LIMIT, _DEFAULT_NODE_LIMIT)), len(start.topology.nodes)
    if not re.fullmatch("[0-9]{1,9}", limit) or int(limit) < _DEFAULT_NODE_LIMIT:
        fault, fix = f"sets {_NODE_LIMIT} to {quoted(limit)}", f"Give {_DEFAULT_NODE_LIMIT} or more."
        yield start.objection(name, fault, fix, since(_TOPOLOGY_OPTIONS_SINCE))
    elif nodes > int(limit):
        fault = f"is {settings.topology_policy}, which takes {limit} NUMA nodes at most, and the host has {nodes}"
        yield start.objection("topologyManagerPolicy", fault, f"Use none, or raise {_NODE_LIMIT} in {name}.")


def memory_manager(start: Start) -> Iterator[Objection]:
    name, settings = "reservedMemory", start.settings
    limits, is_static = node_limits(settings.values.get(name)), settings.memory_policy == "Static"
    seen = set()
    for node, resource, amount in limits:
        if resource != "memory" and not resource.startswith("hugepages-"):
            yield start.objection(name, f"reserves {quoted(resource)}", "Keep to memory.")
        elif resource != "memory" and is_static:
            fault = f"reserves {quoted(resource)}, which Static takes only if systemReserved does, and that cannot"
            yield start.objection(name, fault, "Remove that entry.")
        if amount <= 0:
            yield start.objection(name, f"reserves no {resource} on NUMA node {node}", "Remove that entry.")
        if (node, resource) in seen:
            yield start.objection(name, f"names {resource} on NUMA node {node} twice", "Keep one entry.")
        if is_static and node not in (start.topology.nodes or (0,)):
            yield start.objection(name, f"names NUMA node {node}, which this host lacks", "Remove that entry.")
        seen.add((node, resource))
    if is_static and start.memory:
        total = sum(amount for _, resource, amount in limits if resource == "memory")
        required = withheld_memory(settings, start.memory)
        if total != required or not total:
            fault = f"adds up to {format_bytes(total)}, but reservations and eviction make {format_bytes(required)}"
            yield start.objection(name, fault, "Make the two equal and above zero, as the Static policy requires.")
