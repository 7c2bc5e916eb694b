# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sample the platform's load every few minutes, and keep each hour's peak."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from time import process_time, time

from ...._concerns.placement.pods import pool_file
from ...._concerns.placement.pods.declared import platform_patterns
from ...._concerns.placement.pods.patterns import matches
from ...._core.declaration import DEFAULT_EXEMPT_UNITS, Applied, read_options
from ...._core.demand import Usage
from ...._core.history import Hour
from ...._core.process_groups import group_processes
from ...._core.processes import Process
from ...._core.quantity import MI
from ...._core.wording import plain
from ...._host import pods
from ...._host.kubelet.checkpoints import parse_cpu
from ...._host.sizing import history
from ...._host.sizing.meter import Meter
from ...._host.sizing.roster import Roster, roster_of
from ...._system import cgroups, lock
from ...._system.machine import Machine
from ...._system.processes import read_processes
from ...._system.program import log
from ..recorded import PodRoots, Recorded, platform_cpus
from ..schedule import NEVER, Job
from ..share.sides import Load

INTERVAL, _LONGEST_INTERVAL = 300.0, 1800.0
BOOT = 600.0  # Seconds after a boot in which everything starts at once, which says nothing of the platform's needs.
_INTERVAL_PER_CPU_SECOND = 5000  # Samples then take 0.02% of one CPU.
_SURVEY = 6 * 3600.0  # How long the list of VMs and poll threads serves while the load does not jump.
_CONTENDED = 0.5  # Of the platform CPUs. Below that, waiting hides no demand.
_USUAL_PATHS = pods.log_folder(None), "/var/lib/kubelet/cpu_manager_state"


class Recording(Job):
    title = "record the platform's load"

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._load, self._roots = Load(machine), PodRoots(machine)
        self._meter: Meter | None = None
        self._last = Usage(0)
        self._peak: Hour | None = None
        self._saved: Hour | None = None
        self._stamp = ""
        self._kubelet_paths = _USUAL_PATHS
        self._sample_at = self._survey_at = 0.0

    def run(self, recorded: Recorded, now: float) -> float:
        if not (recorded.applied and recorded.keeps_split):
            self._meter = None
            return NEVER
        # A run's own work is no part of the platform's load, and it may have changed who belongs there.
        if (stamp := lock.stamp(self.machine)) != self._stamp:
            self._stamp, self._meter, self._sample_at = stamp, None, now
        if now >= self._sample_at:
            uptime = float((self.machine.value("/proc/uptime") or "0").split()[0])
            if uptime < BOOT:
                return BOOT - uptime
            self._sample_at = now + INTERVAL
            self._sample(recorded.applied, now)
        self._save()
        return self._sample_at - now

    def _sample(self, applied: Applied, now: float) -> None:
        cpu_before, meter = process_time(), self._meter
        is_contended = self._load.busy_since_last(platform_cpus(applied)) >= _CONTENDED
        if meter is None:
            # Nothing tells yet whether the platform is contended.
            self._meter = Meter(self.machine, self._survey(applied, now))
            return
        meter.roster = roster = replace(meter.roster, pods=self._platform_pods(applied))
        usage, last = meter.stop(is_contended), self._last
        cost, self._last = process_time() - cpu_before, usage
        self._sample_at = now + min(max(INTERVAL, _INTERVAL_PER_CPU_SECOND * cost), _LONGEST_INTERVAL)
        if now >= self._survey_at or _exceeds(usage, last):
            meter.roster = self._survey(applied, now)
            if meter.roster.mixed.keys() - roster.mixed.keys():
                return  # A new VM or poll thread was taken for a daemon.
        hour, peak = Hour.of(time(), usage), self._peak
        self._peak = hour.merged(peak) if peak and peak.start == hour.start else hour

    def _save(self) -> None:
        peak, saved = self._peak, self._saved
        if peak and (saved is None or saved.start != peak.start or _has_risen(peak, saved)):
            if problem := history.add(self.machine, peak):
                log(plain(problem))
            self._saved = peak

    def _survey(self, applied: Applied, now: float) -> Roster:
        """It reads every process, which costs more than several samples."""
        self._survey_at = now + _SURVEY
        exempt = read_options(applied.options).get("exempt_units", DEFAULT_EXEMPT_UNITS)
        processes = read_processes(self.machine, applied.online) or ()
        groups, roots = group_processes(processes, exempt), self._roots.find(applied.online)
        self._kubelet_paths = _find_kubelet_paths(self.machine, processes)
        return roster_of(groups, platform_cpus(applied), self._platform_pods(applied), roots)

    def _platform_pods(self, applied: Applied) -> dict[str, str]:
        """Their titles, by cgroup."""
        machine, stored, platform = self.machine, pool_file.load(self.machine), platform_cpus(applied)
        logs, checkpoint_path = self._kubelet_paths
        names = pods.read_pod_names(machine, logs)
        checkpoint = parse_cpu(machine.read(checkpoint_path) or "", checkpoint_path)
        patterns = ["*"] if applied.layout.get("pods") == str(platform) else platform_patterns(applied.options)

        def belongs(namespace: str, name: str) -> bool:
            if stored:
                return stored.pools.cpus_for(namespace, name) == platform
            return any(matches(each, namespace, name) for each in patterns)

        found = pods.pod_cgroups(machine, self._roots.find(applied.online), cgroups.mount(machine, "cpu"))
        return {
            path: "/".join(names[uid])
            for uid, path in found.items()
            if uid in names and belongs(*names[uid]) and not checkpoint.of_pod(uid)
        }


def _find_kubelet_paths(machine: Machine, processes: Sequence[Process]) -> tuple[str, str]:
    """Its folder of pods' logs, and its CPU checkpoint."""
    if stored := pool_file.load(machine):
        return stored.pod_logs, stored.cpu_checkpoint
    logs, checkpoint = _USUAL_PATHS
    if machine.entries(logs) and machine.exists(checkpoint):
        return _USUAL_PATHS
    from ...._host.kubelet import locate  # Only where it must be, since it makes the watcher much larger.

    kubelet = locate.read_kubelet(machine, processes)
    return (pods.log_folder(kubelet), locate.checkpoint_paths(kubelet)[0]) if kubelet else _USUAL_PATHS


def _exceeds(usage: Usage, last: Usage) -> bool:
    """By as much as a VM or a poll thread would add."""
    return usage.cpu > last.cpu + 0.25 or usage.memory > last.memory + 256 * MI


def _has_risen(peak: Hour, saved: Hour) -> bool:
    """By enough to be worth a write."""
    cpu = max(peak.cpu - saved.cpu, peak.daemon_cpu - saved.daemon_cpu)
    return cpu > 0.02 or max(peak.memory - saved.memory, peak.daemon_memory - saved.daemon_memory) > 16 * MI
