# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How many huge pages are wanted, of each size and on each NUMA node, and whether the host can spare them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._core import inputs
from ..._core.cpuset import CpuSet
from ..._core.devices import by_node
from ..._core.errors import Refusal, quoted
from ..._core.quantity import GI, KI, MI, format_bytes
from ..._core.topology import Memory
from ..host import Host

OPTION = "hugepages"
Place = tuple[int, int]  # A page size in bytes, and a NUMA node.
Counts = Mapping[Place, int]
_UNITS = {"k": KI, "m": MI, "g": GI}


@dataclass(frozen=True)
class Pool:
    pages: int  # Without the surplus ones, which go as they are freed.
    in_use: int
    surplus: int = 0


Pools = Mapping[Place, Pool]


def read_option(value: object, name: str) -> dict[str, object]:
    """Plain JSON. A page size is a power of two, so 2M and 2MB can only mean 2Mi."""
    if not isinstance(value, Mapping):
        raise Refusal(f"{name} {quoted(value)} is not a map of page size to count. Write it like {{2Mi: 512, 1Gi: 4}}.")
    sizes: dict[str, object] = {}
    for key, item in value.items():
        size = format_bytes(page_size(key, name))
        if size in sizes:
            raise Refusal(f"{name} names the page size {size} twice. Keep one.")
        counts = inputs.per_place(item, f"{name}[{size}]", inputs.count)
        sizes[size] = {str(place): count for place, count in counts.items()} if isinstance(counts, dict) else counts
    return sizes


def page_size(text: object, name: str = "The page size") -> int:
    match = re.fullmatch("([1-9][0-9]{0,8}) ?([kmg])i?b?", str(text).strip().lower())
    if not match:
        raise Refusal(f"{name} has the key {quoted(text)}, which is not a page size. Write it like 2Mi or 1Gi.")
    return int(match[1]) * _UNITS[match[2]]


def short_size(size: int) -> str:
    """As the kernel spells it: 2M."""
    return next(f"{size // unit}{letter.upper()}" for letter, unit in reversed(_UNITS.items()) if size % unit == 0)


def settled(given: Mapping[str, Any], host: Host, pools: Pools, name: str) -> Counts:
    """A count for every node, for each size that is named."""
    counts: dict[Place, int] = {}
    for text, item in given.items():
        size, title = page_size(text, name), f"{name}[{text}]"
        nodes = [node for each, node in pools if each == size]
        if not nodes:
            offered = ", ".join(map(format_bytes, sorted({each for each, _node in pools}))) or "none"
            raise Refusal(f"{name} names the page size {text}, which this kernel lacks. Choose from: {offered}.")
        # From Linux 6.1 a node with no memory has pools too.
        nodes = [node for node in nodes if host.memory is None or host.memory.is_on(node)] or nodes
        homes = host.memory.home_nodes(host.topology) if host.memory else host.topology.nodes_with_cpus
        asked = inputs.per_place(item, title, inputs.count)
        if isinstance(asked, int):
            shares = spread(asked, [node for node in homes if node in nodes] or nodes)
        else:
            shares = by_node(asked, host.devices, host.topology, title)
        if unknown := CpuSet(node for node, count in shares.items() if count and node not in nodes):
            raise Refusal(f"{title} names NUMA node {unknown}, which has no memory here. Choose from {CpuSet(nodes)}.")
        counts.update({(size, node): shares.get(node, 0) for node in nodes})
    return counts


def as_option(counts: Counts) -> dict[str, dict[str, int]]:
    option: dict[str, dict[str, int]] = {}
    for (size, node), count in sorted(counts.items()):
        option.setdefault(format_bytes(size), {})[str(node)] = count
    return option


def declared(settings: Mapping[str, Any]) -> Counts:
    """The reverse of `as_option`, for a declaration."""
    sizes = settings.get(OPTION, {}).items()
    return {(page_size(size), int(node)): count for size, nodes in sizes for node, count in nodes.items()}


def differing(counts: Counts, pools: Pools) -> dict[Place, int]:
    return {place: count for place, count in counts.items() if place in pools and pools[place].pages != count}


def totals(counts: Counts) -> dict[int, int]:
    """Pages, by size."""
    return {size: sum(count for (each, _node), count in counts.items() if each == size) for size, _node in counts}


def memory_with(memory: Memory, counts: Counts, pools: Pools) -> Memory:
    """The host's memory once these counts are in force."""
    total, nodes, amounts = memory.hugepages, dict(memory.node_hugepages), dict(memory.pools)
    for (size, node), count in differing(counts, pools).items():
        growth = size * (count - pools[size, node].pages)
        total, nodes[node] = total + growth, nodes.get(node, 0) + growth
        amounts[size, node] = amounts.get((size, node), 0) + growth
    return replace(memory, hugepages=total, node_hugepages=nodes, pools=amounts)


def check_room(
    counts: Counts, pools: Pools, memory: Memory, reserved: int, name: str, by_node: Mapping[int, int] | None = None
) -> None:
    """`by_node` says where the `reserved` memory is, if that is known."""
    after, asked = memory_with(memory, counts, pools), f"{name} {describe(counts)}"
    for node, total in after.node_totals.items():
        if (pages := after.node_hugepages.get(node, 0)) >= total:
            raise Refusal(
                f"{asked} takes {pages // MI}Mi on NUMA node {node}, which has {total // MI}Mi. Ask for fewer pages."
            )
        if pages + (own := (by_node or {}).get(node, 0)) > total:
            raise Refusal(
                f"{asked} takes {pages // MI}Mi on NUMA node {node}, which has {total // MI}Mi, and {own // MI}Mi is "
                "reserved there. Ask for fewer pages, or reserve less on that node."
            )
    if after.hugepages + reserved >= after.total:
        raise Refusal(
            f"{asked} takes {after.hugepages // MI}Mi of {after.total // MI}Mi, and {reserved // MI}Mi is reserved "
            "already, so pods would have no memory. Ask for fewer pages."
        )


def describe(counts: Counts) -> str:
    return "; ".join(
        f"{size}: {', '.join(f'{count} on node {node}' for node, count in nodes.items())}"
        for size, nodes in as_option(counts).items()
    )


def spread(total: int, nodes: list[int]) -> dict[int, int]:
    share, rest = divmod(total, len(nodes))
    return {node: share + (index < rest) for index, node in enumerate(nodes)}
