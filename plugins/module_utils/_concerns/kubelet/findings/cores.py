# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about physical cores."""

from __future__ import annotations

from ...._core.findings import INFO, WARNING, Problem, check
from ...._core.layout import FUNCTIONS
from ...._host.audit_context import AuditContext
from ...._host.kubelet.state import Kubelet
from ... import remedies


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
