# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The memory that pods use and the host has free, and whether pods survive with less, whatever they request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._core.pods import GUARANTEED, Pod
from .._core.quantity import GI, MI, format_bytes
from .._core.steps import MAY_FAIL, AffectedPod
from .._system.cgroups import mount
from .._system.machine import Machine
from .._system.sysfs import available_memory
from .host import Host

_LEAST_MARGIN = 256 * MI
_LARGEST_HOST_MARGIN = 2 * GI


@dataclass(frozen=True)
class MemoryUse:
    """In bytes. Use is what the kernel cannot reclaim, so the page cache is left out. None is unknown."""

    total: int = 0
    available: int | None = None  # MemAvailable.
    limit: int | None = None  # On the pods' root. With no limit there, it is `total`.
    all_pods: int | None = None
    pods: Sequence[tuple[Pod, int | None]] = ()


def short_under_limit(use: MemoryUse, limit: int, threshold: int = 0) -> list[AffectedPod]:
    """The pods at risk once their root has this limit. The kubelet evicts when less than `threshold` is left of it."""
    if use.all_pods is None or (use.limit is not None and limit > use.limit - MI):  # The kernel rounds to pages.
        return []
    margin = max(use.all_pods // 10, min(_LEAST_MARGIN, limit // 4), threshold)
    cause = f"pods use {_rounded(use.all_pods)} of memory, and their limit falls to {_rounded(limit)}"
    return _at_risk(use, use.all_pods + margin - limit, cause)


def short_of_free_memory(use: MemoryUse, taken: int) -> list[AffectedPod]:
    """The pods at risk once new huge pages have `taken` this much from the host."""
    if taken <= 0 or use.available is None:
        return []
    margin, left = min(max(use.total // 20, _LEAST_MARGIN), _LARGEST_HOST_MARGIN), use.available - taken
    cause = f"huge pages leave the host {_rounded(max(left, 0))} of available memory, under {_rounded(margin)}"
    return _at_risk(use, margin - left, cause)


def _at_risk(use: MemoryUse, shortfall: int, cause: str) -> list[AffectedPod]:
    """The kernel and the kubelet both come to Guaranteed pods last. Which of the others goes cannot be told."""
    if shortfall <= 0:
        return []
    first = [(pod, used) for pod, used in use.pods if pod.qos != GUARANTEED]
    victims = first if sum(used or 0 for _pod, used in first) >= shortfall else use.pods
    return [
        AffectedPod(pod.namespace, pod.name, MAY_FAIL, f"{cause}; it uses {_rounded(used)}" if used else cause)
        for pod, used in sorted(victims, key=lambda each: -(each[1] or 0))
    ]


def _rounded(amount: int) -> str:
    return format_bytes(-(-amount // MI) * MI)


def read_memory_use(machine: Machine, host: Host) -> MemoryUse:
    total = host.memory.total if host.memory else 0
    available = available_memory(machine)
    if host.cgroups is None:
        return MemoryUse(total, available)
    base, unified, roots = mount(machine, "memory"), host.cgroups.unified, host.cgroups.pod_roots
    read = used_on_v2 if unified else used_on_v1
    pods = [(pod, read(machine, base + pod.cgroup)) for pod in host.running_pods]
    limit_file = "memory.max" if unified else "memory.limit_in_bytes"
    limited = [path for root in roots if machine.exists(path := f"{base}{root}/{limit_file}")]
    limit = min((min(machine.number(path) or total, total) for path in limited), default=None)
    # A root also counts what ended pods left in shared memory.
    sums = (_sum([read(machine, base + root) for root in roots]), _sum([used for _pod, used in pods]))
    return MemoryUse(total, available, limit, max((each for each in sums if each is not None), default=None), pods)


def used_on_v2(machine: Machine, folder: str, left_out: Sequence[str] = ()) -> int | None:
    stat = _stat(machine, folder)
    reclaimable = sum(stat.get(name, 0) for name in ("active_file", "inactive_file", "slab_reclaimable", *left_out))
    return _unreclaimable(machine.number(f"{folder}/memory.current"), reclaimable, stat.get("anon"), stat.get("shmem"))


def used_on_v1(machine: Machine, folder: str) -> int | None:
    stat = _stat(machine, folder)
    # Version 1 does not break the kernel's memory down. Where that is large, it is caches of file names.
    reclaimable = machine.number(f"{folder}/memory.kmem.usage_in_bytes") or 0
    reclaimable += stat.get("total_active_file", 0) + stat.get("total_inactive_file", 0)
    charged = machine.number(f"{folder}/memory.usage_in_bytes")
    return _unreclaimable(charged, reclaimable, stat.get("total_rss"), stat.get("total_shmem"))


def _unreclaimable(charged: int | None, reclaimable: int, anonymous: int | None, shared: int | None) -> int | None:
    """The counters are not read at one moment, so the difference can fall under what is surely held."""
    held = _sum([anonymous, shared])
    return held if charged is None else max(charged - reclaimable, held or 0)


def _stat(machine: Machine, folder: str) -> dict[str, int]:
    pairs = re.findall(r"^(\w+) ([0-9]{1,20})$", machine.read(f"{folder}/memory.stat") or "", re.MULTILINE)
    return {name: int(figure) for name, figure in pairs}


def _sum(amounts: list[int | None]) -> int | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
