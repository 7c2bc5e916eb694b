# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who is who among a host's processes: daemons, pods, VMs, and what is never moved."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from .cgroups import PLATFORM_CPUSET, contains_pods, in_machine_slice
from .processes import Process, Thread


@dataclass(frozen=True)
class ProcessGroups:
    daemons: tuple[Process, ...]  # Containers that are not the kubelet's too.
    pods: tuple[Process, ...]
    vms: tuple[Process, ...]
    exempt: tuple[Process, ...]
    exempt_units: tuple[str, ...]  # The declared ones, and any that runs a poll thread.
    vm_helpers: tuple[Process, ...] = ()  # Those of `exempt` that share a unit or a cgroup with a VM.

    @property
    def poll_threads(self) -> list[tuple[Process, Thread]]:
        return [(process, thread) for process in self.exempt for thread in process.poll_threads]

    @property
    def pinned_vcpus(self) -> list[tuple[Process, Thread]]:
        return [
            (process, thread)
            for process in self.vms
            # Among daemons that have one CPU, every thread looks pinned.
            if len(process.masks) > 1 or in_machine_slice(process.cgroup) or in_machine_slice(process.cpuset)
            for thread in process.pinned
            if thread.is_vcpu and len(thread.cpus) == 1
        ]


def group_processes(processes: Iterable[Process], exempt_units: Collection[str]) -> ProcessGroups:
    pods, vms, others = [], [], []
    for process in processes:
        if process.is_kernel_thread or not process.masks:
            continue
        if contains_pods(process.cpuset) or contains_pods(process.cgroup):
            pods.append(process)
        elif process.is_vm:
            vms.append(process)
        else:
            others.append(process)
    pollers = [process for process in others if process.poll_threads]
    units = {*exempt_units, *(unit for process in pollers for unit in process.host_units[-1:])}
    helpers, beside_pollers = _beside(vms, others, _vm_home), _beside(pollers, others, _home)
    spared = {process.pid for process in (*pollers, *helpers, *beside_pollers)}
    spared.update(process.pid for process in others if units.intersection(process.host_units))
    return ProcessGroups(
        daemons=tuple(process for process in others if process.pid not in spared),
        pods=tuple(pods),
        vms=tuple(vms),
        exempt=tuple(process for process in others if process.pid in spared),
        exempt_units=tuple(sorted(units)),
        vm_helpers=tuple(helpers),
    )


def _beside(
    owners: Collection[Process], processes: Iterable[Process], home_of: Callable[[Process], str]
) -> list[Process]:
    homes = {home for owner in owners if (home := home_of(owner))}
    return [process for process in processes if home_of(process) in homes] if homes else []


def _vm_home(process: Process) -> str:
    """On cgroup v1, a VM with a cpuset of its own may still be in the unit of the daemon that started it."""
    has_own = process.cpuset not in ("", "/", PLATFORM_CPUSET, process.cgroup)
    return process.cpuset if has_own else _home(process)


def _home(process: Process) -> str:
    """The path of its service or scope, or else its cgroup. Empty for the root cgroup, which joins nothing."""
    unit = re.match(r".*?\.(?:service|scope)(?=/|$)", process.cgroup)
    return unit[0] if unit else process.cgroup.rstrip("/")
