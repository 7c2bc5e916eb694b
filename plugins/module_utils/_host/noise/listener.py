# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Listens to a host's dedicated CPUs for a while, from the other ones."""

from __future__ import annotations

import contextlib
import os
import select
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..._core.cpuset import CpuSet
from ..._core.errors import Failure
from ..._core.wording import counted
from ..._system import tracefs
from ..._system.machine import Machine
from ..audit_context import AuditContext
from .causes import Causes
from .counters import Counters, Counts
from .disturbances import Noise
from .owners import Dedicated, Parties, Party, dedicated_cpus
from .threads import Activity, Threads
from .trace import Tasks, Trace

_PAUSE_SECONDS = 0.05  # Between readings of the trace. A CPU's buffer holds some 20,000 events.


@contextlib.contextmanager
def listening(machine: Machine, context: AuditContext, trace: bool = False) -> Iterator[Listener | Silence]:
    """The first reading has been taken when the block starts. A trace instance is gone when it ends."""
    topology, parties = context.host.topology, Parties(machine, context.host)
    places = dedicated_cpus(context, parties)
    if trace:
        tracefs.find_instances(machine)
    if not places:
        yield Silence(context, trace)
        return
    cpus = CpuSet(place.cpu for place in places)
    is_elsewhere = not machine.live or _keep_off(cpus, topology.online)
    with tracefs.private_instance(machine) if trace else contextlib.nullcontext() as instance:
        tasks = Tasks(machine, topology.online)
        # Enabling events interrupts every CPU, so it comes before the first reading.
        tracer = Trace(instance, tasks, parties, cpus, topology.tickless) if instance else None
        yield Listener(machine, context, parties, places, tracer, is_elsewhere)


@dataclass(frozen=True)
class Heard:
    noises: Sequence[Noise] = ()
    traced: bool = False
    unchecked: Sequence[str] = ()

    def describe(self) -> dict[str, object]:
        found = [(noise.place.cpu, each) for noise in self.noises for each in noise.disturbances()]
        found.sort(key=lambda pair: (-pair[1].cost_ns, pair[0], pair[1].owner))
        return {
            "traced": self.traced,
            "dedicated_cpus": [noise.figures() for noise in self.noises],
            "disturbances": [{"cpu": cpu, **each.describe()} for cpu, each in found],
        }


@dataclass(frozen=True)
class Silence:
    """For a host with no dedicated CPU, where nothing need be read or traced."""

    context: AuditContext
    trace: bool

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def stop(self) -> Heard:
        if not (self.trace or self.context.host.topology.boot_isolated):
            return Heard()
        return Heard(unchecked=["noise: no vswitch or isolated CPU is declared, and no pod has an exclusive one"])


class Listener:
    def __init__(
        self,
        machine: Machine,
        context: AuditContext,
        parties: Parties,
        places: Sequence[Dedicated],
        trace: Trace | None,
        is_elsewhere: bool,
    ) -> None:
        self._context, self._parties, self._places = context, parties, places
        self._trace, self._is_elsewhere = trace, is_elsewhere
        self._cpus = CpuSet(place.cpu for place in places)
        self._causes = Causes(machine, context.host)
        # The CPUs' counters are read inside the threads', so that a turn that no thread explains is a real one.
        self._threads = Threads(machine, context.host)
        if trace:
            trace.start()
        self._counters = Counters(machine, self._cpus)
        self._started = time.monotonic()

    def wait(self, seconds: float) -> None:
        if not self._trace:
            time.sleep(seconds)
            return
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if _is_abandoned():
                raise Failure("The run that asked for this trace has ended, so the trace was stopped.")
            self._trace.catch_up()
            time.sleep(max(min(now + _PAUSE_SECONDS, end) - time.monotonic(), 0))

    def stop(self) -> Heard:
        seconds, counts = time.monotonic() - self._started, self._counters.rise()
        if self._trace:
            self._trace.stop()
        tasks = self._threads.activities(self._cpus, self._parties)
        noises = [self._noise(place, seconds, counts[place.cpu], tasks[place.cpu]) for place in self._places]
        return Heard(noises, self._trace is not None, list(self._unchecked(noises)))

    def _noise(self, place: Dedicated, seconds: float, counts: Counts, seen: dict[Party, Activity]) -> Noise:
        tasks = _bounded(seen, counts.turns, seconds)
        noise = Noise(self._context, self._causes, place, seconds, counts, tasks if self._threads.are_counted else None)
        if not (trace := self._trace):
            return noise
        return replace(
            noise,
            tasks=_combine(tasks, trace.activities[place.cpu]),
            senders=trace.ipis[place.cpu] if trace.knows_senders else None,
            tick_causes=trace.tick_causes[place.cpu] if trace.knows_tick_causes else None,
        )

    def _unchecked(self, noises: Sequence[Noise]) -> Iterator[str]:
        lacking = CpuSet(each.place.cpu for each in noises if None in (each.counts.interrupts, each.counts.softirqs))
        if lacking:
            yield f"noise-interrupts: /proc/interrupts or /proc/softirqs has no counts for CPUs {lacking}"
        if not self._threads.are_counted:
            yield "noise-tasks: the kernel keeps no scheduler counters for threads, for lack of CONFIG_SCHED_INFO"
        if not self._is_elsewhere:
            yield "noise-own-process: the measurement could run only on dedicated CPUs, so it disturbed them itself"
        if self._trace:
            if self._trace.lost:
                yield f"noise-trace: the kernel dropped {self._trace.lost} events, so the traced counts are too low"
            if not self._trace.knows_senders:
                yield "noise-ipi-senders: the kernel lacks the event ipi_send_cpu, which came with Linux 6.4"
        elif unnamed := {each.place.cpu: each.unnamed_turns for each in noises if each.unnamed_turns}:
            yield (
                f"noise-short-lived-tasks: tasks that have since ended or moved had "
                f"{counted(sum(unnamed.values()), 'turn')} on CPUs {CpuSet(unnamed)}; a trace names them"
            )


def _keep_off(dedicated: CpuSet, online: CpuSet) -> bool:
    """Move this process. Returns False where its cpuset has no other CPU."""
    try:
        os.sched_setaffinity(0, (CpuSet(os.sched_getaffinity(0)) - dedicated) or online - dedicated)
    except OSError:
        return False
    return True


def _is_abandoned() -> bool:
    """Whether nobody reads this process's output any more, as when Ansible was killed and its connection closed."""
    output = select.poll()
    output.register(1, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _descriptor, events in output.poll(0))


def _bounded(read: dict[Party, Activity], turns: int | None, seconds: float) -> dict[Party, Activity]:
    """A thread that floats had no more turns here than the CPU gave, and no time that a pinned one had."""
    free_ns = max(int(seconds * 1e9) - sum(each.run_ns for each in read.values() if not each.floats), 0)
    return {
        party: replace(
            each,
            turns=each.turns if turns is None else min(each.turns, max(turns, 1)),
            run_ns=min(each.run_ns, free_ns),
        )
        if each.floats
        else each
        for party, each in read.items()
    }


def _combine(read: dict[Party, Activity], traced: dict[Party, Activity]) -> dict[Party, Activity]:
    """A trace sees every turn that ends. Counters add the waiting, and a turn that outlasts the measurement."""
    combined = dict(read)
    for party, seen in traced.items():
        own = read.get(party, Activity())
        run_ns = seen.run_ns if own.floats else max(seen.run_ns, own.run_ns)
        combined[party] = replace(own, turns=max(seen.turns, 1), run_ns=run_ns, names=seen.names, floats=False)
    return combined
