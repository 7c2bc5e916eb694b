# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Describes the pools: their pods, and what those request. The scheduler takes platform pods' requests from
Allocatable, though they run on other CPUs.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.cpuset import CpuSet
from ...._core.pods import Pod
from ...._core.wording import counted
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
    running = [(name_of(pools.cpus_of(pod)), pod) for pod in host.running_pods]
    return [_pool(name, parts, [pod for pool, pod in running if pool == name]) for name, parts in cpus_by_name.items()]


def _pool(name: str, parts: list[CpuSet], pods: list[Pod]) -> dict[str, object]:
    usage = CpuSet.union(each.cpus for pod in pods for each in pod.workloads)
    return {"name": name, "cpus": str(CpuSet.union(parts)), "pods": [pod.title for pod in pods], "usage": str(usage)}


@dataclass(frozen=True)
class PlatformRequests:
    millicores: dict[str, int]  # By pod, largest first.
    cpus: CpuSet
    estimated: bool  # Read from cgroups, which give an upper bound.

    @property
    def total(self) -> int:
        return sum(self.millicores.values())

    @property
    def exceed_platform(self) -> bool:
        return self.total > 1000 * len(self.cpus)

    def __str__(self) -> str:
        amount = f"{'up to ' if self.estimated else ''}{self.total}m"
        relation = "more than" if self.exceed_platform else "within"
        return (
            f"Platform pods request {amount}, {relation} the platform's {counted(len(self.cpus), 'CPU')}, "
            "and take that much of Allocatable."
        )


def platform_requests(host: Host, pools: Pools, platform: CpuSet) -> PlatformRequests:
    titles = {pod.uid: pod.title for pod in host.pods or () if pools.cpus_of(pod) == platform}
    specs = [spec for spec in host.pod_specs if spec.uid in titles]
    asked = sorted(((spec.millicores, titles[spec.uid]) for spec in specs if spec.millicores), reverse=True)
    return PlatformRequests({title: amount for amount, title in asked}, platform, any(spec.estimated for spec in specs))
