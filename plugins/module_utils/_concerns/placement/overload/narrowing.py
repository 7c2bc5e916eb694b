# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which steps of a plan confine something or shrink the platform, and which pods would then run there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.declaration import read_options
from ...._core.pods import Pod
from ...._core.steps import MOVED, Step
from ...._host.host import Host
from ...._host.kubelet.allocatable import reserved_millicores
from ...._host.resolve import most_reserving
from ...concern import PlanContext
from ..cpusets.concern import can_confine
from ..pods.declared import wanted_pools


def platform_pods(context: PlanContext, steps: Sequence[Step]) -> list[Pod]:
    """Those that will have no CPU but the platform's."""
    host, layout = context.host, context.layout
    if "pods" in context.areas:
        if pools := wanted_pools(host, context.declaration, layout, context.prefix):
            return [pod for pod in host.running_pods if pools.cpus_of(pod) == layout.platform]
        if layout.pods == layout.platform:
            return host.running_pods
    moved = {(pod.namespace, pod.name) for step in steps for pod in step.affected_pods if pod.reason == MOVED}
    home = layout.platform | _platform_so_far(host)
    staying = (pod for pod in host.running_pods if (pod.namespace, pod.name) not in moved)
    return [pod for pod in staying if (cpus := _cpus_of(pod)) and cpus <= home]


def stage_taking_cpus(context: PlanContext, steps: Sequence[Step], pods: Iterable[Pod]) -> str | None:
    """None where the platform only grows, or moves to as many other CPUs: that can only help."""
    host, platform, by_stage = context.host, context.layout.platform, {step.stage: step for step in steps}
    so_far = _platform_so_far(host)

    def is_confined(cpus: CpuSet) -> bool:
        return not cpus <= platform and (len(cpus) > len(platform) or not cpus <= so_far)

    confined: Mapping[str, Iterable[CpuSet]] = {
        "daemons": (each.cpus for each in host.groups(context.declaration.exempt_units).daemons),
        "pods": map(_cpus_of, pods),
        "exempt": (
            CpuSet.parse(each.before or "") for step in steps if step.stage == "exempt" for each in step.changes
        ),
    }
    for stage, masks in confined.items():
        if stage in by_stage and any(map(is_confined, masks)):
            return stage
    # While a distribution has spread its tasks, only the record changes. The watcher confines them afterwards.
    is_put_off = "daemons" in context.areas and "state" in by_stage and not can_confine(host)
    if is_put_off and not 0 < len(_recorded_platform(host, "daemons")) <= len(platform):
        return "state"
    return "kubelet" if "kubelet" in by_stage and _reserves_fewer_cpus(context, by_stage["kubelet"]) else None


def stage_taking_memory(context: PlanContext, steps: Sequence[Step]) -> str | None:
    """The first reservation counts too, since it is the first time that the platform has a size."""
    host, planned, stages = context.host, context.declaration.total_memory, {step.stage for step in steps}
    if planned is None:
        return None
    if "kubelet" in stages:
        settings = most_reserving(host, lambda each: each.reserved_memory)
        if settings is None or not 0 < settings.reserved_memory <= planned:
            return "kubelet"
    if "protect-memory" in stages and "daemons" in host.kept:
        recorded = read_options(host.kept["daemons"].options).get("platform_memory", 0)
        if planned < (sum(recorded.values()) if isinstance(recorded, Mapping) else recorded):
            return "protect-memory"
    return None


def _reserves_fewer_cpus(context: PlanContext, step: Step) -> bool:
    if recorded := _recorded_platform(context.host, "kubelet"):
        return len(context.layout.platform) < len(recorded)
    settings, planned = most_reserving(context.host, reserved_millicores), step.args.get("reserved_cpus")
    return bool(settings and planned and 1000 * len(CpuSet.parse(str(planned))) < reserved_millicores(settings))


def _platform_so_far(host: Host) -> CpuSet:
    return next(filter(None, (_recorded_platform(host, area) for area in ("daemons", "pods", "kubelet"))), NO_CPUS)


def _recorded_platform(host: Host, area: str) -> CpuSet:
    kept = host.kept.get(area)
    return CpuSet.parse(kept.layout.get("platform", "")) & host.topology.online if kept else NO_CPUS


def _cpus_of(pod: Pod) -> CpuSet:
    return CpuSet.union(each.cpus for each in pod.workloads) or pod.cpus
