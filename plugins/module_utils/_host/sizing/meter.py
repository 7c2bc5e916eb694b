# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Two readings of the platform's accounts, and what each used in between. The reader's own use is left out."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic, process_time

from ..._core.demand import POD, Share, Usage, unhindered
from ..._core.quantity import MI
from ..._system.machine import Machine
from .accounts import Account, list_accounts
from .counters import Counters, Times
from .roster import Roster

_SHORT_LIVED = 0.05  # Of a CPU. Less than this is the skew between a cgroup's counter and its threads'.
_SLICE_CPU, _SLICE_MEMORY = 0.01, 16 * MI  # A slice's own part is shown from here on.

_NO_PRESSURE = "short-lived-waiting: {} has no CPU pressure, so waiting counts only for threads that outlive the sample"
_NO_ACCOUNTING = (
    "short-lived-use: some units have no CPU accounting, so their processes that end during the sample are missed. "
    "DefaultCPUAccounting=yes in systemd's system.conf turns it on"
)
_NO_THREADS = "thread-waiting: the kernel has no scheduler statistics for threads"


@dataclass
class _Reading:
    account: Account
    moment: float
    cpu: float | None  # The whole cgroup's.
    own_cpu: float = 0  # How much of that is the reader's.
    pressure: float | None = None
    threads: Mapping[int, Times] | None = None
    threads_moment: float = 0


@dataclass(frozen=True)
class _Span:
    """Two readings of every account."""

    before: Mapping[str, _Reading]
    after: Mapping[str, _Reading]
    seconds: float
    earlier_threads: Mapping[int, Times] = field(default_factory=dict)

    def whole(self, path: str) -> float | None:
        """The CPUs that a cgroup used. A unit that has started or restarted meanwhile counts from zero."""
        old, new = self.before.get(path), self.after.get(path)
        if new is None or new.cpu is None:
            return None
        if old is None or old.cpu is None or old.cpu > new.cpu:
            # A pod that is new to the roster need not be new.
            return 0 if old is None and new.account.kind == POD else new.cpu / self.seconds
        return (new.cpu - old.cpu) / (new.moment - old.moment)


def measure(machine: Machine, roster: Roster, seconds: float) -> Usage:
    if not seconds:
        return measure_memory(machine, roster)
    meter = Meter(machine, roster)
    time.sleep(seconds)
    return meter.stop()


def measure_memory(machine: Machine, roster: Roster) -> Usage:
    """It takes no time, and works on a copy of a host."""
    counters = Counters(machine)
    accounts = list_accounts(counters, roster)
    memory = _memory(counters, accounts, _on(machine, roster))
    return Usage(0, _ranked((each, Share(each.owner, each.kind, memory=memory[each.path])) for each in accounts))


class Meter:
    """Waiting costs a file for each thread, so a reader that runs for ever asks for it only while CPUs are busy."""

    def __init__(self, machine: Machine, roster: Roster, waiting: bool = True) -> None:
        self.roster, self._counters = _on(machine, roster), Counters(machine)
        self._last, self._moment = self._read(waiting), monotonic()

    def stop(self, waiting: bool = True) -> Usage:
        """Since the last reading. This one then starts the next sample."""
        seconds, before = monotonic() - self._moment, self._last
        self._last, self._moment = self._read(waiting), monotonic()
        threads = {tid: times for each in before.values() for tid, times in (each.threads or {}).items()}
        span = _Span(before, self._last, seconds, threads)
        accounts = [each.account for each in self._last.values()]
        memory = _memory(self._counters, accounts, self.roster)
        shares: dict[str, Share] = {}
        for each in accounts:
            share = _use(span, each) if each.parts is None else _remainder(span, each, shares)
            shares[each.path] = replace(share, memory=memory[each.path])
        ranked = _ranked((each, shares[each.path]) for each in accounts)
        return Usage(round(seconds, 1), ranked, self._unchecked() if waiting else ())

    def _read(self, waiting: bool) -> dict[str, _Reading]:
        counters, roster, readings = self._counters, self.roster, {}
        shells = counters.thread_times(counters.threads_of(roster.own_pids[1:]), ())
        # The totals come first and together, since a slice's is compared with its children's.
        for account in list_accounts(counters, roster):
            own = process_time() + sum(ran for ran, _ in shells.values()) if account.path == roster.own_home else 0
            cpu = None if account.path.startswith("//") else counters.cpu_seconds(account.path)
            readings[account.path] = _Reading(account, monotonic(), cpu, own)
        left_out = roster.foreign_threads.union(counters.threads_of(roster.own_pids))
        for path, reading in readings.items():
            pids = reading.account.pids
            if reading.account.parts is None and (waiting or pids is not None or reading.cpu is None):
                tids = counters.threads_in(path) if pids is None else counters.threads_of(pids)
                reading.threads, reading.threads_moment = counters.thread_times(tids, left_out), monotonic()
                reading.pressure = counters.pressure_seconds(path) if pids is None else None
        return readings

    def _unchecked(self) -> tuple[str, ...]:
        whole = [each for each in self._last.values() if each.account.pids is None and each.account.parts is None]
        gaps = {
            _NO_THREADS: not any(each.threads for each in whole),
            _NO_PRESSURE.format("this kernel, as it was booted," if self._counters.unified else "cgroup v1"): all(
                each.pressure is None for each in whole
            ),
            _NO_ACCOUNTING: any(each.cpu is None and each.threads for each in whole),
        }
        return tuple(text for text, is_missing in gaps.items() if is_missing)


