# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about NICs' queues."""

from __future__ import annotations

from typing import cast

from ..._core.findings import WARNING, Problem, Unchecked, check
from ..._core.steps import KUBELET_RESTART, LINK_RESET
from ..._host.audit_context import AuditContext
from .. import remedies
from ..concern import not_in_copy
from .declared import CONCERN, OPTION, changes, wanted
from .ethtool import Nics


@check("nic-queues-differ", WARNING)
def nic_queues_differ(context: AuditContext) -> Problem | None:
    """A NIC has another number of queues than `coresplit_nic_queues` gives it."""
    if not (given := context.declaration.settings.get(OPTION)):
        return None
    nics = cast("Nics", context.require(CONCERN))
    if not nics.is_known:
        raise Unchecked(not_in_copy("the NICs' queues"))
    found = changes(nics, wanted(nics, given, context.layout, f"coresplit_{OPTION}"))
    evidence = [f'{change.target} has "{change.before}", not "{change.after}"' for change in found]
    fix = remedies.converge(context, "irqs", "-e", f"coresplit_allow={KUBELET_RESTART},{LINK_RESET}")
    return Problem("NICs do not have their declared number of queues.", evidence, fix) if evidence else None


@check("nic-queues-rival", WARNING, by_hand=True)
def nic_queues_rival(context: AuditContext) -> Problem | None:
    """With `coresplit_nic_queues`, a running TuneD's profile sets NICs' queues too."""
    tuned = context.tuned_settings(["channels"]) if context.declaration.settings.get(OPTION) else []
    message = "TuneD sets NICs' queues too, and each change resets a link."
    return Problem(message, list(map(str, tuned)), remedies.EDIT_TUNED_PROFILE) if tuned else None
