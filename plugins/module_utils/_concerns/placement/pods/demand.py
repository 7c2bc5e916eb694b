# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What platform pods request. The scheduler takes it from Allocatable, though they run on CPUs outside that."""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.cpuset import CpuSet
from ...._core.wording import counted
from ...._host.host import Host
from .pools import Pools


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
