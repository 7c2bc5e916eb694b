# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The whole plan for a host: every step, in the order that they run, or the reason to refuse."""

from __future__ import annotations

from .._concerns.kubelet import module as reserved
from .._concerns.pods.guards import guard_pinned_threads, guard_vms
from .._core.cpuset import CpuSet
from .._core.declaration import Declaration, write_options
from .._core.host import Host
from .._core.layout import Layout
from .._core.process_groups import group_processes
from .._core.resolve import as_applied
from .._core.steps import INSTALL_PACKAGES, Step
from .._formats.document import MissingYaml
from .._system.machine import Machine
from . import state
from .live_steps import live_steps, pod_cpus, widen_steps


def make_plan(machine: Machine, host: Host, declaration: Declaration, layout: Layout, prefix: str) -> list[Step]:
    try:
        host.require("applied", "platform", "cgroups", "processes", "pods")
        if {"kubelet", "pods", "quota"}.intersection(declaration.manage):
            host.require("kubelet")
        _guard(host, declaration, layout, prefix)
        steps = _kubelet_steps(machine, host, declaration, layout)
    except MissingYaml:
        package = "python3-yaml" if machine.exists("/etc/debian_version") else "python3-pyyaml"
        summary = f"Install {package}, to read the kubelet's files"
        return [Step("packages", "ansible.builtin.package", summary, {"names": [package]}, (INSTALL_PACKAGES,))]
    steps += live_steps(machine, host, declaration, layout, steps)
    if host.cgroups and declaration.manage:
        applied = as_applied(declaration, layout, host)
        if changes := state.pending_changes(machine, host, applied):
            args = {"declaration": applied.options, "layout": applied.layout}
            summary = "Record the declaration, and keep it across reboots"
            steps.append(Step("state", "cpu_split_state", summary, args, changes=tuple(changes)))
    return steps


def _kubelet_options(declaration: Declaration, layout: Layout) -> dict[str, object]:
    memory = write_options({"platform_memory": declaration.platform_memory})["platform_memory"]
    return {
        "reserved_cpus": str(layout.reserved),
        "reserved_memory": memory,
        "cpu_manager_policy": declaration.cpu_manager_policy,
        "strict_reservation": declaration.strict_reservation,
        "cpu_cfs_quota": declaration.cfs_quota != "disabled" if "quota" in declaration.manage else None,
    }


def _guard(host: Host, declaration: Declaration, layout: Layout, prefix: str) -> None:
    groups = group_processes(host.processes or (), declaration.exempt_units)
    guard_pinned_threads(layout, groups, prefix)
    if "pods" in declaration.manage and host.cgroups:
        cpusets = host.cgroups.cpusets
        roots = CpuSet.union(cpusets[root].effective for root in host.cgroups.pod_roots if root in cpusets)
        guard_vms(declaration, groups, layout.pods - (pod_cpus(host) or roots or layout.pods), prefix)


def _kubelet_steps(machine: Machine, host: Host, declaration: Declaration, layout: Layout) -> list[Step]:
    # A live host with no kubelet is a first install. A copy with none may only be incomplete.
    if "kubelet" not in declaration.manage or not (host.kubelet or machine.live):
        return []
    args = _kubelet_options(declaration, layout)
    found = reserved.plan(machine, host, args)
    if not found.pending:
        return []
    what = f"CPUs {layout.reserved} and the platform memory reserved, policy {declaration.cpu_manager_policy}"
    summary = f"Leave the kubelet's settings staged: {what}" if found.staged else f"Restart the kubelet with {what}"
    step = Step("kubelet", "kubelet_reserved", summary, args, found.needs, found.affected_pods, found.changes)
    return [*widen_steps(machine, host, declaration, layout), step]
