# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pods run on the CPUs that the rule gives them: all on one set, or each in its pool."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from ...._core.cgroups import ancestors, in_kata_overhead
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.declaration import LAYOUT_OPTIONS, OPENSTACK_LABEL, Applied, Declaration
from ...._core.errors import Refusal
from ...._core.layout import Layout
from ...._core.process_groups import ProcessGroups
from ...._core.steps import MOVED, POD_MOVE, AffectedPod, Step
from ...._core.wording import some
from ...._host.audit_context import AuditContext
from ...._host.host import Host, is_static
from ...._system.machine import Machine
from ...._system.program import Unit
from ...._system.session import Session
from ...concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..cpusets.concern import can_confine, cpuset_step
from ..cpusets.request import tree_of
from ..cpusets.writing import read_drop_ins
from ..watcher import settings as watcher
from . import declared, findings, pins, pool_file, pool_findings
from .confine import assignable, has_limit, open_now, outlives_kubelet_start, static_limit
from .demand import describe_pools, platform_requests
from .pools import Pools


class Pods(Concern):
    name = area = "pods"
    options = declared.OPTIONS
    uses = (*LAYOUT_OPTIONS, "labels", *watcher.OPTIONS)
    requires = ("kubelet",)
    findings = (findings, pool_findings)

    def observe(self, machine: Machine) -> pool_file.PoolFile | None:
        # A damaged file is as good as none: the plan writes it again.
        with contextlib.suppress(Refusal):
            return pool_file.load(machine)
        return None

    def describe(self, machine: Machine, host: Host) -> Mapping[str, object]:
        stored = host.facts.get(self.name)
        return {"pools": describe_pools(host, stored.pools) if stored else None}

    def prepare_audit(self, context: AuditContext) -> AuditContext:
        host, layout = context.host, context.layout
        with contextlib.suppress(Refusal):  # The plan reports it.
            if (dedicated := layout.vswitch | layout.isolated) and (pools := pool_findings.pools_of(context)):
                cpus = {pod.uid: pools.cpus_of(pod) & dedicated for pod in host.running_pods}
                return replace(context, assigned_cpus={uid: each for uid, each in cpus.items() if each})
        return context

    def guard(self, context: PlanContext) -> None:
        host, wanted = context.host, context.layout.pods
        if self.area in context.areas and host.cgroups:
            groups = host.groups(context.declaration.exempt_units)
            tree = host.cgroups.cpusets
            roots = CpuSet.union(tree[root].effective for root in host.cgroups.pod_roots if root in tree)
            if context.declaration.cpu_manager_policy == "static":
                wanted = _declared_limit(context)
            if pools := _wanted_pools(context):
                wanted = CpuSet.union([pools.default, *map(pools.cpus_of, host.pods or ())])
            _guard_vms(context.declaration, groups, wanted - (_pod_cpus(host) or roots or wanted), context.prefix)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if can_place_pods(context):
            yield from _placing_steps(context, context.after("kubelet"))

    def surround(self, context: PlanContext, steps: list[Step]) -> list[Step]:
        if not any(step.stage == "kubelet" for step in steps):
            return steps
        if self.area in context.areas:
            return [*_widening_steps(context), *steps]
        return [*steps, *_keep_pods_in_place(context)] if self.area in context.declaration.manage else steps

    def apply(self, session: Session, step: Step) -> None:
        cpusets.run(session, step.args)

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        """Pools need the watcher, and a kubelet's start widens a cpuset that systemd does not hold."""
        if host.facts.get(self.name):
            return False
        is_wide = applied.layout["pods"] == str(applied.online)
        return is_wide or host.cgroups is None or outlives_kubelet_start(host.cgroups)

    def plan_give_up(self, context: PlanContext) -> Iterator[Step]:
        if can_place_pods(context):
            cpus = context.host.topology.online
            summary = f"Let pods run on CPUs {cpus}, since they are no longer managed"
            entry = {"workload": "pods", "cpus": str(cpus), "pools": False, "keep_pinned": True}
            step = cpuset_step(context, "give-up-pods", summary, entry, is_static(context.host))
            yield from [step] if step.changes else []

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return declared.UNSET

    def units(self, machine: Machine, host: Host, applied: Applied) -> Iterable[Unit]:
        has_pools = declared.asks_for_pools(applied.options) and not host.traits.places_pods
        return [watcher.unit()] if has_pools else []


