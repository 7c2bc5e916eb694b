# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the watcher."""

from __future__ import annotations

from ...._core.findings import ERROR, WARNING, Problem, check
from ...._host.audit_context import AuditContext
from ... import remedies
from ..pods.pool_findings import pools_of
from .settings import SERVICE, asks_for_watch


@check("watcher-not-running", ERROR)
def watcher_not_running(context: AuditContext) -> Problem | None:
    """The watcher is declared and does not run, so new platform and isolated pods start on application CPUs. It is a
    warning on a host with no pools."""
    pools = pools_of(context)
    if not (pools or asks_for_watch(context.declaration.settings)):
        return None
    context.require("processes")
    if any(SERVICE in process.units for process in context.host.processes or ()):
        return None
    effect = "new platform and isolated pods start on application CPUs" if pools else "new scopes are not confined"
    fix = f"# On the host, `journalctl --unit {SERVICE}` says why it ended.\n"
    return Problem(
        f"The watcher is not running, so {effect}.",
        [f"No process runs in {SERVICE}"],
        fix + remedies.converge(context, "pods" if pools else "daemons"),
        None if pools else WARNING,
    )
