# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""NICs and other PCI devices, which stand for their NUMA node wherever a node is a key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import Refusal, quoted
from .topology import Topology
from .wording import some

PCI_ADDRESS = re.compile(r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


@dataclass(frozen=True)
class Device:
    node: int | None  # None where the firmware does not say.
    irqs: frozenset[int] = frozenset()  # Its message-signalled ones.


def whole_address(text: str) -> str | None:
    """A PCI address as sysfs spells it. lspci leaves out the domain."""
    match = PCI_ADDRESS.fullmatch(text.lower())
    return match and ("" if match[1] else "0000:") + match[0]


def by_node(
    amounts: Mapping[int | str, int], devices: Mapping[str, Device], topology: Topology, name: str
) -> dict[int, int]:
    """Amounts for devices on one node add up."""
    found: dict[int, int] = {}
    for key, amount in amounts.items():
        node = key if isinstance(key, int) else _node_of(key, devices, topology, name)
        found[node] = found.get(node, 0) + amount
    return dict(sorted(found.items()))


def unknown_device(key: str, devices: Mapping[str, Device], name: str) -> str:
    interfaces = some(each for each in devices if not whole_address(each)) or "none"
    return (
        f"{name} names {quoted(key)}, which is no NIC or PCI device of this host. Its NICs are {interfaces}; "
        "one that DPDK has taken goes by its PCI address."
    )


def _node_of(key: str, devices: Mapping[str, Device], topology: Topology, name: str) -> int:
    if key not in devices:
        raise Refusal(unknown_device(key, devices, name))
    if (node := devices[key].node) is not None:
        return node
    if len(topology.nodes_with_cpus) == 1:
        return topology.nodes_with_cpus[0]
    raise Refusal(f"{name} names {quoted(key)}, but the firmware gives that device no NUMA node. Name the node itself.")