def open_pods(session: Session, host: Host) -> None:
    cpusets.run(session, {"cgroups": [{"workload": "pods", "cpus": str(host.topology.online), "pools": False}]})


def can_place_pods(context: PlanContext) -> bool:
    """At boot, the pods' cgroups are not there until the kubelet has made them."""
    return can_confine(context.host) and (not context.at_boot or bool(tree_of(context.host).pod_roots))


def _guard_vms(declaration: Declaration, groups: ProcessGroups, gained: CpuSet, prefix: str) -> None:
    """`gained` is what pods would get that they do not have now."""
    vms = (process for process in groups.vms if not in_kata_overhead(process.cpuset))  # Those are pods.
    shared = gained & CpuSet.union(process.cpus for process in vms)
    if shared and declaration.openstack is None:
        raise Refusal(
            f"Pods would be widened onto CPUs {shared}, where VMs are running, and nothing tells whether this is an "
            f"OpenStack compute host. Set {prefix}labels: {{{OPENSTACK_LABEL}: enabled}} to keep pods on platform "
            "cores, or disabled to let them share."
        )


def _placing_steps(context: PlanContext, after_restart: bool) -> list[Step]:
    host, online = context.host, context.host.topology.online
    static = context.declaration.cpu_manager_policy == "static" if after_restart else is_static(host)
    if pools := _wanted_pools(context):
        step = _pool_step(context, pools, static)
        step = _with_kubelets_moves(context, step) if static and after_restart else step
        # A restart can change which pods have exclusive CPUs.
        return [step] if step.changes or after_restart else []
    cpus = _static_cpus(context, after_restart) if static else context.layout.pods
    step = cpuset_step(context, "pods", f"Let pods run on CPUs {cpus}", _entry(context, cpus), static)
    step = replace(step, warnings=(*step.warnings, *_idle_pattern_warnings(context, cpus)))
    step = _with_kubelets_moves(context, step) if static and after_restart else step
    done = {change for each in context.earlier for change in each.changes}
    undone_by_restart = after_restart and cpus != online and not outlives_kubelet_start(tree_of(host))
    opened = any(each.stage == "widen" and each.args != step.args for each in context.earlier)
    return [step] if undone_by_restart or opened or step.needs or not done.issuperset(step.changes) else []


def _widening_steps(context: PlanContext) -> list[Step]:
    """Before a kubelet restart: a static CPU manager needs every CPU, and on v1 any kubelet needs wide parents."""
    host, tree, online = context.host, context.host.cgroups, context.host.topology.online
    if tree is None or _wanted_pools(context):  # Exclusive CPUs come from the application pool.
        return []
    parents = (parent for root in tree.pod_roots for parent in ancestors(root) if parent in tree.cpusets)
    to_static = context.declaration.cpu_manager_policy == "static"
    if not to_static and all(tree.cpusets[path].effective == online for path in parents):
        return []
    static = is_static(host)
    if to_static:  # What is open now stays open until the kubelet has moved its containers.
        cpus = open_now(host, tree) | _declared_limit(context) | (assignable(host) & online if static else NO_CPUS)
    else:
        cpus = online if static else _pod_cpus(host) | context.layout.pods
    step = cpuset_step(context, "widen", f"Open CPUs {cpus} to pods", _entry(context, cpus), static)
    return [step] if step.changes else []


def _keep_pods_in_place(context: PlanContext) -> list[Step]:
    """For a run that leaves the pods' area out: put back what the restart resets, and change nothing more."""
    if _widening_steps(context):
        raise Refusal(
            "The kubelet cannot restart with these settings while the pods' cpusets are narrow, and this run leaves "
            "them alone. Run coresplit.aio.converge with --tags kubelet,pods."
        )
    kept = context.host.kept.get("pods")
    if kept is None or not can_place_pods(context):
        return []
    layout = Layout(*(CpuSet.parse(kept.layout[each.name]) for each in fields(Layout)))
    recorded = replace(context, declaration=replace(context.declaration, settings=kept.options), layout=layout)
    return _placing_steps(recorded, after_restart=True)


