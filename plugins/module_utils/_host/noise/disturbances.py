# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From what happened on one dedicated CPU to its figures and its disturbances."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..._core.wording import counted, some
from ..audit_context import AuditContext
from . import fixes
from .causes import Causes
from .counters import Counts
from .owners import KERNEL, KERNEL_THREAD, Dedicated, Party
from .threads import Activity

LOCAL_TIMER = "local timer"
# Counters have no durations. This usual cost of an interrupt or a switch only puts disturbances in order.
_USUAL_COST_NS = 5_000
# A tickless CPU still gets a timer interrupt now and then. The slowest tick is 100 a second.
_QUIET_TICKS_A_SECOND = 5
_BUSY_SHARE = 0.02  # A task that runs less than this cannot be what keeps the tick on.
_OF_DEVICES = ("NET_RX", "NET_TX", "BLOCK", "IRQ_POLL", "TASKLET", "HI")  # The other softirqs come with the tick.
# By the kernel's name for it: what needs the tick, whether the running task has asked for that, and the fix.
_TICK_CAUSES = {
    "POSIX_TIMER": ("a CPU-time timer", True, "Remove the profiling timer, or the limit on CPU time (ulimit -t)."),
    "PERF_EVENTS": ("a perf event", False, "Stop the perf session or the profiling agent that samples this CPU."),
    "CLOCK_UNSTABLE": ("an unstable clock", False, "See why the kernel distrusts the TSC: dmesg | grep -i tsc."),
    "RCU": ("RCU", False, "RCU waits for this CPU to leave the kernel. Avoid long system calls here."),
    "RCU_EXP": ("an expedited RCU wait", False, "Add rcupdate.rcu_normal=1 to coresplit_boot_arguments."),
}


@dataclass(frozen=True)
class Disturbance:
    kind: str
    owner: str
    count: int
    detail: str
    fix: str
    run_ns: int | None = None

    @property
    def cost_ns(self) -> int:
        return (self.run_ns or 0) + self.count * _USUAL_COST_NS

    def describe(self) -> dict[str, object]:
        names = {"kind": self.kind, "owner": self.owner}
        return {
            **names,
            "count": self.count,
            "time_ms": _milliseconds(self.run_ns),
            "detail": self.detail,
            "fix": self.fix,
        }


