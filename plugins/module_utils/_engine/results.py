# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The model's values as plain data, for a module's result."""

from __future__ import annotations

from collections.abc import Mapping

from .._concerns.registry import CONCERNS
from .._core.cgroups import is_pod_or_below
from .._core.changes import CPUSET, MASK, MEMS, QUOTA, Change, as_diff
from .._core.cpuset import CpuSet
from .._core.declaration import Declaration, write_options
from .._core.layout import FUNCTIONS, Layout
from .._core.steps import OWN_MODULE, Step
from .._core.topology import Topology
from .._host.distributions import registry as distributions
from .._host.host import Host
from .._host.kubelet.allocatable import Allocatable
from .._system import lock
from .._system.machine import Machine

_MOST_THROTTLED = 50


def describe_step(step: Step) -> dict[str, object]:
    args = dict(step.args)
    if step.module == OWN_MODULE and step.concern and args:
        args = {"step": {"concern": step.concern, "stage": step.stage, "args": args}}
    return {
        "module": step.module,
        "needs": list(step.needs),
        "affected_pods": [dict(vars(pod)) for pod in step.affected_pods],
        "summary": step.summary,
        "warnings": list(step.warnings),
        "overload": list(step.overload),
        "only_pods": not step.needs and all(_ends_with_a_pod(change, step) for change in step.changes),
        "stage": step.stage,
        "area": step.area or None,
        "args": args,
        "diff": as_diff(step.changes),
    }


def _ends_with_a_pod(change: Change, step: Step) -> bool:
    if change.kind == MASK:
        return bool(step.affected_pods)
    return change.kind in (CPUSET, MEMS, QUOTA) and is_pod_or_below(change.target)


def describe_host(machine: Machine, host: Host) -> dict[str, object]:
    return {
        "name": host.name,
        "cgroups": host.cgroups.version if host.cgroups else None,
        "busy": lock.is_held(machine),
        **{key: value for concern in CONCERNS for key, value in concern.describe(machine, host).items()},
        **distributions.describe(host.distribution),
    }


def describe_topology(topology: Topology) -> dict[str, object]:
    by_node: dict[int | None, list[CpuSet]] = {}
    for core in topology.cores:
        by_node.setdefault(core.node, []).append(core.cpus)
    return {
        "online": str(topology.online),
        "boot_isolated": str(topology.boot_isolated),
        "nodes": [
            {"id": node, "cpus": str(CpuSet.union(cpus)), "cores": list(map(str, cpus))}
            for node, cpus in by_node.items()
        ],
    }


def describe_declaration(declaration: Declaration, layout: Layout) -> dict[str, Mapping[str, object]]:
    names = ("platform_memory", "cpu_manager_policy", "strict_reservation", "openstack", "cfs_quota")
    values = {function: getattr(layout, function) for function in FUNCTIONS}
    values.update({name: getattr(declaration, name) for name in (*names, "exempt_units", "manage")})
    values.update(declaration.settings)
    return {
        "openstack_compute" if name == "openstack" else name: {"value": value, "source": declaration.sources[name]}
        for name, value in write_options(values).items()
    }


def describe_allocatable(states: Mapping[str, Allocatable | None]) -> dict[str, object]:
    return {
        "allocatable": {state: each and each.as_figures() for state, each in states.items()},
        "allocatable_terms": {state: list(map(vars, each.terms)) if each else [] for state, each in states.items()},
    }


def describe_throttled(host: Host) -> list[dict[str, object]]:
    """Pods that still have a quota, by their most throttled cgroup."""
    rows = []
    for pod in host.pods or ():
        levels = [pod.bandwidth, *(container.bandwidth for container in pod.containers)]
        limited = [each for each in levels if each.quota_us is not None]
        throttled, periods = max(((each.throttled_periods, each.periods) for each in limited), default=(0, 0))
        if throttled:
            rows.append((throttled, periods, pod.namespace, pod.name))
    keys = ("throttled_periods", "periods", "namespace", "name")
    return [dict(zip(keys, row)) for row in sorted(rows, reverse=True)[:_MOST_THROTTLED]]