def _entry(context: PlanContext, cpus: CpuSet) -> dict[str, object]:
    """The boot service has no consent, so it undoes no pin that has been made since the last run."""
    patterns = declared.platform_patterns(context.declaration.settings)
    at_home = pins.pinned_to_platform(context.host, context.layout.platform, patterns)
    keep = context.at_boot or [pod.title for pod in at_home]
    return {"workload": "pods", "cpus": str(cpus), "pools": False, **({"keep_pinned": keep} if keep else {})}


def _declared_limit(context: PlanContext) -> CpuSet:
    layout = context.layout
    return static_limit(context.host, layout, layout.reserved, bool(context.declaration.strict_reservation))


def _static_cpus(context: PlanContext, after_restart: bool) -> CpuSet:
    host = context.host
    if after_restart or host.kubelet is None:
        return _declared_limit(context)
    if context.at_boot and not has_limit(read_drop_ins(context.machine)):  # Only a run may begin to limit pods.
        return host.topology.online
    reserved = host.topology.online - assignable(host)
    return static_limit(host, context.layout, reserved, host.kubelet.settings.strict_reservation)


def _with_kubelets_moves(context: PlanContext, step: Step) -> Step:
    """Under the static policy, the restarted kubelet writes the cpuset of every container that shares CPUs."""
    host, layout = context.host, context.layout
    # A pool that has none of the shared CPUs is left whole by the kernel.
    closed = layout.reserved if context.declaration.strict_reservation and not _wanted_pools(context) else NO_CPUS
    earlier = (pod for each in context.earlier if each.stage == "kubelet" for pod in each.affected_pods)
    taken = closed | (layout.application if any(pod.reason == MOVED for pod in earlier) else NO_CPUS)
    undone = pins.pins_in_kubelets_way(host, tree_of(host), taken, read_drop_ins(context.machine), layout.trap)
    if not undone:
        return step
    moved = {(pod.namespace, pod.name): pod for pod in step.affected_pods}
    for pod in {pin.pod.uid: pin.pod for pin in undone}.values():
        detail = f"{pins.described(undone, pod)}; the kubelet will choose among CPUs {host.topology.online - closed}"
        moved[pod.namespace, pod.name] = AffectedPod(pod.namespace, pod.name, MOVED, detail)
    warnings = dict.fromkeys((*step.warnings, *pins.switch_warnings(undone, layout.vswitch, context.prefix)))
    return replace(step, needs=(POD_MOVE,), affected_pods=tuple(moved.values()), warnings=tuple(warnings))


def _idle_pattern_warnings(context: PlanContext, cpus: CpuSet) -> Iterator[str]:
    settings, prefix, lost = context.declaration.settings, context.prefix, context.layout.isolated - cpus
    if lost and settings.get("isolated_pods") and not declared.asks_for_pools(settings):
        yield (
            f"{prefix}isolated_pods does nothing without pools, so every pod is kept off isolated CPUs {lost}, even "
            f"those that match {some(settings['isolated_pods'])}. Set {prefix}pod_placement: pools."
        )


def _wanted_pools(context: PlanContext) -> Pools | None:
    return declared.wanted_pools(context.host, context.declaration, context.layout, context.prefix)


def _pool_step(context: PlanContext, pools: Pools, static: bool) -> Step:
    patterns = {pattern: str(cpus) for pattern, cpus in pools.patterns.items()}
    places = [f"{pattern} on CPUs {cpus}" for pattern, cpus in patterns.items()]
    summary = f"Put pods in pools: {', '.join([*places, f'any other on CPUs {pools.default}'])}"
    step = cpuset_step(context, "pods", summary, {**_entry(context, pools.default), "pools": patterns}, static)
    requests = platform_requests(context.host, pools, context.layout.platform)
    return replace(step, summary=f"{summary}. {str(requests).rstrip('.')}") if requests.total else step


def _pod_cpus(host: Host) -> CpuSet:
    return CpuSet.union(pod.cpus for pod in host.pods or ())
