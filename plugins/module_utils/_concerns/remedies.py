# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fixes, as shell that can be pasted: the distribution's own where it has one, and otherwise this collection's."""

from __future__ import annotations

import shlex

from .._core.declaration import DEFAULT_AREAS
from .._host.audit_context import AuditContext
from .._host.distributions.registry import distribution_of
from .._host.distributions.shell import host_word

EDIT_TUNED_PROFILE = (
    "# On the host, take these settings out of the TuneD profile, as docs/tuned.md shows. Then:\n"
    "systemctl restart tuned\n"
    "# On the controller, converge again."
)


def converge(context: AuditContext, area: str, *options: str) -> str:
    """Have this collection mend an area. Where another tool owns the kubelet's files, they are left alone."""
    left_out = area in DEFAULT_AREAS and area not in context.declaration.manage
    areas = [*context.declaration.manage, *([area] if left_out else [])]
    if area != "kubelet" and distribution_of(context.host).owns_kubelet:
        areas = [each for each in areas if each != "kubelet"]
    if tuple(areas) != context.declaration.manage:
        options += ("-e", f"coresplit_manage={','.join(areas)}")
    command = shlex.join(["ansible-playbook", "coresplit.aio.converge", *options])
    lines = [f"{command} --limit={host_word(context)}"]
    if left_out:
        lines.insert(0, f"# coresplit_manage leaves out {area}. Unless another tool is to mend it:")
    return "\n".join(lines)


def live_fix(context: AuditContext, area: str) -> str:
    """For what is wrong in the kernel, which needs no change to the kubelet."""
    return "\n".join([converge(context, area), *distribution_of(context.host).live_advice(context)])


def kubelet_fix(context: AuditContext) -> str:
    """For what is wrong in the kubelet's settings, by the tool that owns them."""
    return distribution_of(context.host).kubelet_fix(context) or converge(context, "kubelet")


def quota_fix(context: AuditContext) -> str:
    distribution = distribution_of(context.host)
    consents = ("-e", "coresplit_allow=kubelet_restart,override_owner") if distribution.owns_kubelet else ()
    return distribution.quota_fix(context) or converge(context, "kubelet", *consents)
