# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about how the `static` policy hands CPUs out: its shared pool, and physical cores."""

from __future__ import annotations

from collections.abc import Iterable

from ...._core.cpuset import CpuSet
from ...._core.findings import INFO, WARNING, Problem, Unchecked, check
from ...._core.layout import FUNCTIONS
from ...._core.pods import Pod
from ...._core.wording import counted, some
from ...._host.audit_context import AuditContext
from ...._host.distributions.shell import is_control_plane
from ...._host.host import KUBELET_STATE
from ...._host.kubelet.state import Kubelet
from ... import remedies

_FEWEST_CPUS = 2


@check("shared-pool-small", WARNING, "kubelet", by_hand=True)
def shared_pool_small(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """Under the `static` policy, exclusive CPUs have left the other pods fewer than two CPUs, or no application
    CPU."""
    if not context.is_static:
        return None
    path, pool = _pool(kubelet)
    if len(pool) >= _FEWEST_CPUS and pool & context.layout.application:
        return None
    holders = [pod.title for pod in context.host.pods or () if any(each.exclusive for each in pod.containers)]
    evidence = [
        f"{path} has defaultCpuSet {pool}",
        *([f"Exclusive CPUs are held by {some(holders)}"] if holders else []),
    ]
    message = f"The shared pool has only {counted(len(pool), 'CPU')} left ({pool})."
    return Problem(message, evidence, "# Move a Guaranteed pod with whole CPUs to another node.")


@check("control-plane-in-shared-pool", INFO, "kubelet", "pods")
def control_plane_in_shared_pool(context: AuditContext, _: object, pods: Iterable[Pod]) -> Problem | None:
    """Under the `static` policy, etcd and the API server compete with workloads in the shared pool. Pod pools
    put them on the platform CPUs."""
    if not context.is_static:
        return None
    context.require_whole(KUBELET_STATE)
    sharing = [
        (pod, container)
        for pod in pods
        if is_control_plane(pod)
        for container in pod.workloads
        if not container.exclusive and container.cpus & context.layout.application
    ]
    if not sharing:
        return None
    return Problem(
        "The control plane shares its CPUs with workloads.",
        [f"{pod.title} may run on CPUs {container.cpus}, in {container.cgroup}" for pod, container in sharing],
        "# Set coresplit_pod_placement: pools, or raise these pods' CPU requests for a larger share.",
    )


def _pool(kubelet: Kubelet) -> tuple[str, CpuSet]:
    checkpoint = kubelet.cpu_checkpoint
    if checkpoint is None or checkpoint.damage or checkpoint.policy != "static":
        raise Unchecked("the static policy has no readable checkpoint")
    return checkpoint.path, checkpoint.shared


@check("split-core", WARNING, "kubelet")
def split_core(context: AuditContext, kubelet: Kubelet) -> Problem | None:
    """The kubelet reserves one thread of a core and offers its sibling to pods, so the two slow each other. It is info
    where the declaration allows the split, or where it is a container's exclusive CPUs that split a core."""
    topology, layout, reserved = context.host.topology, context.layout, kubelet.settings.reserved_cpus
    holders = [(f"The {function} function", getattr(layout, function)) for function in FUNCTIONS]
    holders += [(pod.title, each.exclusive) for pod in context.host.pods or () for each in pod.containers]
    unmeant = reserved != layout.reserved and bool(topology.split_cores(reserved))
    if unmeant:
        holders.insert(0, ("The kubelet's reservedSystemCPUs", reserved))
    evidence = [
        f"{holder} has CPUs {cpus}, without their siblings {siblings}"
        for holder, cpus in holders
        if cpus and (siblings := topology.whole_cores(cpus) - cpus)
    ]
    if not evidence:
        context.require_settings("reservedSystemCPUs")
        return None
    message = "Threads of one physical core serve different purposes, and slow each other."
    if unmeant:
        return Problem(message, evidence, remedies.kubelet_fix(context))
    return Problem(message, evidence, "# Declare whole cores, and have Guaranteed pods request whole cores.", INFO)
