# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which cgroups ask for a partition: a pod on isolated CPUs, or a container with exclusive ones."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._host import pods
from ...._host.kubelet.checkpoints import parse_cpu
from ...._system.bandwidth import NESTED
from ...._system.machine import Machine
from ..pods.pool_file import PoolFile
from .settings import APPLICATION, ISOLATED, Isolation
from .tree import Tree

CONTAINER_LOGS = "/var/log/containers"
_LONGEST_LOG_STEM = 251  # The kubelet cuts a longer one.


@dataclass(frozen=True)
class Claim:
    namespace: str
    name: str
    cgroup: str
    cpus: CpuSet
    function: str = ISOLATED
    sharers: tuple[str, ...] = ()  # The other pods that have some of these CPUs.

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"


def find_claims(machine: Machine, tree: Tree, isolation: Isolation, stored: PoolFile, foresee: bool) -> list[Claim]:
    """With `foresee`, every pod is taken to be in its pool already."""
    names, cgroups = pods.read_pod_names(machine, stored.pod_logs), pods.pod_cgroups(machine, stored.pod_roots)
    checkpoint = parse_cpu(machine.read(stored.cpu_checkpoint) or "", stored.cpu_checkpoint)
    everyone = {}
    for uid, path in cgroups.items():
        namespace, name = names.get(uid, ("", uid))
        everyone[uid] = Claim(namespace, name, path, stored.pools.cpus_for(namespace, name, checkpoint.of_pod(uid)))
    if foresee:
        tree.foreseen.update((pod.cgroup, pod.cpus) for pod in everyone.values())
    claims = list(_isolated_pods(tree, everyone.values(), isolation.functions.get(ISOLATED, NO_CPUS)))
    if application := isolation.functions.get(APPLICATION):
        logs = set(machine.entries(CONTAINER_LOGS))
        for uid in sorted(everyone.keys() & checkpoint.assignments.keys()):
            assigned = {name: cpus for name, cpus in checkpoint.assignments[uid].items() if cpus <= application}
            claims += _exclusive_containers(tree, everyone[uid], assigned, logs)
    return [claim for claim in claims if not tree.is_anothers(claim.cgroup)]


def _isolated_pods(tree: Tree, everyone: Collection[Claim], isolated: CpuSet) -> Iterator[Claim]:
    def used_by(pod: Claim) -> CpuSet:
        """A pod that is ending may have lost its name, and still be on the isolated CPUs."""
        return pod.cpus | (tree.cpus(pod.cgroup) if tree.cpus(pod.cgroup) <= isolated else NO_CPUS)

    for pod in (each for each in everyone if each.cpus <= isolated):
        sharers = (other.title.lstrip("/") for other in everyone if other != pod and used_by(other) & pod.cpus)
        yield replace(pod, sharers=tuple(sharers))


def _exclusive_containers(
    tree: Tree, pod: Claim, assigned: Mapping[str, CpuSet], logs: Collection[str]
) -> Iterator[Claim]:
    """The kubelet links a container's log once it has started. By then CRI-O has made any partition of its own."""
    scopes = [path for path in tree.children(pod.cgroup) if "-conmon-" not in path]
    for container, cpus in assigned.items():
        stem = f"{pod.name}_{pod.namespace}_{container}-"
        own = [path for path in scopes if f"{(stem + _container_id(path))[:_LONGEST_LOG_STEM]}.log" in logs]
        # crun may give the list only to a child of the scope.
        placed = [path for scope in own for path in (scope, scope + NESTED) if tree.cpus(path) == cpus]
        if own:
            yield replace(pod, cgroup=(placed or own)[0], cpus=cpus, function=APPLICATION)


def _container_id(path: str) -> str:
    return path.removesuffix(".scope").rpartition("-")[2]
