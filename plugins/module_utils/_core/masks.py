# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Thread masks beside cpusets: what a mask can achieve, and which masks were inherited rather than chosen."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .cgroups import Cgroups, ancestors
from .cpuset import NO_CPUS, CpuSet
from .pods import Container, Pod
from .processes import Process

# Why a thread stays where it is. Users see these words.
BOUND = "bound"
NODE_BOUND = "node_bound"
IRQ_THREAD = "irq_thread"
POLL_THREAD = "poll_thread"
VM = "vm"
EXCLUSIVE_CPUS = "exclusive_cpus"
OUTSIDE_CPUSET = "outside_cpuset"
DEADLINE = "deadline"
NOT_PERMITTED = "not_permitted"
NOT_KEPT = "not_kept"
EXITED = "exited"


@dataclass(frozen=True)
class InheritedMask:
    process: Process
    tids: tuple[int, ...]
    mask: CpuSet
    pod: Pod | None  # None for PID 1, a runtime or a shim: those that hand the mask on.
    may_be_own: bool = False  # Nothing handed it on: a script set it, or the container itself.


class PodIndex:
    """Finds the pod and the container that a process runs in."""

    def __init__(self, pods: Iterable[Pod] | None) -> None:
        self._by_cgroup: dict[str, tuple[Pod, Container | None]] = {}
        for pod in pods or ():
            self._by_cgroup[pod.cgroup] = (pod, None)
            self._by_cgroup.update({container.cgroup: (pod, container) for container in pod.containers})

    def of(self, process: Process) -> tuple[Pod | None, Container | None]:
        for path in (process.cpuset, process.cgroup):
            if path in self._by_cgroup:
                return self._by_cgroup[path]
            for ancestor in ancestors(path):
                if ancestor in self._by_cgroup:
                    return self._by_cgroup[ancestor]
        return None, None

    def starts_containers(self, process: Process) -> bool:
        """PID 1, the runtimes and their shims. A runtime inside a pod's container is that pod's own business."""
        if not process.is_runtime:
            return process.pid == 1
        container = self.of(process)[1]
        return container is None or container.sandbox


def cpuset_of(process: Process, cgroups: Cgroups | None) -> CpuSet | None:
    """The CPUs that the kernel cuts this process's masks down to; None where that was not read."""
    found = cgroups.cpusets.get(process.cpuset) if cgroups else None
    return found.effective if found else None


def inherited_masks(
    processes: Sequence[Process] | None,
    pods: Sequence[Pod] | None,
    cgroups: Cgroups | None,
    boot_isolated: CpuSet = NO_CPUS,
    origins: Sequence[Process] | None = None,
    trap: CpuSet = NO_CPUS,
    platform_pods: Collection[str] = (),
) -> list[InheritedMask]:
    """Masks narrower than their cpuset that come, or would come, from whatever starts containers.

    With `trap`, also those of containers that are wholly masked to exactly these CPUs, as a script leaves them.
    `platform_pods` are the UIDs of the pods that belong there, and so are not trapped.
    `origins` are the processes as they were before any was freed, for a sweep's later rounds.
    """
    narrowed = list(_narrowed(processes or (), cgroups, boot_isolated))
    if not narrowed:
        return []
    index = PodIndex(pods)
    handed_on, of_sandbox = _origins(origins or processes or (), index)
    uniform = _uniform_masks(origins or processes or (), index) if trap else {}
    found = []
    for process, cpuset, narrow in narrowed:
        if index.starts_containers(process):
            found += [InheritedMask(process, process.masks[mask], mask, None) for mask in narrow]
            continue
        pod, container = index.of(process)
        if pod:
            inherited = {mask & cpuset for mask in of_sandbox.get(pod.uid, handed_on)}
            is_trapped = container and pod.uid not in platform_pods and uniform.get(container.cgroup) == trap & cpuset
            polling = {thread.tid for thread in process.poll_threads}
            for mask in narrow:
                tids = tuple(tid for tid in process.masks[mask] if tid not in polling)
                if tids and (mask in inherited or (is_trapped and mask == trap & cpuset)):
                    found.append(InheritedMask(process, tids, mask, pod, may_be_own=mask not in inherited))
    return found


def chosen_masks(
    processes: Sequence[Process], pods: Sequence[Pod], cgroups: Cgroups, boot_isolated: CpuSet, trapped: Iterable[int]
) -> Iterator[tuple[Pod, Process, CpuSet]]:
    """Every other narrow mask in a container. `trapped` are the threads that `inherited_masks` gives."""
    index, known = PodIndex(pods), set(trapped)
    for process, _, narrow in _narrowed(processes, cgroups, boot_isolated):
        pod, container = index.of(process)
        if pod and container and not container.sandbox:
            yield from ((pod, process, mask) for mask in narrow if not known.issuperset(process.masks[mask]))


def _uniform_masks(processes: Iterable[Process], index: PodIndex) -> dict[str, CpuSet]:
    """The one mask, by cgroup, of each container that has only one. What `exec` started, a probe say, is left out."""
    members: dict[str, list[Process]] = {}
    for process in sorted(processes, key=lambda each: (each.started, each.pid)):
        container = index.of(process)[1]
        if container:
            family = members.setdefault(container.cgroup, [])
            if not family or any(process.parent == each.pid for each in family):
                family.append(process)
    masks = {cgroup: {mask for each in family for mask in each.masks} for cgroup, family in members.items()}
    return {cgroup: found.pop() for cgroup, found in masks.items() if len(found) == 1}


def _narrowed(
    processes: Iterable[Process], cgroups: Cgroups | None, boot_isolated: CpuSet
) -> Iterator[tuple[Process, CpuSet, list[CpuSet]]]:
    """Each process with masks that are narrower than its cpuset: that cpuset, and those masks."""
    for process in processes:
        cpuset = None if process.is_kernel_thread else cpuset_of(process, cgroups)
        # With isolcpus, the kernel itself starts PID 1 off the isolated CPUs.
        if cpuset and (narrow := [mask for mask in process.masks if mask < cpuset and mask != cpuset - boot_isolated]):
            yield process, cpuset, narrow


def _origins(processes: Iterable[Process], index: PodIndex) -> tuple[set[CpuSet], dict[str, set[CpuSet]]]:
    """The runtimes' masks, and each sandbox's by pod UID. Pause never pins itself, so it shows what was handed on."""
    runtimes: set[CpuSet] = set()
    sandboxes: dict[str, set[CpuSet]] = {}
    for process in processes:
        if process.is_runtime:
            runtimes.update(process.masks if index.starts_containers(process) else ())
            continue
        pod, container = index.of(process)
        if pod and (process.name == "pause" or (container and container.sandbox)):
            sandboxes.setdefault(pod.uid, set()).update(process.masks)
    return runtimes, sandboxes
