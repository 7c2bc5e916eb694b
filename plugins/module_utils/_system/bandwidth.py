# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cgroup's CFS quota and throttling counters, in the files of cgroup v1 and v2."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from .._core.cpuset import MAX_CPUS
from .._core.pods import DEFAULT_PERIOD_US, Bandwidth
from .machine import Machine

NESTED = "/container"  # crun keeps a container's processes, and a copy of its limits, in this child.

_UNLIMITED = Bandwidth()
_COUNTER = re.compile(r"^(\w+) ([0-9]{1,20})$", re.MULTILINE)


@dataclass(frozen=True)
class Quota:
    quota_us: int | None = None  # None is unlimited.
    period_us: int = DEFAULT_PERIOD_US

    @classmethod
    def of(cls, bandwidth: Bandwidth) -> Quota:
        return cls(bandwidth.quota_us, bandwidth.period_us)

    @classmethod
    def parse(cls, text: str | None) -> Quota:
        """As in `cpu.max`. Whatever is not a quota is unlimited, `max` and `-1` among it."""
        match = re.fullmatch(r"([1-9][0-9]{0,18})(?: ([1-9][0-9]{0,18}))?", text or "")
        return cls(int(match[1]), int(match[2] or DEFAULT_PERIOD_US)) if match else UNLIMITED

    def __str__(self) -> str:
        if self.quota_us is None:
            return "max"
        return str(self.quota_us) if self.period_us == DEFAULT_PERIOD_US else f"{self.quota_us} {self.period_us}"

    @property
    def limited(self) -> bool:
        return self.quota_us is not None

    def matches(self, other: Quota) -> bool:
        """Equal, but for systemd's rounding to a whole percent of a CPU."""
        if self.quota_us is None or other.quota_us is None:
            return self.quota_us == other.quota_us
        gap = abs(self.quota_us * other.period_us - other.quota_us * self.period_us)
        return gap * 100 < self.period_us * other.period_us

    def exceeds(self, other: Quota) -> bool:
        if self.quota_us is None or other.quota_us is None:
            return other.limited
        return self.quota_us * other.period_us > other.quota_us * self.period_us


UNLIMITED = Quota()


def read_bandwidth(machine: Machine, folder: str, unified: bool) -> Bandwidth:
    """One read where there is no quota, as in most cgroups."""
    quota = Quota.parse(machine.value(f"{folder}/cpu.max" if unified else f"{folder}/cpu.cfs_quota_us"))
    if not quota.limited:
        return _UNLIMITED
    period_us = (None if unified else machine.number(f"{folder}/cpu.cfs_period_us")) or quota.period_us
    if not Quota(MAX_CPUS * period_us, period_us).exceeds(Quota(quota.quota_us, period_us)):
        return _UNLIMITED  # No host can use that much. An older crun shows a lifted quota so.
    counters = dict(_COUNTER.findall(machine.read(f"{folder}/cpu.stat") or ""))
    return Bandwidth(
        quota.quota_us,
        period_us,
        int(counters.get("nr_periods", 0)),
        int(counters.get("nr_throttled", 0)),
        int(counters.get("throttled_usec", 0)) or int(counters.get("throttled_time", 0)) // 1000,
    )


def read_nested_bandwidth(machine: Machine, folder: str, unified: bool) -> Bandwidth:
    """Of a container and its nested cgroup, the one that throttles it."""
    both = (read_bandwidth(machine, each, unified) for each in (folder, folder + NESTED))
    return min(both, key=lambda each: ((each.quota_us or math.inf) / each.period_us, -each.throttled_periods))


def write_quota(machine: Machine, folder: str, unified: bool, quota: Quota) -> None:
    if unified:
        machine.set_value(f"{folder}/cpu.max", f"{quota.quota_us} {quota.period_us}" if quota.limited else "max")
        return
    if quota.limited and machine.number(f"{folder}/cpu.cfs_period_us") not in (None, quota.period_us):
        # The old quota over the new period could be more than the parent allows.
        machine.set_value(f"{folder}/cpu.cfs_quota_us", "-1")
        machine.set_value(f"{folder}/cpu.cfs_period_us", str(quota.period_us))
    machine.set_value(f"{folder}/cpu.cfs_quota_us", str(quota.quota_us or -1))
