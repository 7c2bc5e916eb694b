# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who is who among a host's processes: daemons, pods, VMs, and what is never moved."""

from __future__ import annotations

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

    @property
    def poll_threads(self) -> list[tuple[Process, Thread]]:
        return [(process, thread) for process in self.exempt for thread in process.pinned if thread.polls]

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
    pollers = {process.pid: process for process in others if any(thread.polls for thread in process.pinned)}
    units = {*exempt_units, *(unit for process in pollers.values() for unit in process.units[-1:])}
    # A VM's helpers go with it. On cgroup v1 it may still be in the unit of the daemon that started it.
    placed = (each for each in vms if in_machine_slice(each.cgroup) or not in_machine_slice(each.cpuset))
    spared = units | {unit for each in placed for unit in each.units[-1:] if not unit.endswith(".slice")}
    exempt = {process.pid: process for process in others if process.pid in pollers or spared & set(process.units)}
    return ProcessGroups(
        daemons=tuple(process for process in others if process.pid not in exempt),
        pods=tuple(pods),
        vms=tuple(vms),
        exempt=tuple(exempt.values()),
        exempt_units=tuple(sorted(units)),
    )
