# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whose use counts as the platform's: every daemon and the given pods, but no VM and no poll thread."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._core.cgroups import contains_pods, in_kata_overhead, in_machine_slice, is_within
from ..._core.cpuset import CpuSet
from ..._core.pods import Pod
from ..._core.process_groups import ProcessGroups
from ..._core.processes import Process
from ..host import Host

DOCKER = "/docker"  # With the cgroupfs driver, each of its children is a container.
_HOME = re.compile(rf"(?:{DOCKER}(?=/)|(?:/[^/]+\.slice(?=/))*)/[^/]*")


@dataclass(frozen=True)
class Roster:
    """A home is the cgroup of a unit, or of what stands in for one. Any home that is not named here counts whole."""

    pods: Mapping[str, str] = field(default_factory=dict)  # Titles, by cgroup.
    pod_roots: Sequence[str] = ()
    mixed: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # The only processes that count there.
    foreign_threads: frozenset[int] = frozenset()  # Threads of those processes that run on other CPUs.
    containers: frozenset[str] = frozenset()  # The homes of daemons where VMs live too.
    unitless: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # Daemons in the root cgroup, by name.
    own_home: str = ""  # Of the process that measures.
    own_pids: tuple[int, ...] = ()  # It, and the shells that carry it there.

    def counts_whole(self, home: str) -> bool:
        is_among_vms = in_machine_slice(home) or in_kata_overhead(home)
        return home not in self.mixed and (home in self.containers or not is_among_vms)


def home_of(cgroup: str) -> str:
    match = _HOME.match(cgroup)
    return match[0] if match else "/"


def take_roster(host: Host, exempt_units: Collection[str], platform: CpuSet, pods: Iterable[Pod]) -> Roster:
    # Exempt units' ordinary threads are still on the old CPUs when the platform is about to move.
    recorded = CpuSet.parse(host.applied.layout.get("platform", "") if host.applied else "")
    roots = host.cgroups.pod_roots if host.cgroups else ()
    return roster_of(host.groups(exempt_units), platform | recorded, {pod.cgroup: pod.title for pod in pods}, roots)


def roster_of(groups: ProcessGroups, platform: CpuSet, pods: Mapping[str, str], pod_roots: Sequence[str]) -> Roster:
    helpers = {process.pid for process in groups.vm_helpers}
    exempt = [process for process in groups.exempt if process.pid not in helpers]
    # A runtime with the wrong cgroup driver keeps containers under its own unit.
    strays = [each for each in groups.pods if not any(is_within(each.cgroup, root) for root in pod_roots)]
    mixed: dict[str, list[int]] = {
        home_of(process.cgroup): [] for process in (*groups.vms, *groups.exempt, *strays) if _has_home(process)
    }
    unitless: dict[str, list[int]] = {}
    for process in (*groups.daemons, *exempt):
        if not _has_home(process):
            unitless.setdefault(process.name, []).append(process.pid)
        elif home_of(process.cgroup) in mixed:
            mixed[home_of(process.cgroup)].append(process.pid)
    pollers = [process for process in groups.pods if process.poll_threads]
    for cgroup in pods:
        if any(is_within(process.cpuset, cgroup) for process in pollers):
            mixed[cgroup] = [process.pid for process in groups.pods if is_within(process.cpuset, cgroup)]
    foreign = {thread.tid for process in (*exempt, *pollers) for thread in process.poll_threads}
    foreign.update(tid for each in exempt for cpus, tids in each.masks.items() if not cpus & platform for tid in tids)
    own = _own_processes(groups.daemons)
    return Roster(
        pods=pods,
        pod_roots=pod_roots,
        mixed={home: tuple(pids) for home, pids in mixed.items()},
        foreign_threads=frozenset(foreign),
        containers=frozenset(home_of(each.cgroup) for each in groups.daemons if in_machine_slice(each.cgroup)),
        unitless={name: tuple(pids) for name, pids in unitless.items()},
        own_home=home_of(own[0].cgroup) if own else "",
        own_pids=tuple(each.pid for each in own),
    )


def _own_processes(daemons: Iterable[Process]) -> list[Process]:
    """This one and its ancestors in the same unit, short of a service's main process, which serves others too."""
    by_pid = {each.pid: each for each in daemons}
    line = [by_pid[os.getpid()]] if os.getpid() in by_pid else []
    while line and (parent := by_pid.pop(line[-1].parent, None)) and parent.cgroup == line[0].cgroup:
        line.append(parent)
    return line[:-1] if len(line) > 1 and line[0].cgroup.endswith(".service") else line


def _has_home(process: Process) -> bool:
    home = home_of(process.cgroup)
    return home != "/" and not contains_pods(home)
