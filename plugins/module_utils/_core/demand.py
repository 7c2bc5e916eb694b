# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the platform's daemons and pods use, and what they would use if they never had to wait for a CPU."""

from __future__ import annotations

from dataclasses import dataclass, replace

from . import inputs
from .errors import Refusal, quoted

DAEMON, POD = "daemon", "pod"
DEFAULT_SECONDS, LONGEST_SECONDS = 30, 3600
FULL = 0.9  # Of its CPUs. A platform that needs more than this is too small.
_LEAST_UNHINDERED = 0.02  # One long wait must not make an idle thread look like a spinner.


@dataclass(frozen=True)
class Share:
    """One consumer. The CPU figures are in CPUs."""

    owner: str
    kind: str
    cpu: float = 0
    waiting: float = 0
    demand: float = 0
    memory: int = 0  # Bytes that the kernel cannot reclaim.

    def __str__(self) -> str:
        return f"{self.owner} needs {self.demand:.2f} CPUs"


@dataclass(frozen=True)
class Usage:
    seconds: float  # Zero where only memory was read.
    consumers: tuple[Share, ...] = ()  # Busiest first.
    unchecked: tuple[str, ...] = ()

    @property
    def cpu(self) -> float:
        return sum(each.cpu for each in self.consumers)

    @property
    def waiting(self) -> float:
        return sum(each.waiting for each in self.consumers)

    @property
    def demand(self) -> float:
        return sum(each.demand for each in self.consumers)

    @property
    def memory(self) -> int:
        return sum(each.memory for each in self.consumers)

    def of_daemons(self) -> Usage:
        return replace(self, consumers=tuple(each for each in self.consumers if each.kind == DAEMON))


def fits(demand: float, cpu_count: int) -> bool:
    return demand <= FULL * cpu_count


def unhindered(ran: float, waited: float, threads: int = 1) -> float:
    """The CPUs that threads would use if they ran and slept as they did, but never waited.

    Adding the two would overstate a light thread, which waits behind busy ones and still gets all its work done.
    """
    return ran / max(1 - waited / threads, ran / threads, _LEAST_UNHINDERED) if ran < threads else ran


def read_seconds(value: object, name: str) -> int:
    try:
        seconds = inputs.count(value, name)
    except Refusal:
        seconds = 0
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise Refusal(
            f"{name} {quoted(value)} is not a time that can be measured. Give whole seconds from 1 to "
            f"{LONGEST_SECONDS} with no unit, like {DEFAULT_SECONDS}. The watcher's history covers longer times."
        )
    return seconds
