# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the kernel's housekeeping."""

from __future__ import annotations

from typing import cast

from ..._core.findings import WARNING, Problem, Unchecked, check
from ..._host.audit_context import AuditContext
from .. import remedies
from ..concern import not_in_copy
from .settings import CONCERN, FIXED, OPTION, SAME_PAGE_MERGING, Kernel, label


@check("kernel-not-quiet", WARNING)
def kernel_not_quiet(context: AuditContext) -> Problem | None:
    """With `coresplit_quiet_kernel`, a kernel setting lets housekeeping reach dedicated CPUs."""
    kernel = _kernel(context)
    changes = kernel.changes(context.declaration, context.layout, context.host.topology, {}) if kernel else []
    evidence = [f"{change.target} is {change.before}, not {change.after}" for change in changes]
    message = "The kernel's housekeeping may interrupt dedicated CPUs."
    return Problem(message, evidence, remedies.converge(context, "irqs")) if evidence else None


@check("quiet-kernel-rival", WARNING, by_hand=True)
def quiet_kernel_rival(context: AuditContext) -> Problem | None:
    """With `coresplit_quiet_kernel`, a running TuneD's profile has another value for one of its settings."""
    if not context.declaration.settings.get(OPTION):
        return None
    ours = {label(path): value for path, value in FIXED.items()}
    evidence = [str(each) for each in context.tuned_settings(ours) if each.value != ours[each.key]]
    message = "TuneD undoes part of the quiet kernel whenever it starts."
    return Problem(message, evidence, remedies.EDIT_TUNED_PROFILE) if evidence else None


@check("same-page-merging-on", WARNING, by_hand=True)
def same_page_merging_on(context: AuditContext) -> Problem | None:
    """With `coresplit_quiet_kernel`, the kernel merges identical pages (KSM), which interrupts the CPUs that use them.
    `converge` leaves it on, since the host may depend on the memory that it saves."""
    kernel = _kernel(context)
    if not (kernel and kernel.merges_pages):
        return None
    return Problem(
        "The kernel merges identical pages, which interrupts the CPUs that use them.",
        [f"{SAME_PAGE_MERGING} is 1"],
        "# On the host, if it has memory to spare, stop what turned it on, such as ksmtuned. Then:\n"
        f"echo 0 > {SAME_PAGE_MERGING}",
    )


def _kernel(context: AuditContext) -> Kernel | None:
    if not context.declaration.settings.get(OPTION):
        return None
    kernel = cast("Kernel", context.require(CONCERN))
    if not kernel.is_known:
        raise Unchecked(not_in_copy("the kernel's settings"))
    return kernel
