# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about huge pages."""

from __future__ import annotations

from ..._core.findings import WARNING, Problem, check
from ..._core.quantity import format_bytes
from ..._host.audit_context import AuditContext
from ..._host.pages.counts import Pools, declared, describe, differing
from ..._host.pages.originals import CONCERN
from .. import remedies


@check("hugepages-differ", WARNING)
def hugepages_differ(context: AuditContext) -> Problem | None:
    """The kernel has other counts of huge pages than `coresplit_hugepages`."""
    pools: Pools = context.host.facts.get(CONCERN) or {}
    wrong = differing(declared(context.declaration.settings), pools)
    if not wrong:
        return None
    evidence = [f"Node {node} has {pools[size, node].pages} pages of {format_bytes(size)}" for size, node in wrong]
    return Problem(f"Huge pages should be {describe(wrong)}.", evidence, remedies.converge(context, CONCERN))
