# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pods run on the CPUs that the rule gives them."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.cgroups import ancestors
from ..._core.cpuset import CpuSet
from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.host import Host
from ..._core.process_groups import group_processes
from ..._core.steps import Step
from ..._system.session import Session
from ..concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..cpusets.concern import can_confine, cpuset_step
from ..cpusets.request import is_static, tree_of
from . import exclusive_findings, findings
from .confine import outlives_kubelet_start
from .guards import guard_vms


class Pods(Concern):
    name = area = "pods"
    uses = (*LAYOUT_OPTIONS, "labels")
    requires = ("kubelet",)
    findings = (findings, exclusive_findings)

    def guard(self, context: PlanContext) -> None:
        host, wanted = context.host, context.layout.pods
        if self.area in context.areas and host.cgroups:
            groups = group_processes(host.processes or (), context.declaration.exempt_units)
            tree = host.cgroups.cpusets
            roots = CpuSet.union(tree[root].effective for root in host.cgroups.pod_roots if root in tree)
            guard_vms(context.declaration, groups, wanted - (_pod_cpus(host) or roots or wanted), context.prefix)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if can_place_pods(context):
            yield from placing_steps(context, context.layout.pods, context.after("kubelet"))

    def apply(self, session: Session, step: Step) -> None:
        cpusets.run(session, step.args)


def can_place_pods(context: PlanContext) -> bool:
    """At boot, the pods' cgroups are not there until the kubelet has made them."""
    return can_confine(context.host) and (not context.at_boot or bool(tree_of(context.host).pod_roots))


def placing_steps(context: PlanContext, allowed: CpuSet, after_restart: bool) -> list[Step]:
    host, online = context.host, context.host.topology.online
    static = context.declaration.cpu_manager_policy == "static" if after_restart else is_static(host)
    cpus = online if static else allowed
    step = cpuset_step(context, "pods", f"Let pods run on CPUs {cpus}", {"workload": "pods", "cpus": str(cpus)}, static)
    done = {change for each in context.earlier for change in each.changes}
    undone_by_restart = after_restart and cpus != online and not outlives_kubelet_start(tree_of(host))
    return [step] if undone_by_restart or not done.issuperset(step.changes) else []


def widening_steps(context: PlanContext) -> list[Step]:
    """Before a kubelet restart: a static CPU manager needs every CPU, and on v1 any kubelet needs wide parents."""
    host, tree, online = context.host, context.host.cgroups, context.host.topology.online
    if tree is None:
        return []
    parents = (parent for root in tree.pod_roots for parent in ancestors(root) if parent in tree.cpusets)
    to_static = context.declaration.cpu_manager_policy == "static"
    if not to_static and all(tree.cpusets[path].effective == online for path in parents):
        return []
    static = is_static(host)
    cpus = online if static else _pod_cpus(host) | context.layout.pods
    step = cpuset_step(context, "widen", f"Open CPUs {cpus} to pods", {"workload": "pods", "cpus": str(cpus)}, static)
    return [step] if step.changes else []


def _pod_cpus(host: Host) -> CpuSet:
    return CpuSet.union(pod.cpus for pod in host.pods or ())
