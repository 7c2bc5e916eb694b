# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One cgroup's CFS quota."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .pods import DEFAULT_PERIOD_US, Bandwidth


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
