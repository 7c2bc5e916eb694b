# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How large the platform should be, from a sample and from the history."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .cpuset import NO_CPUS, CpuSet
from .demand import Usage
from .history import RECURRING, History
from .layout import Layout
from .quantity import GI, MI, format_bytes, readable_bytes
from .topology import Memory, Topology
from .wording import counted

CPU_HEADROOM = 0.3
MEMORY_HEADROOM = 0.5  # More than for CPU: the daemons' programs need page cache, which is not counted.
LEAST_MEMORY = 512 * MI
_LEAST_CPUS = 2
_MEMORY_STEP = 256 * MI
_LARGE = 4 * GI  # From here on, advice is in whole Gi.


@dataclass(frozen=True)
class Advice:
    cores: int
    memory: int
    demand: float  # The two figures that it rests on, without headroom.
    memory_used: int
    basis: str


def cores_for(demand: float, topology: Topology, taken: CpuSet = NO_CPUS) -> int:
    """With headroom. Cores are counted as the rule takes them, since a hybrid CPU's have one thread or two."""
    sizes = [len(core.cpus) for core in topology.cores if not core.cpus & (taken | topology.boot_isolated)]
    missing = max(demand * (1 + CPU_HEADROOM), min(_LEAST_CPUS, len(topology.online) - 1), 1)
    count = 0
    while missing > 0:
        missing -= sizes[min(count, len(sizes) - 1)] if sizes else 1
        count += 1
    return count


def memory_needed(usage: Usage, history: History) -> int:
    fullest = history.recurring(lambda hour: hour.memory)
    return max(usage.memory, fullest.memory if fullest else 0)


def memory_for(used: int) -> int:
    wanted = max(used * (1 + MEMORY_HEADROOM), LEAST_MEMORY)
    step = GI if wanted > _LARGE else _MEMORY_STEP
    return math.ceil(wanted / step) * step


def advise(usage: Usage, history: History, topology: Topology, layout: Layout, memory: Memory | None) -> Advice | None:
    """None where nothing tells the demand for CPU."""
    busiest = history.peak(with_pods=True)
    if not (usage.seconds or busiest):
        return None
    demand = max(usage.demand, busiest.cpu if busiest else 0)
    used = memory_needed(usage, history)
    taken = layout.vswitch | layout.isolated
    cores, amount = cores_for(demand, topology, taken), memory_for(used)
    basis = [*_sources(usage, history), _headroom(usage, history)]
    if cores > (most := _most_cores(topology, taken)):
        basis.append(f"That takes {cores} cores, but the host can spare only {most}, so reduce the load as well.")
        cores = most
    if memory and amount > (room := (memory.total - memory.hugepages) * 3 // 4 // MI * MI):
        basis.append(f"That takes {format_bytes(amount)}, but the host can spare only {format_bytes(room)}.")
        amount = room
    return Advice(cores, amount, demand, used, " ".join(basis))


def _most_cores(topology: Topology, taken: CpuSet) -> int:
    """Applications keep one core, which may be one that the kernel isolated."""
    free = [core for core in topology.cores if not core.cpus & taken]
    usable = [core for core in free if not core.cpus & topology.boot_isolated]
    return max(min(len(usable), len(free) - 1), 1)


def _sources(usage: Usage, history: History) -> list[str]:
    found = []
    if usage.seconds:
        found.append(
            f"Over {usage.seconds:g} s, daemons and platform pods used {usage.cpu:.2f} CPUs, or {usage.demand:.2f} "
            f"had they never waited, and held {readable_bytes(usage.memory)} of memory."
        )
    if (busiest := history.peak(with_pods=True)) and (fullest := history.recurring(lambda hour: hour.memory)):
        found.append(
            f"In at least {RECURRING} of the watcher's last {counted(len(history.hours), 'hour')}, the platform "
            f"reached {busiest.cpu:.2f} CPUs and {readable_bytes(fullest.memory)}."
        )
    return found


def _headroom(usage: Usage, history: History) -> str:
    has_history = len(history.hours) >= RECURRING
    return (
        f"The advice adds {CPU_HEADROOM:.0%} headroom for CPU and {MEMORY_HEADROOM:.0%} for memory"
        f"{' to the higher figures' if usage.seconds and has_history else ''}, and rounds up."
        f"{'' if has_history else ' There is no history yet, so it holds only for the load during the sample.'}"
    )
