# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The platform's hourly peaks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from .demand import Share, Usage

HOUR = 3600
KEPT_HOURS = 14 * 24
RECURRING = 3  # A load counts once it has come in this many hours, so that one spike sizes nothing.
_NAMED = 3


@dataclass(frozen=True)
class Hour:
    """Each figure is the highest of the hour's samples. `cpu` and `memory` include the platform pods."""

    start: int  # Epoch seconds.
    cpu: float
    daemon_cpu: float
    memory: int
    daemon_memory: int
    consumers: tuple[Share, ...] = ()  # The busiest, at the peak of `cpu`.

    @classmethod
    def of(cls, moment: float, usage: Usage) -> Hour:
        daemons, start = usage.of_daemons(), int(moment // HOUR) * HOUR
        return cls(start, usage.demand, daemons.demand, usage.memory, daemons.memory, usage.consumers[:_NAMED])

    def demand(self, with_pods: bool) -> float:
        return self.cpu if with_pods else self.daemon_cpu

    def merged(self, other: Hour) -> Hour:
        return replace(
            self if self.cpu >= other.cpu else other,
            daemon_cpu=max(self.daemon_cpu, other.daemon_cpu),
            memory=max(self.memory, other.memory),
            daemon_memory=max(self.daemon_memory, other.daemon_memory),
        )


@dataclass(frozen=True)
class History:
    hours: tuple[Hour, ...] = ()  # In the order that they were written, whatever the clock said.
    problem: str = ""  # Why some of the file, or all, could not be used.

    def with_hour(self, hour: Hour) -> History:
        """Hours leave by count and not by date, so that a clock that jumps ahead erases nothing."""
        for same in (each for each in self.hours if each.start == hour.start):
            hour = hour.merged(same)
        return History((*(each for each in self.hours if each.start != hour.start), hour)[-KEPT_HOURS:])

    def recent(self, now: float) -> History:
        """Hours that seem to lie ahead stay, since a clock that was set back is the likely cause."""
        return replace(self, hours=tuple(each for each in self.hours if now - each.start < KEPT_HOURS * HOUR))

    def recurring(self, figure: Callable[[Hour], float]) -> Hour | None:
        """The hour with the highest figure that is no exception. None until there are enough hours to tell."""
        ranked = sorted(self.hours, key=figure, reverse=True)
        return ranked[RECURRING - 1] if len(ranked) >= RECURRING else None

    def peak(self, with_pods: bool) -> Hour | None:
        return self.recurring(lambda hour: hour.demand(with_pods))
