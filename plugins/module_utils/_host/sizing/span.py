# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From two readings of an account to the CPUs that it used, waited for and needed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..._core.cgroups import is_within
from ..._core.demand import POD, Share, unhindered
from .accounts import Account
from .counters import Counters, Times

_SHORT_LIVED = 0.05  # Of a CPU. Less than this is the skew between a cgroup's counter and its threads'.
_WORTH_A_LOOK = 0.01  # Of a CPU. With less demand hidden, quotas are not read.


@dataclass
class Reading:
    account: Account
    moment: float
    cpu: float | None  # Seconds, of the whole cgroup.
    own_cpu: float = 0  # How many of those are the reader's.
    pressure: float | None = None
    threads: Mapping[int, Times] | None = None
    threads_moment: float = 0


class Span:
    """Readings are by the account's path."""

    def __init__(
        self, counters: Counters, before: Mapping[str, Reading], after: Mapping[str, Reading], seconds: float
    ) -> None:
        self._counters, self._before, self._after, self._seconds = counters, before, after, seconds
        self._earlier = {tid: times for each in before.values() for tid, times in (each.threads or {}).items()}

    def shares(self) -> dict[str, Share]:
        shares: dict[str, Share] = {}
        for path, reading in self._after.items():
            account = reading.account
            shares[path] = self._use(account) if account.parts is None else self._remainder(account, shares)
        return shares

    def _use(self, account: Account) -> Share:
        old, new = self._before.get(account.path), self._after[account.path]
        threads = self._thread_rates(old, new)
        ran, waiting = sum(each[0] for each in threads.values()), sum(each[1] for each in threads.values())
        hidden = sum(unhindered(*each) - each[0] for each in threads.values())
        cpu = self._whole(account.path) if account.pids is None else None
        if cpu is None:
            cpu = ran
        elif old:
            cpu = max(cpu - (new.own_cpu - old.own_cpu) / (new.moment - old.moment), 0)
        # Threads that have ended left no figures. Pressure tells that some waited, but not how many.
        if old and old.pressure is not None and new.pressure is not None and (rest := cpu - ran) > _SHORT_LIVED:
            pressure = min(max(new.pressure - old.pressure, 0) / (new.threads_moment - old.threads_moment), 1)
            waited = max(pressure * max(cpu, 1) - waiting, 0)
            waiting, hidden = waiting + waited, hidden + unhindered(rest, waited, math.ceil(rest + waited)) - rest
        if hidden > _WORTH_A_LOOK and account.is_cgroup:
            allowed = self._within_quotas(account.path, threads, cpu, hidden)
            waiting, hidden = waiting * allowed / hidden, allowed
        return Share(account.owner, account.kind, cpu, waiting, cpu + hidden)

    def _within_quotas(self, path: str, threads: Mapping[int, Times], cpu: float, hidden: float) -> float:
        """The kernel counts being throttled as waiting, but more CPUs would not end that."""
        for inner, quota in self._counters.quotas_below(path).items():
            rates = [threads[tid] for tid in self._counters.threads_in(inner) if tid in threads]
            hidden -= max(sum(unhindered(*each) for each in rates) - max(quota, sum(ran for ran, _ in rates)), 0)
        return max(min(hidden, self._counters.quota_over(path) - cpu), 0)

    def _whole(self, path: str) -> float | None:
        """The CPUs that a cgroup used. A unit that has started or restarted meanwhile counts from zero."""
        old, new = self._before.get(path), self._after[path]
        if new.cpu is None:
            return None
        if old is None and new.account.kind == POD:  # It is new to the roster, but may have run for weeks.
            return 0
        if old is None or old.cpu is None or old.cpu > new.cpu:
            return new.cpu / self._seconds
        return (new.cpu - old.cpu) / (new.moment - old.moment)

    def _thread_rates(self, old: Reading | None, new: Reading) -> dict[int, Times]:
        """For each thread, the part of the time that it ran and that it waited."""
        if new.threads is None or (old.threads is None if old else new.account.kind == POD):
            return {}
        seconds = new.threads_moment - old.threads_moment if old else self._seconds
        rates = {}
        for tid, (ran, waited) in new.threads.items():
            ran_before, waited_before = self._earlier.get(tid, (0, 0))
            # A thread that was moved in from elsewhere brings its past with it.
            if ran > ran_before and (tid in self._earlier or ran + waited <= 1.1 * seconds):
                rates[tid] = min((ran - ran_before) / seconds, 1), min(max(waited - waited_before, 0) / seconds, 1)
        return rates

    def _remainder(self, account: Account, shares: Mapping[str, Share]) -> Share:
        old, cpu = self._before.get(account.path), self._whole(account.path)
        if cpu is None or not all(map(self._is_clear, {*(account.parts or ()), *((old and old.account.parts) or ())})):
            return Share(account.owner, account.kind)
        for part in account.parts or ():
            whole = self._whole(part)
            cpu -= sum(each.cpu for path, each in shares.items() if is_within(path, part)) if whole is None else whole
        return Share(account.owner, account.kind, max(cpu, 0), 0, max(cpu, 0))

    def _is_clear(self, path: str) -> bool:
        """What a VM or a poll thread used cannot be taken off its slice if its unit has no counter, or has ended."""
        old, new = self._before.get(path), self._after.get(path)
        if (reading := new or old) is None:
            return False
        if reading.account.pids is None:
            return True
        return new is not None and new.cpu is not None and (old is None or (old.cpu or 0) <= new.cpu)
