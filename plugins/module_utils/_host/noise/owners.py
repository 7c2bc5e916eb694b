# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whom a task belongs to, which CPUs are dedicated, and who has a claim to each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.cgroups import contains_pods
from ..._core.cpuset import CpuSet
from ..._core.processes import Process
from ..._system.machine import Machine
from ..audit_context import AuditContext
from ..host import Host
from ..pods import log_folder, read_pod_names

TASK, POD, KERNEL_THREAD = "task", "pod", "kernel_thread"
# The strength of a claim to a CPU.
EXCLUSIVE, DECLARED, PINNED = 3, 2, 1

_POD_UID = re.compile(r"kubepods.*?[/-]pod([0-9A-Za-z_-]+)")
# /proc adds the queue that a worker last served to its name.
_WORKER = re.compile(r"(kworker/u?[0-9]+:[0-9]+H?)[-+].*")


class Party(NamedTuple):
    """A unit, a pod or a kernel thread. A process outside every unit goes by its own name."""

    kind: str
    name: str


KERNEL = Party(KERNEL_THREAD, "kernel")  # For what the kernel does on behalf of no task that can be told.


class Parties:
    def __init__(self, machine: Machine, host: Host) -> None:
        self._machine = machine
        self._logs = log_folder(host.kubelet)
        self._pods = {pod.uid: pod.title for pod in host.pods or ()}
        self._by_cgroup: dict[str, Party | None] = {}

    def of(self, process: Process) -> Party:
        if process.is_kernel_thread:
            return Party(KERNEL_THREAD, _WORKER.sub(r"\1", process.name))
        cgroup = process.cpuset if contains_pods(process.cpuset) else process.cgroup
        if cgroup not in self._by_cgroup:
            unit = next((Party(TASK, name) for name in process.host_units[-1:]), None)
            self._by_cgroup[cgroup] = self._pod(cgroup) or unit
        return self._by_cgroup[cgroup] or Party(TASK, process.name)

    def _pod(self, cgroup: str) -> Party | None:
        match = _POD_UID.search(cgroup) if contains_pods(cgroup) else None
        if not match:
            return None
        uid = match[1].replace("_", "-")
        if uid not in self._pods:  # It started during the measurement.
            self._pods[uid] = "/".join(read_pod_names(self._machine, self._logs).get(uid, [uid]))
        return Party(POD, self._pods[uid])


@dataclass(frozen=True)
class Dedicated:
    cpu: int
    function: str  # "vswitch", "isolated" or "exclusive".
    tickless: bool
    claims: Mapping[Party, int]

    def owner(self, run_ns: Mapping[Party, int]) -> Party | None:
        """The strongest claim wins. Of two that are equal, such as two pods of one pool, the busier one does."""
        return max(sorted(self.claims), key=lambda each: (self.claims[each], run_ns.get(each, 0)), default=None)


def dedicated_cpus(context: AuditContext, parties: Parties) -> list[Dedicated]:
    host, layout = context.host, context.layout
    exclusive = CpuSet.union(each.exclusive for pod in host.pods or () for each in pod.workloads)
    cpus = (layout.vswitch | layout.isolated | exclusive) & host.topology.online
    claims: dict[int, dict[Party, int]] = {cpu: {} for cpu in cpus}
    for party, claimed, strength in _claims(context, parties, cpus):
        for cpu in claimed & cpus:
            claims[cpu][party] = max(strength, claims[cpu].get(party, 0))
    return [
        Dedicated(
            cpu,
            "vswitch" if cpu in layout.vswitch else "isolated" if cpu in layout.isolated else "exclusive",
            cpu in host.topology.tickless,
            claims[cpu],
        )
        for cpu in cpus
    ]


def _claims(context: AuditContext, parties: Parties, dedicated: CpuSet) -> Iterator[tuple[Party, CpuSet, int]]:
    """A mask alone is no claim, or a stray service would own the CPU that it pinned itself to."""
    for pod in context.host.running_pods:
        yield Party(POD, pod.title), CpuSet.union(each.exclusive for each in pod.workloads), EXCLUSIVE
        if pod.uid in context.assigned_cpus:
            yield Party(POD, pod.title), context.assigned_cpus[pod.uid], DECLARED
    if not (groups := context.groups):
        return
    for process, thread in (*groups.poll_threads, *groups.pinned_vcpus):
        yield parties.of(process), thread.cpus, DECLARED
    for process in (*groups.exempt, *groups.vms):
        yield from ((parties.of(process), mask, PINNED) for mask in process.masks if mask <= dedicated)
    for process in groups.pods:
        yield from ((parties.of(process), thread.cpus, PINNED) for thread in process.poll_threads)
