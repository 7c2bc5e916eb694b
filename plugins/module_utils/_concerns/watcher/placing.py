# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The watcher's first job: put each pod in its pool. It reads little, since a new pod's container is about to start."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.cpuset import CpuSet
from ..._core.errors import Failure, Refusal
from ..._core.kubelet.checkpoints import parse_cpu
from ..._system import cgroups, lock, pods
from ..._system.machine import Machine
from ..cpusets import writing
from ..pods.pool_file import PoolFile


def folders(machine: Machine, stored: PoolFile) -> list[str]:
    """A new pod's cgroup comes first, and then the log folder that names it. After a reboot that is there already."""
    parents = pods.pod_parents(machine, stored.pod_roots)
    return [stored.pod_logs, cgroups.MOUNT, *(cgroups.MOUNT + path for path in parents)]


def place_pods(machine: Machine, stored: PoolFile, log: Callable[[str], None]) -> set[str]:
    """The answer is every pod's UID. One pod's failure is raised only when all the others are placed."""
    names, pools = pods.read_pod_names(machine, stored.pod_logs), stored.pools
    found = {uid: path for uid, path in pods.pod_cgroups(machine, stored.pod_roots).items() if uid in names}
    # Read last: the kubelet writes it before it makes a pod's cgroup.
    assignments = parse_cpu(machine.read(stored.cpu_checkpoint) or "", stored.cpu_checkpoint).assignments
    failures = []
    for uid, path in found.items():
        namespace, name = names[uid]
        cpus = pools.cpus_for(namespace, name, CpuSet.union(assignments.get(uid, {}).values()))
        if conflict := pools.conflict(namespace, name):
            log(f"{conflict}, so it stays on CPUs {cpus}. Narrow one of the patterns.")
        if machine.value(f"{cgroups.MOUNT}{path}/cpuset.cpus") == str(cpus):
            continue
        if lock.is_held(machine):  # A run has begun since these pools were read.
            raise Refusal("A run is changing this host. Pods are placed again when it has ended.")
        try:
            _place(machine, f"{namespace}/{name}", path, cpus, log)
        except Failure as error:
            failures.append(f"Pod {namespace}/{name} could not be placed: {error}")
    if failures:
        raise Failure(failures[0])
    return set(found)


def _place(machine: Machine, title: str, path: str, cpus: CpuSet, log: Callable[[str], None]) -> None:
    writing.set_unified(machine, writing.CPUS, path, cpus)
    effective = machine.value(f"{cgroups.MOUNT}{path}/cpuset.cpus.effective")
    if effective == str(cpus):
        log(f"Placed pod {title} on CPUs {cpus}.")
    elif effective is not None:  # Otherwise it has ended.
        log(f"Pod {title} was given CPUs {cpus}, but a cgroup above it leaves it {effective}.")
