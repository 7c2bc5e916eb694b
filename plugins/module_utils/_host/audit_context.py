# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that findings are drawn from."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from .._core.cpuset import CpuSet
from .._core.declaration import Declaration
from .._core.demand import Usage
from .._core.findings import Unchecked
from .._core.layout import Layout
from .._core.masks import InheritedMask, inherited_masks
from .._core.process_groups import ProcessGroups
from .._core.sample import Sample
from .._core.steps import AffectedPod
from .._core.topology import Memory
from .._core.tuning import Assignment, Tuning
from .host import KUBELET_CONFIG, Host
from .kubelet.allocatable import Allocatable
from .kubelet.state import Settings
from .sizing.roster import Roster

# The parts that a check can need, with why each is missing when the host's gaps do not say.
PARTS = {
    "cgroups": "no cgroup tree was found",
    "interrupts": "no interrupts were found",
    "kubelet": "no kubelet was found",
    "memory": "the host's memory size was not found",
    "pods": "no pod cgroups were found",
    "processes": "no processes were found",
    "sample": "no sample was taken, which needs a live host and coresplit_sample_seconds",
    "tuning": "the kernel's, TuneD's and systemd's settings were not read",
}


@dataclass(frozen=True)
class AuditContext:
    host: Host
    declaration: Declaration
    layout: Layout
    groups: ProcessGroups | None = None
    current: Allocatable | None = None
    planned: Allocatable | None = None
    will_not_fit: Sequence[AffectedPod] = ()
    tuning: Tuning | None = None
    sample: Sample | None = None
    wanted: Settings | None = None  # The kubelet's settings, as the declaration would leave them.
    planned_memory: Memory | None = None  # With the declared huge pages.
    platform_pods: frozenset[str] = frozenset()  # The UIDs of the pods that a platform pattern matches.
    assigned_cpus: Mapping[str, CpuSet] = field(default_factory=dict)  # By pod UID: its vswitch and isolated CPUs.
    roster: Roster | None = None  # Whose use counts as the platform's.
    usage: Usage | None = None  # Theirs. With no sample, it has only their memory.

    def require(self, part: str) -> object:
        if part not in PARTS:  # A concern's own facts.
            if self.host.facts.get(part) is None:
                raise Unchecked(self.host.gaps.get(part) or f"nothing about {part} was found")
            return self.host.facts[part]
        value = getattr(self.host if hasattr(self.host, part) else self, part)
        if value is None or (part == "processes" and not value):
            raise Unchecked(self.host.gaps.get(part) or PARTS[part])
        return value

    def require_whole(self, gap: str) -> None:
        if gap in self.host.gaps:
            raise Unchecked(self.host.gaps[gap])

    def require_settings(self, *fields: str) -> None:
        """Where the kubelet's file is lost, only a field that a flag sets is known."""
        if not all(map(self._knows, fields)):
            self.require_whole(KUBELET_CONFIG)

    @property
    def tuned_may_run(self) -> bool:
        processes = self.host.processes
        return not processes or any(each.name == "tuned" and not each.is_users for each in processes)

    def tuned_settings(self, keys: Collection[str]) -> list[Assignment]:
        """What a running TuneD's profile sets, of these keys."""
        rivals = cast("Tuning", self.require("tuning")).tuned_rivals
        return [each for each in rivals if each.key in keys] if self.tuned_may_run else []

    @property
    def is_static(self) -> bool:
        self.require_settings("cpuManagerPolicy")
        return self.may_be_static

    @property
    def may_be_static(self) -> bool:
        """By the policy in force, which need not be the declared one yet."""
        kubelet = self.host.kubelet
        policy = kubelet.settings.cpu_policy if kubelet else self.declaration.cpu_manager_policy
        return policy == "static" or not self._knows("cpuManagerPolicy")

    @property
    def in_transition(self) -> bool:
        """The distribution has spread its tasks on purpose, for a boot or a failover."""
        distribution = self.host.distribution
        return distribution is not None and distribution.floating and not distribution.stale_marker

    @cached_property
    def inherited_masks(self) -> list[InheritedMask]:
        host = self.host
        return inherited_masks(host.processes, host.pods, host.cgroups, host.topology.boot_isolated)

    @cached_property
    def trapping_masks(self) -> list[InheritedMask]:
        """The inherited ones, and those of containers that are wholly masked to the platform CPUs."""
        host, trap = self.host, self.layout.trap
        return inherited_masks(
            host.processes,
            host.pods,
            host.cgroups,
            host.topology.boot_isolated,
            trap=trap,
            platform_pods=self.platform_pods,
        )

    def _knows(self, name: str) -> bool:
        kubelet = self.host.kubelet
        return KUBELET_CONFIG not in self.host.gaps or (kubelet is not None and name in kubelet.settings.values)
