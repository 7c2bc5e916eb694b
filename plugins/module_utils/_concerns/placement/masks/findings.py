# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the masks that pods have chosen for themselves."""

from __future__ import annotations

from collections.abc import Sequence

from ...._core.cgroups import Cgroups
from ...._core.findings import INFO, Problem, check
from ...._core.masks import chosen_masks
from ...._core.pods import Pod
from ...._core.processes import Process
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.host import THREADS


@check("pods-self-pinned", INFO, "cgroups", "processes", "pods")
def pods_self_pinned(
    context: AuditContext, cgroups: Cgroups, processes: Sequence[Process], pods: Sequence[Pod]
) -> Problem | None:
    """Threads in a container have a mask that is narrower than its cpuset, and that looks like its own choice.
    `converge` leaves such masks alone."""
    trapped = (tid for each in context.trapping_masks for tid in each.tids)
    chosen = list(chosen_masks(processes, pods, cgroups, context.host.topology.boot_isolated, trapped))
    if not chosen:
        context.require_whole(THREADS)
        return None
    return Problem(
        f"Threads of {counted(len({pod.uid for pod, _, _ in chosen}), 'pod')} are pinned to some of their CPUs.",
        [
            f"{process.title} of {pod.title} has the mask {mask} on {counted(len(process.masks[mask]), 'thread')}"
            for pod, process, mask in chosen
        ],
        "# If the pod did not do this, free the PIDs with cpu_affinity's state: floating.",
    )
