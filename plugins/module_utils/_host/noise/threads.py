# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which threads ran on dedicated CPUs, from the scheduler's counters for each thread."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._core.cpuset import CpuSet
from ..._core.processes import Process
from ..._system.machine import Machine
from ..._system.processes import read_processes
from ..host import Host
from .owners import Parties, Party

_LAST_CPU = 36  # Among the fields of `stat` that follow the name.
_MOST_NAMES = 8


@dataclass
class Activity:
    """What one party did on one CPU."""

    turns: int = 0
    run_ns: int = 0
    wait_ns: int = 0
    # Its threads may run elsewhere too, and their counters do not say where. The figures are then upper bounds.
    floats: bool = False
    is_pinned: bool = False  # One of its threads may run only on dedicated CPUs, so somebody chose those.
    names: list[str] = field(default_factory=list)  # Of its programs, or of the functions that the kernel ran for it.
    pids: set[int] = field(default_factory=set)

    def name(self, name: str) -> None:
        if name not in self.names and len(self.names) < _MOST_NAMES:
            self.names.append(name)


Activities = defaultdict[int, defaultdict[Party, Activity]]  # By CPU.


def no_activities() -> Activities:
    return defaultdict(lambda: defaultdict(Activity))


class Threads:
    """Making one takes the first reading. That is of every thread, since any may be moved to a dedicated CPU."""

    def __init__(self, machine: Machine, host: Host) -> None:
        self._machine = machine
        self._online = host.topology.online
        self._before = {
            tid: self._read(process.pid, tid)
            for process in host.processes or ()
            for tids in process.masks.values()
            for tid in tids
        }

    @property
    def are_counted(self) -> bool:
        return any(self._before.values())

    def activities(self, cpus: CpuSet, parties: Parties) -> Activities:
        found = no_activities()
        for process in read_processes(self._machine, self._online, thread_names=False) or ():
            for mask, tids in process.masks.items():
                if mask & cpus:
                    for cpu, (run_ns, wait_ns, turns) in self._that_ran(process, tids, mask):
                        activity = found[cpu][parties.of(process)]
                        activity.turns += max(turns, 1)  # A poller's one turn can outlast the measurement.
                        activity.run_ns += run_ns
                        activity.wait_ns += wait_ns
                        activity.floats |= len(mask) > 1
                        activity.is_pinned |= mask <= cpus
                        activity.name(process.name)
                        activity.pids.add(process.pid)
        return found

    def _that_ran(self, process: Process, tids: Iterable[int], mask: CpuSet) -> Iterable[tuple[int, list[int]]]:
        """Each thread's last CPU, and how far its counters rose."""
        only_cpu = min(mask) if len(mask) == 1 else None
        for tid in tids:
            now, before = self._read(process.pid, tid), self._before.get(tid)
            if now == before:
                continue
            rise = _figures(now)
            if rise and (old := _figures(before)) and rise[0] >= old[0]:  # Otherwise it is a new thread.
                rise = [max(new - then, 0) for new, then in zip(rise, old)]
            if any(rise) and (cpu := self._last_cpu(process.pid, tid) if only_cpu is None else only_cpu) is not None:
                yield cpu, rise

    def _read(self, pid: int, tid: int) -> bytes | None:
        return self._machine.read_bytes(f"/proc/{pid}/task/{tid}/schedstat")

    def _last_cpu(self, pid: int, tid: int) -> int | None:
        fields = (self._machine.read_bytes(f"/proc/{pid}/task/{tid}/stat") or b"").rpartition(b")")[2].split()
        return int(fields[_LAST_CPU]) if len(fields) > _LAST_CPU else None


def _figures(schedstat: bytes | None) -> list[int]:
    """Time on a CPU and time waiting for one, in nanoseconds, and turns."""
    words = (schedstat or b"").split()
    return [int(word) for word in words] if len(words) == 3 else []