def _on(machine: Machine, roster: Roster) -> Roster:
    """In a copy of a host, the process with the reader's PID is another one."""
    return roster if machine.live else replace(roster, own_home="", own_pids=())


def _use(span: _Span, account: Account) -> Share:
    old, new = span.before.get(account.path), span.after[account.path]
    threads = _thread_rates(span, old, new)
    ran, waiting = sum(each[0] for each in threads), sum(each[1] for each in threads)
    hidden = sum(unhindered(*each) - each[0] for each in threads)
    cpu = span.whole(account.path) if account.pids is None else None
    if cpu is None:
        return Share(account.owner, account.kind, ran, waiting, ran + hidden)
    if old:
        cpu = max(cpu - (new.own_cpu - old.own_cpu) / (new.moment - old.moment), 0)
    # Threads that have ended left no figures. Pressure tells that some waited, but not how many.
    if old and old.pressure is not None and new.pressure is not None and (rest := cpu - ran) > _SHORT_LIVED:
        pressure = min(max(new.pressure - old.pressure, 0) / (new.threads_moment - old.threads_moment), 1)
        waited = max(pressure * max(cpu, 1) - waiting, 0)
        waiting, hidden = waiting + waited, hidden + unhindered(rest, waited, math.ceil(rest + waited)) - rest
    return Share(account.owner, account.kind, cpu, waiting, cpu + hidden)


def _thread_rates(span: _Span, old: _Reading | None, new: _Reading) -> list[Times]:
    """For each thread, the part of the time that it ran and that it waited."""
    if new.threads is None or (old.threads is None if old else new.account.kind == POD):
        return []
    seconds = new.threads_moment - old.threads_moment if old else span.seconds
    rates = []
    for tid, (ran, waited) in new.threads.items():
        ran_before, waited_before = span.earlier_threads.get(tid, (0, 0))
        # A thread that was moved in from elsewhere brings its past with it.
        if ran > ran_before and (tid in span.earlier_threads or ran + waited <= 1.1 * seconds):
            rates.append((min((ran - ran_before) / seconds, 1), min(max(waited - waited_before, 0) / seconds, 1)))
    return rates


def _remainder(span: _Span, account: Account, shares: Mapping[str, Share]) -> Share:
    old, whole = span.before.get(account.path), span.whole(account.path)
    parts = {*(account.parts or ()), *((old and old.account.parts) or ())}
    # What a VM or a poll thread used cannot be told from the rest once its unit has no counter, or has gone.
    is_unclear = any(
        (reading := span.after.get(path) or span.before.get(path)) is None
        or (reading.account.pids is not None and not _lasted(span, path))
        for path in parts
    )
    if whole is None or is_unclear:
        return Share(account.owner, account.kind)
    known = ((span.whole(path), shares[path].cpu) for path in account.parts or ())
    cpu = max(whole - sum(by_threads if total is None else total for total, by_threads in known), 0)
    return Share(account.owner, account.kind, cpu, 0, cpu)


def _lasted(span: _Span, path: str) -> bool:
    old, new = span.before.get(path), span.after.get(path)
    return new is not None and new.cpu is not None and (old is None or (old.cpu or 0) <= new.cpu)


def _memory(counters: Counters, accounts: Sequence[Account], roster: Roster) -> dict[str, int]:
    wholes: dict[str, int | None] = {}
    held: dict[str, int] = {}
    for each in accounts:
        whole = None if each.path.startswith("//") else counters.memory(each.path)
        if each.parts is not None:
            # Files in /run and /dev/shm that ended units left behind.
            parts = [wholes.get(path) for path in each.parts]
            held[each.path] = 0 if whole is None or None in parts else max(whole - sum(filter(None, parts)), 0)
        elif whole is None or each.pids is not None:
            pids: Collection[int] = counters.processes_in(each.path) if each.pids is None else each.pids
            held[each.path] = counters.process_memory(pids)
        else:
            held[each.path] = whole
        wholes[each.path] = whole
    if roster.own_home in held:
        held[roster.own_home] = max(held[roster.own_home] - counters.process_memory(roster.own_pids), 0)
    return held


def _ranked(shares: Iterable[tuple[Account, Share]]) -> tuple[Share, ...]:
    kept = [
        share
        for account, share in shares
        if (
            share.cpu or share.memory
            if account.parts is None
            else share.cpu > _SLICE_CPU or share.memory > _SLICE_MEMORY
        )
    ]
    return tuple(sorted(kept, key=lambda each: (-each.cpu, -each.memory, each.owner)))
