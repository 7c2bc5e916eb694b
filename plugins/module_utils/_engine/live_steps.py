# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps that change the running kernel and no kubelet setting. Converge and the boot service share them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._concerns.cpusets import request as cpuset_request
from .._concerns.irqs import module as irq
from .._concerns.masks import module as affinity
from .._concerns.pods.confine import outlives_kubelet_start
from .._concerns.quota import module as quota
from .._core.cgroups import ancestors
from .._core.changes import Change
from .._core.cpuset import CpuSet
from .._core.declaration import Declaration
from .._core.host import Host
from .._core.layout import Layout
from .._core.steps import MOVED, AffectedPod, Step
from .._system.machine import Machine

_QUOTA_STEPS: dict[str, list[tuple[str, str, bool | None]]] = {
    "enabled": [("enforce", "Put CFS quota back on running pods", None)],
    "disabled": [("lift", "Lift CFS quota from running pods", None)],
    "exclusive_exempt": [
        ("enforce", "Put CFS quota back on containers that share CPUs", False),
        ("lift", "Lift CFS quota from containers with exclusive CPUs", True),
    ],
}


def widen_steps(machine: Machine, host: Host, declaration: Declaration, layout: Layout) -> list[Step]:
    """Before a kubelet restart: a static CPU manager needs every CPU, and on v1 any kubelet needs wide parents."""
    tree, online = host.cgroups, host.topology.online
    if tree is None or "pods" not in declaration.manage:
        return []
    parents = (parent for root in tree.pod_roots for parent in ancestors(root) if parent in tree.cpusets)
    if declaration.cpu_manager_policy != "static" and all(tree.cpusets[path].effective == online for path in parents):
        return []
    static = cpuset_request.is_static(host)
    cpus = online if static else pod_cpus(host) | layout.pods
    step = _cpuset_step(
        machine, host, "widen", f"Open CPUs {cpus} to pods", {"workload": "pods", "cpus": str(cpus)}, static
    )
    return [step] if step.changes else []


def live_steps(
    machine: Machine, host: Host, declaration: Declaration, layout: Layout, earlier: Sequence[Step] = ()
) -> list[Step]:
    """`earlier` are the steps that will have run by then."""
    # A platform may spread its tasks on purpose for a boot or a failover, and pulls them back itself.
    floating = host.platform is not None and host.platform.floating
    steps = [] if floating or host.cgroups is None else _confining_steps(machine, host, declaration, layout, earlier)
    if "quota" in declaration.manage and host.pods:
        steps += _quota_steps(machine, host, declaration, _restarts_kubelet(earlier))
    if "irqs" in declaration.manage:
        steps += _kernel_steps(machine, host, layout.platform)
    return steps


def pod_cpus(host: Host) -> CpuSet:
    return CpuSet.union(pod.cpus for pod in host.pods or ())


def _restarts_kubelet(steps: Sequence[Step]) -> bool:
    return any(step.stage == "kubelet" for step in steps)


def _confining_steps(
    machine: Machine, host: Host, declaration: Declaration, layout: Layout, earlier: Sequence[Step]
) -> list[Step]:
    daemons = []
    if "daemons" in declaration.manage:
        entry = {"workload": "daemons", "cpus": str(layout.platform), "exempt_units": list(declaration.exempt_units)}
        step = _cpuset_step(machine, host, "daemons", f"Confine host daemons to CPUs {layout.platform}", entry, False)
        daemons = [step] if step.changes else []
    if "pods" not in declaration.manage:
        return daemons
    pods = _pod_steps(machine, host, declaration, layout, earlier)
    cpusets_change = any(step.module == "cgroup_cpuset" for step in (*earlier, *pods, *daemons))
    # Masks go first: a runtime's pin to the platform CPUs cannot be seen, or recorded, once it is confined to them.
    return [*pods, *(_mask_steps(machine, host, cpusets_change) if host.processes else ()), *daemons]


def _pod_steps(
    machine: Machine, host: Host, declaration: Declaration, layout: Layout, earlier: Sequence[Step]
) -> list[Step]:
    restarts, was_static = _restarts_kubelet(earlier), cpuset_request.is_static(host)
    static = declaration.cpu_manager_policy == "static" if restarts else was_static
    cpus = host.topology.online if static else layout.pods
    step = _cpuset_step(
        machine, host, "pods", f"Let pods run on CPUs {cpus}", {"workload": "pods", "cpus": str(cpus)}, static
    )
    done = {change for each in earlier for change in each.changes}
    undone_by_restart = (
        restarts and cpus != host.topology.online and not outlives_kubelet_start(cpuset_request.tree_of(host))
    )
    return [step] if undone_by_restart or not done.issuperset(step.changes) else []


def _cpuset_step(
    machine: Machine, host: Host, stage: str, summary: str, entry: Mapping[str, object], static: bool
) -> Step:
    (target,) = cpuset_request.read_targets([entry], host.topology.online)
    pending = cpuset_request.decide(machine, host, [target], static)
    moved = (
        AffectedPod(pod.namespace, pod.name, MOVED, f"to CPUs {target.cpus}")
        for pod in (host.pods or () if target.workload == "pods" else ())
        if pod.containers and (pod.cpus != target.cpus or any(each.cgroup in pending.cpus for each in pod.containers))
    )
    changes = tuple(cpuset_request.list_changes(machine, host, pending))
    return Step(stage, "cgroup_cpuset", summary, {"cgroups": [entry]}, affected_pods=tuple(moved), changes=changes)


def _mask_steps(machine: Machine, host: Host, cpusets_change: bool) -> list[Step]:
    args = {"state": "floating", "inherited": True}
    changes = tuple(affinity.plan(machine, host, args))
    summary = "Free any thread mask that pods inherit from a pinned runtime"
    # A mask as narrow as its cpuset cannot be seen until that cpuset changes.
    return [Step("masks", "cpu_affinity", summary, args, changes=changes)] if changes or cpusets_change else []


def _quota_steps(machine: Machine, host: Host, declaration: Declaration, restarts: bool) -> Iterator[Step]:
    # A new policy changes which containers have exclusive CPUs, and only the restarted kubelet can say.
    unsettled = restarts and (declaration.cpu_manager_policy == "static") != cpuset_request.is_static(host)
    # Nothing here can mend a pod that needs recreating, so only the run that changes the mode names it.
    new_mode = restarts or (host.applied and host.applied.options.get("cfs_quota") != declaration.cfs_quota)
    for stage, summary, exclusive in _QUOTA_STEPS[declaration.cfs_quota]:
        state = "lifted" if stage == "lift" else "enforced"
        args = {"state": state, "all": True if exclusive is None else None, "exclusive_cpus": exclusive}
        found = quota.plan(machine, host, args)
        if found.changes or (new_mode and found.affected_pods) or (unsettled and declaration.cfs_quota != "disabled"):
            yield Step(stage, "cfs_quota", summary, args, (), tuple(found.affected_pods), tuple(found.changes))


def _kernel_steps(machine: Machine, host: Host, cpus: CpuSet) -> Iterator[Step]:
    changes: Sequence[Change]
    args: dict[str, object] = {"kernel_threads": True, "cpus": str(cpus)}
    if host.processes and (changes := affinity.plan(machine, host, args)):
        summary = f"Move kernel threads to CPUs {cpus}"
        yield Step("kthreads", "cpu_affinity", summary, args, changes=tuple(changes))
    args = {"cpus": str(cpus)}
    if host.interrupts and (changes := irq.plan(machine, host, args)):
        yield Step("irqs", "irq_affinity", f"Move IRQs and workqueues to CPUs {cpus}", args, changes=tuple(changes))