@dataclass(frozen=True)
class Noise:
    """Of one CPU."""

    context: AuditContext
    causes: Causes
    place: Dedicated
    seconds: float
    counts: Counts
    tasks: Mapping[Party, Activity] | None  # None where the kernel keeps no counters for threads.
    senders: Mapping[Party, Activity] | None = None  # Of IPIs. None where no trace told.
    tick_causes: Counter[tuple[str, Party]] | None = None  # Likewise.

    @cached_property
    def owner(self) -> Party | None:
        return self.place.owner({party: each.run_ns for party, each in (self.tasks or {}).items()})

    @cached_property
    def others(self) -> dict[Party, Activity]:
        return {party: each for party, each in (self.tasks or {}).items() if party != self.owner and each.turns}

    @property
    def unnamed_turns(self) -> int:
        """Those of tasks that had ended, or moved on, by the last reading."""
        return max((self.counts.turns or 0) - sum(each.turns for each in (self.tasks or {}).values()), 0)

    def figures(self) -> dict[str, object]:
        counts, tasks = self.counts, self.tasks
        interrupts = {
            "ticks": counts.ticks,
            "device_irqs": sum(counts.devices.values()),
            "ipis": sum(counts.ipis.values()),
        }
        others = {
            "other_tasks": sum(each.turns for each in self.others.values()),
            "other_tasks_ms": _milliseconds(sum(each.run_ns for each in self.others.values())),
        }
        waited = tasks.get(self.owner, Activity()).wait_ns if self.owner and tasks is not None else None
        return {
            "cpu": self.place.cpu,
            "function": self.place.function,
            "owner": self.owner.name if self.owner else None,
            "tickless": self.place.tickless,
            **(dict.fromkeys(interrupts) if counts.interrupts is None else interrupts),
            "softirqs": None if counts.softirqs is None else sum(counts.softirqs.values()),
            **(dict.fromkeys(others) if tasks is None else others),
            "owner_wait_ms": _milliseconds(waited),
        }

    def disturbances(self) -> list[Disturbance]:
        return [*self._of_tasks(), *self._of_devices(), *self._of_softirqs(), *self._of_ipis(), *self._of_tick()]

    def _of_tasks(self) -> Iterator[Disturbance]:
        for party, activity in self.others.items():
            names = [name for name in activity.names if name != party.name]
            detail = f"It ran here {_times(activity.turns)}{f' ({some(names)})' if names else ''}."
            if activity.floats:
                detail += " It may run on other CPUs too, so these figures are upper bounds."
            fix = fixes.for_task(self.context, self.place, party, activity)
            yield Disturbance(party.kind, party.name, activity.turns, detail, fix, activity.run_ns)

    def _of_devices(self) -> Iterator[Disturbance]:
        by_name: dict[str, dict[int, int]] = {}  # Some drivers give all their queues one name.
        for source, count in self.counts.devices.items():
            name = ", ".join(self.causes.irq(int(source.label)).devices) or source.description.rpartition(" ")[2]
            by_name.setdefault(name or f"IRQ {source.label}", {})[int(source.label)] = count
        for name, fired in by_name.items():
            count, irq = sum(fired.values()), self.causes.irq(max(fired, key=fired.__getitem__))
            devices = self.causes.devices_of(irq.number)
            of_device = f" of {some(devices)}" if devices else ""
            detail = f"IRQ {some(map(str, fired))}{of_device} fired here {_times(count)}."
            fix = fixes.for_irq(self.context, self.place, irq, (*irq.devices, name)[0])
            yield Disturbance("irq", name, count, detail, fix)
        for source, count in (self.counts.interrupts or {}).items():
            if source.label == "NMI":
                yield Disturbance("irq", "NMI", count, "Non-maskable interrupts, from perf or the watchdog.", fixes.NMI)

    def _of_softirqs(self) -> Iterator[Disturbance]:
        raised = {
            each.label: count for each, count in (self.counts.softirqs or {}).items() if each.label in _OF_DEVICES
        }
        cpu = self.place.cpu
        if "NET_RX" in raised and (nics := self.causes.steering_to(cpu)):
            detail = f"Receive packet steering of {some(nics)} sends packets here."
            fix = fixes.for_steering(nics[0] if len(nics) == 1 else "*", cpu)
            yield Disturbance("softirq", some(nics), raised.pop("NET_RX"), detail, fix)
        if raised:
            detail = f"Softirqs ran here: {', '.join(f'{count} {label}' for label, count in raised.items())}."
            yield Disturbance("softirq", f"ksoftirqd/{cpu}", sum(raised.values()), detail, fixes.for_softirqs())

    def _of_ipis(self) -> Iterator[Disturbance]:
        if self.senders is None and (ipis := self.counts.ipis):
            kinds = ", ".join(
                f"{count} {(source.description or source.label).lower()}" for source, count in ipis.items()
            )
            detail = f"Counters do not say who sent them: {kinds}."
            fix = f"A trace names the sender, on Linux 6.4 and later. {fixes.TRACE}"
            yield Disturbance("ipi", KERNEL.name, sum(ipis.values()), detail, fix)
        for party, sent in (self.senders or {}).items():
            if party != self.owner and sent.turns:
                purpose = f", for {some(sent.names)}" if sent.names else ""
                detail = f"It sent {counted(sent.turns, 'IPI')} here{purpose}."
                yield Disturbance("ipi", party.name, sent.turns, detail, fixes.for_ipis(party, sent))

    def _of_tick(self) -> Iterator[Disturbance]:
        if self.counts.ticks > _QUIET_TICKS_A_SECOND * max(self.seconds, 1):
            owner, cause, fix = self._tick_cause()
            detail = f"The timer fired {self.counts.ticks / self.seconds:.0f} times a second. {cause}"
            yield Disturbance("tick", owner, self.counts.ticks, detail, fix)

    def _tick_cause(self) -> tuple[str, str, str]:
        """Whom to name, the cause and the fix."""
        by_time = sorted((self.tasks or {}).items(), key=lambda each: -each[1].run_ns)
        busy = {party: each for party, each in by_time if each.run_ns >= _BUSY_SHARE * self.seconds * 1e9}
        quotas = ((party, self.causes.quota(each.pids)) for party, each in busy.items() if party.kind != KERNEL_THREAD)
        limited, quota = next(((party, cpus) for party, cpus in quotas if cpus), (None, 0))
        if not self.place.tickless:
            cause, fix = "This CPU is not tickless.", fixes.for_periodic_tick(self.context, self.place)
            if limited:
                cause += f" If it were, the CFS quota of {limited.name} would keep the tick on."
                fix += f" {fixes.for_quota(self.place, limited)}"
            return LOCAL_TIMER, cause, fix
        traced, running = self.tick_causes.most_common(1)[0][0] if self.tick_causes else ("", KERNEL)
        if traced in _TICK_CAUSES:
            cause, by_task, fix = _TICK_CAUSES[traced]
            return running.name if by_task else LOCAL_TIMER, f"The kernel keeps the tick on for {cause}.", fix
        if limited:
            cause = f"Its CFS quota of {quota * 1000:.0f}m keeps the tick on."
            return limited.name, cause, fixes.for_quota(self.place, limited)
        if len(busy) > 1:
            party = next(party for party in busy if party != self.owner)
            cause = "It shares this CPU, and the tick goes on while two tasks can run."
            return party.name, cause, fixes.for_task(self.context, self.place, party, busy[party])
        if traced:
            return LOCAL_TIMER, "The scheduler needs the tick while two threads can run.", "Run one thread on this CPU."
        if self.tick_causes is not None:
            return LOCAL_TIMER, "Nothing kept the tick on, so tasks here set timers.", "Poll, and do not sleep."
        return LOCAL_TIMER, "Counters do not show why.", f"A trace shows what keeps the tick on. {fixes.TRACE}"


def _milliseconds(nanoseconds: int | None) -> float | None:
    return None if nanoseconds is None else round(nanoseconds / 1e6, 3)


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
