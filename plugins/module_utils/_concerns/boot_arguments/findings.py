# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the boot arguments that this collection sets."""

from __future__ import annotations

from ..._core.audit_context import AuditContext
from ..._core.findings import REBOOT_PENDING, WARNING, Problem, check

CONCERN = "boot_arguments"


@check(REBOOT_PENDING, WARNING, by_hand=True)
def reboot_pending(context: AuditContext) -> Problem | None:
    """Boot arguments have been written, and the running kernel has others."""
    pending: str | None = context.host.facts.get(CONCERN)
    if pending is None:
        return None
    return Problem(
        "New boot arguments are waiting for a reboot.",
        [f"The boot loader has been given: {pending or 'none of ours'}"],
        "# On the host, with a console at hand if they are untried:\nsystemctl reboot",
    )
