# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about live isolation."""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.declaration import Declaration
from ...._core.findings import ERROR, INFO, WARNING, Problem, check
from ...._core.wording import some
from ...._host.audit_context import AuditContext
from ... import remedies
from .claims import Claim
from .settings import APPLICATION, ISOLATED, OPTION, Isolation
from .tree import MEMBER

CONCERN = "partitions"


@dataclass(frozen=True)
class Facts:
    """Of a host where live isolation is in force, or has left something behind."""

    isolation: Isolation
    missing: dict[Claim, str]  # With what the kernel says of each.
    blocked: dict[Claim, str]  # With the reason.


@check("partition-missing", ERROR)
def partition_missing(context: AuditContext) -> Problem | None:
    """Live isolation is in force, and a pod that has its CPUs to itself has no valid cpuset partition. The kernel
    then balances load and runs its own work there."""
    facts = _facts(context)
    if facts is None or not facts.missing:
        return None
    return Problem(
        f"The CPUs of {some(claim.title for claim in facts.missing)} are not isolated.",
        [
            f"{claim.title} has CPUs {claim.cpus}, and "
            + ("no partition" if state == MEMBER else f'its cpuset.cpus.partition reads "{state}"')
            for claim, state in facts.missing.items()
        ],
        remedies.converge(context, "pods", "-e", "coresplit_allow=pod_move"),
    )


@check("partition-blocked", WARNING, by_hand=True)
def partition_blocked(context: AuditContext) -> Problem | None:
    """A pod cannot get a cpuset partition, because another pod, a pinned process or a cgroup also has its CPUs, or
    because no application CPU would be left. It gets one when that ends."""
    facts = _facts(context)
    if facts is None or not facts.blocked:
        return None
    return Problem(
        f"The CPUs of {some(claim.title for claim in facts.blocked)} cannot be isolated.",
        [describe_blocked(claim, reason) for claim, reason in facts.blocked.items()],
        "# Give each pod CPUs of its own with a map in coresplit_isolated_pods, move what is pinned there,\n"
        "# and leave one application CPU that no pod has alone.",
    )


@check("live-isolation-idle", INFO)
def live_isolation_idle(context: AuditContext) -> Problem | None:
    """`coresplit_live_isolation` names a function whose CPUs no pod can have to itself on this host."""
    causes = idle_functions(context.declaration, "coresplit_")
    message = "Live isolation has nothing to isolate."
    return Problem(message, causes, f"# Set those, or take the function out of coresplit_{OPTION}.") if causes else None


def idle_functions(declaration: Declaration, prefix: str) -> list[str]:
    settings = declaration.settings
    lacking = {
        ISOLATED: "" if settings.get("isolated_pods") else f"{prefix}isolated_pods names no pod",
        APPLICATION: "" if declaration.cpu_manager_policy == "static" else f"{prefix}cpu_manager_policy is not static",
    }
    return [f"{prefix}{OPTION} has {each}, but {lacking[each]}." for each in settings.get(OPTION, ()) if lacking[each]]


def describe_blocked(claim: Claim, reason: str) -> str:
    return f"Pod {claim.title} gets no partition of CPUs {claim.cpus}: {reason}."


def _facts(context: AuditContext) -> Facts | None:
    if not context.declaration.settings.get(OPTION):
        return None
    context.require("cgroups")
    facts: Facts | None = context.host.facts.get(CONCERN)
    return facts
