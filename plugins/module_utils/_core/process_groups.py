# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who is who among a host's processes: daemons, pods, VMs, and what is never moved."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .cgroups import contains_pods, in_machine_slice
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
    # A VM's helpers go with it. On cgroup v1 it may still be in the unit of the daemon that started it.
    placed = [each for each in vms if in_machine_slice(each.cgroup) or not in_machine_slice(each.cpuset)]
    helpers, beside_pollers = _beside(placed, others), _beside(pollers, others)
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


def _beside(owners: Collection[Process], processes: Iterable[Process]) -> list[Process]:
    """The processes in the same service or scope as one of `owners`, or in the same cgroup outside any."""
    homes = {home for owner in owners if (home := _home(owner))}
    return [process for process in processes if _home(process) in homes] if homes else []


def _home(process: Process) -> str:
    """Empty for the root cgroup, which joins nothing. A path, since a user can give a unit any name."""
    unit = re.match(r".*?\.(?:service|scope)(?=/|$)", process.cgroup)
    return unit[0] if unit else process.cgroup.rstrip("/")
