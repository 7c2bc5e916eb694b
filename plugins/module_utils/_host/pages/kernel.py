# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's pools of huge pages, and the limits that the kubelet has put on them."""

from __future__ import annotations

import re

from ..._core.cgroups import NO_MEMORY_LIMIT
from ..._core.quantity import KI
from ..._system import cgroups
from ..._system.machine import Machine
from .counts import Place, Pool, Pools, short_size

_NODES = "/sys/devices/system/node"
_HOST = "/sys/kernel/mm/hugepages"


def read_pools(machine: Machine) -> Pools:
    nodes = [int(name[4:]) for name in machine.entries(_NODES) if re.fullmatch("node[0-9]{1,5}", name)]
    pools = {}
    for node in sorted(nodes) or [0]:
        for name in machine.entries(_folder(machine, node)):
            if match := re.fullmatch("hugepages-([1-9][0-9]{0,11})kB", name):
                folder = f"{_folder(machine, node)}/{name}"
                pages, free, surplus = (machine.number(f"{folder}/{n}_hugepages") for n in ("nr", "free", "surplus"))
                in_use = 0 if free is None else (pages or 0) - free
                pools[int(match[1]) * KI, node] = Pool((pages or 0) - (surplus or 0), in_use, surplus or 0)
    return pools


def path(machine: Machine, place: Place) -> str:
    size, node = place
    return f"{_folder(machine, node)}/hugepages-{size // KI}kB/nr_hugepages"


def place_of(pool_path: str) -> Place:
    """The reverse of `path`."""
    size, node = re.search("hugepages-([0-9]+)kB", pool_path), re.search("/node([0-9]+)/", pool_path)
    return int(size[1]) * KI if size else 0, int(node[1]) if node else 0


def promised(machine: Machine, size: int) -> int:
    """Pages that processes have mapped and not yet touched. They belong to no node."""
    return machine.number(f"{_HOST}/hugepages-{size // KI}kB/resv_hugepages") or 0


def limit(machine: Machine, cgroup: str, size: int) -> int | None:
    """In pages. None where there is none."""
    prefix = f"{cgroups.mount(machine, 'hugetlb')}{cgroup}/hugetlb.{short_size(size)}B"
    figures = (machine.number(f"{prefix}.{name}") for name in ("max", "limit_in_bytes"))
    return next((figure // size for figure in figures if figure is not None and figure < NO_MEMORY_LIMIT), None)


def _folder(machine: Machine, node: int) -> str:
    """A kernel without NUMA has only the host's pools."""
    return f"{_NODES}/node{node}/hugepages" if machine.is_folder(_NODES) else _HOST
