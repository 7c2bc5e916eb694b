# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refusals that protect what is already running on the cores that a layout would hand out."""

from __future__ import annotations

from ...._core.cgroups import in_kata_overhead
from ...._core.cpuset import CpuSet
from ...._core.declaration import OPENSTACK_LABEL, Declaration
from ...._core.errors import Refusal, quoted
from ...._core.layout import Layout
from ...._core.process_groups import ProcessGroups


def guard_pinned_threads(layout: Layout, groups: ProcessGroups, prefix: str) -> None:
    for kind, threads in (("poll thread", groups.poll_threads), ("vCPU", groups.pinned_vcpus)):
        for process, thread in threads:
            if thread.cpus & layout.platform:
                fix = f"give it to the vswitch with {prefix}vswitch_cpus" if thread.polls else "move the VM first"
                raise Refusal(
                    f'The platform set "{layout.platform}" takes CPU {thread.cpus}, which is held by the pinned {kind} '
                    f"{quoted(thread.name)} of {quoted(process.name)} (PID {process.pid}). "
                    f"Choose other CPUs with {prefix}platform_cpus, or {fix}."
                )


def guard_vms(declaration: Declaration, groups: ProcessGroups, gained: CpuSet, prefix: str) -> None:
    """`gained` is what pods would get that they do not have now."""
    vms = (process for process in groups.vms if not in_kata_overhead(process.cpuset))  # Those are pods.
    shared = gained & CpuSet.union(process.cpus for process in vms)
    if shared and declaration.openstack is None:
        raise Refusal(
            f"Pods would be widened onto CPUs {shared}, where VMs are running, and nothing tells whether this is an "
            f"OpenStack compute host. Set {prefix}labels: {{{OPENSTACK_LABEL}: enabled}} to keep pods on platform "
            "cores, or disabled to let them share."
        )
