# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pools that are in force, for a result: each one's CPUs, its pods, and where those may really run."""

from __future__ import annotations

from ...._core.cpuset import CpuSet
from ...._core.pods import Pod
from ...._host.host import Host
from .pools import Pools


def describe_pools(host: Host, pools: Pools) -> list[dict[str, object]]:
    platform = CpuSet.parse(host.applied.layout["platform"] if host.applied else "")
    isolated = CpuSet.parse(host.applied.layout["isolated"] if host.applied else "")
    vswitch = CpuSet.parse(host.applied.layout.get("vswitch", "") if host.applied else "")

    def name_of(cpus: CpuSet) -> str:
        if pools.default <= cpus:
            return "application"
        if cpus & vswitch:
            return "vswitch"
        return "platform" if cpus == platform else "isolated" if cpus <= isolated else "other"

    cpus_by_name: dict[str, list[CpuSet]] = {}
    for cpus in sorted({pools.default, *pools.patterns.values()}, key=min):
        cpus_by_name.setdefault(name_of(cpus), []).append(cpus)
    running = [(name_of(pools.cpus_of(pod)), pod) for pod in host.pods or () if pod.containers]
    return [_pool(name, parts, [pod for pool, pod in running if pool == name]) for name, parts in cpus_by_name.items()]


def _pool(name: str, parts: list[CpuSet], pods: list[Pod]) -> dict[str, object]:
    usage = CpuSet.union(each.cpus for pod in pods for each in pod.containers if not each.sandbox)
    return {"name": name, "cpus": str(CpuSet.union(parts)), "pods": [pod.title for pod in pods], "usage": str(usage)}
