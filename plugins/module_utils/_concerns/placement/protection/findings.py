# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the daemons' protection from reclaim."""

from __future__ import annotations

from typing import cast

from ...._core.cgroups import Cgroups
from ...._core.findings import WARNING, Problem, Unchecked, check
from ...._host.audit_context import AuditContext
from ... import remedies
from .reading import RECURSIVE, Protection
from .shielding import OPTION, shares, spelt

NAME = "protection"


@check("platform-memory-unprotected", WARNING, "cgroups")
def unprotected(context: AuditContext, cgroups: Cgroups) -> Problem | None:
    """`coresplit_protect_platform_memory` is on, and the daemons' pages can still be reclaimed for pods."""
    if not context.declaration.settings.get(OPTION):
        return None
    if not cgroups.unified:
        raise Unchecked(f"cgroup {cgroups.version} cannot protect memory from reclaim")
    protection, evidence = cast("Protection", context.require(NAME)), []
    for unit, share in shares(context.host, context.declaration, protection).items():
        has, ours = protection.in_force.get(unit), protection.ours.get(unit)
        if has is None:
            raise Unchecked(f"{unit} has no memory.min to read")
        if has < share:
            evidence.append(f"{unit} has memory.min {spelt(has)}, and should have {spelt(share)}")
        elif ours and not ours.for_units and not protection.recursive:
            evidence.append(f"{unit} protects none of its units, since cgroups are now mounted without {RECURSIVE}")
    if not evidence:
        return None
    message = "The daemons' memory is not protected from reclaim up to the platform memory."
    return Problem(message, evidence, remedies.converge(context, "daemons"))
