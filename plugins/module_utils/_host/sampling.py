# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Watch a live host for a few seconds."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from typing import Any

from .._core.pods import Bandwidth
from .._core.sample import Consumer, Load, Sample
from .._system.machine import Machine
from .host import Host
from .irqs.kernel import read_counts
from .pods import read_pods
from .sizing.meter import Meter
from .sizing.roster import Roster

_CONSUMERS = 200  # Enough that the platform's few are among them on a large, busy host.


def take_sample(machine: Machine, seconds: float, host: Host, roster: Roster | None = None) -> Sample | None:
    """None for a copy of a host, in which nothing happens."""
    if not seconds or not machine.live:
        return None
    meter = _LoadMeter.start(host)
    before, fired = _counters(machine, host), _firings(machine, host)
    platform = Meter(machine, roster) if roster else None
    time.sleep(seconds)
    usage = platform.stop() if platform else None
    load = meter.stop() if meter else None
    after = _counters(machine, host)
    throttling = {path: _rise(before[path], now) for path, now in after.items() if path in before}
    interrupts = {key: now - fired[key] for key, now in _firings(machine, host).items() if key in fired}
    return Sample(seconds, throttling, load, interrupts, usage)


def _firings(machine: Machine, host: Host) -> dict[tuple[int, int], int]:
    """Only their counts tell IRQs that are stuck on other CPUs from idle ones that have yet to move."""
    moving = [irq for irq in host.irqs if irq.may_be_moving]
    counts = read_counts(machine) if moving else {}
    return {
        (irq.number, cpu): counts[irq.number].by_cpu.get(cpu, 0)
        for irq in moving
        if irq.number in counts
        for cpu in irq.fires_on
    }


def _counters(machine: Machine, host: Host) -> dict[str, Bandwidth]:
    pods = read_pods(machine, host.cgroups, host.kubelet) if host.cgroups and host.pods else ()
    containers = {each.cgroup: each.bandwidth for pod in pods for each in pod.containers}
    return {**containers, **{pod.cgroup: pod.bandwidth for pod in pods}}


def _rise(before: Bandwidth, after: Bandwidth) -> Bandwidth:
    return replace(
        after,
        periods=after.periods - before.periods,
        throttled_periods=after.throttled_periods - before.throttled_periods,
        throttled_us=after.throttled_us - before.throttled_us,
    )


class _LoadMeter:
    """psutil's percentages run from one call to the next."""

    def __init__(self, psutil: Any, host: Host) -> None:
        self._psutil = psutil
        self._cpus = host.topology.online
        self._processes = list(psutil.process_iter())
        self._consumers()
        psutil.cpu_percent(percpu=True)

    @classmethod
    def start(cls, host: Host) -> _LoadMeter | None:
        try:
            import psutil
        except ImportError:
            return None
        return cls(psutil, host)

    def stop(self) -> Load:
        # /proc/stat has a line for each online CPU, and psutil drops their numbers.
        busy = dict(zip(self._cpus, self._psutil.cpu_percent(percpu=True)))
        return Load(busy, tuple(sorted(self._consumers(), key=lambda each: -each.percent)[:_CONSUMERS]))

    def _consumers(self) -> list[Consumer]:
        consumers = []
        for process in self._processes:
            with contextlib.suppress(self._psutil.Error), process.oneshot():
                if percent := process.cpu_percent():
                    consumers.append(Consumer(process.pid, process.name(), percent, process.cpu_num()))
        return consumers
