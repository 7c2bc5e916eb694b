# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the platform's daemons and pods use between two readings. The reader's own use is left out."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic, process_time

from ..._core.demand import Share, Usage
from ..._core.quantity import KI, MI
from ..._system.machine import Machine
from .accounts import Account, list_accounts, read_memory
from .counters import Counters
from .roster import Roster
from .span import Reading, Span

# The least CPUs or memory that make a consumer. Mounts and sockets have less, and a slice's own part is less exact.
_LEAST, _LEAST_OF_SLICE = (0.0005, 64 * KI), (0.01, 16 * MI)

_NO_THREADS = "thread-waiting: the kernel has no scheduler statistics for threads"
_NO_PRESSURE = "short-lived-waiting: {}, so the waiting of threads that end during the sample is missed"
_NO_ACCOUNTING = (
    "short-lived-use: some units have no CPU accounting, so their threads that end during the sample are missed. "
    "DefaultCPUAccounting=yes in systemd's system.conf turns it on"
)


def measure(machine: Machine, roster: Roster, seconds: float) -> Usage:
    if not seconds:
        return measure_memory(machine, roster)
    meter = Meter(machine, roster)
    time.sleep(seconds)
    return meter.stop()


def measure_memory(machine: Machine, roster: Roster) -> Usage:
    """It takes no time, and works on a copy of a host."""
    counters, roster = Counters(machine), _on(machine, roster)
    accounts = list_accounts(counters, roster)
    idle = {each.path: Share(each.owner, each.kind) for each in accounts}
    return Usage(0, _consumers(counters, roster, accounts, idle))


class Meter:
    """Waiting costs a file for each thread, so a reader that runs for ever asks for it only while CPUs are busy."""

    def __init__(self, machine: Machine, roster: Roster, waiting: bool = True) -> None:
        self.roster, self._machine, self._counters = roster, machine, Counters(machine)
        self._moment, self._last = monotonic(), self._read(waiting)

    def stop(self, waiting: bool = True) -> Usage:
        """Since the last reading. This one then starts the next sample."""
        start, before = self._moment, self._last
        self._moment, self._last = monotonic(), self._read(waiting)
        seconds, accounts = self._moment - start, [each.account for each in self._last.values()]
        shares = Span(self._counters, before, self._last, seconds).shares()
        consumers = _consumers(self._counters, _on(self._machine, self.roster), accounts, shares)
        return Usage(round(seconds, 1), consumers, self._unchecked() if waiting else ())

    def _read(self, waiting: bool) -> dict[str, Reading]:
        counters, roster, readings = self._counters, _on(self._machine, self.roster), {}
        own_threads = counters.threads_of(roster.own_pids)
        shells = sum(ran for ran, _ in counters.thread_times(roster.own_pids[1:], ()).values())
        # The totals come first and together, since a slice's is compared with its children's.
        for account in list_accounts(counters, roster):
            own = process_time() + shells if account.path == roster.own_home else 0
            cpu = counters.cpu_seconds(account.path) if account.is_cgroup else None
            readings[account.path] = Reading(account, monotonic(), cpu, own)
        left_out = roster.foreign_threads.union(own_threads)
        for path, reading in readings.items():
            pids = reading.account.pids
            if reading.account.parts is None and (waiting or pids is not None or reading.cpu is None):
                tids = counters.threads_in(path) if pids is None else counters.threads_of(pids)
                reading.threads, reading.threads_moment = counters.thread_times(tids, left_out), monotonic()
                reading.pressure = counters.pressure_seconds(path) if pids is None else None
        return readings

    def _unchecked(self) -> tuple[str, ...]:
        whole = [each for each in self._last.values() if each.account.pids is None and each.account.parts is None]
        cause = "the kernel runs without psi=1" if self._counters.unified else "cgroup v1 reports no CPU pressure"
        gaps = {
            _NO_THREADS: not any(each.threads for each in whole),
            _NO_PRESSURE.format(cause): all(each.pressure is None for each in whole),
            _NO_ACCOUNTING: any(each.cpu is None and each.threads for each in whole),
        }
        return tuple(text for text, is_missing in gaps.items() if is_missing)


def _on(machine: Machine, roster: Roster) -> Roster:
    """In a copy of a host, the process with the reader's PID is another one."""
    return roster if machine.live else replace(roster, own_home="", own_pids=())


def _consumers(
    counters: Counters, roster: Roster, accounts: Sequence[Account], shares: Mapping[str, Share]
) -> tuple[Share, ...]:
    memory, kept = read_memory(counters, roster, accounts), []
    for account in accounts:
        share = replace(shares[account.path], memory=memory[account.path])
        least_cpu, least_memory = _LEAST if account.parts is None else _LEAST_OF_SLICE
        if share.cpu > least_cpu or share.memory > least_memory:
            kept.append(share)
    return tuple(sorted(kept, key=lambda each: (-round(each.cpu, 3), -each.memory, each.owner)))
