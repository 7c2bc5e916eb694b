# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The platform's size. It is measured and judged, and never changed from here."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...._core.changes import FILE, Change
from ...._core.history import History
from ...._host.audit_context import AuditContext
from ...._host.host import Host
from ...._host.sizing import history
from ...._host.sizing.meter import measure_memory
from ...._host.sizing.roster import take_roster
from ...._system import files
from ...._system.machine import Machine
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern
from . import findings
from .members import platform_pods


class Sizing(Concern):
    name = "sizing"
    area = "daemons"
    findings = (findings,)
    undo_summary = "Remove the history of the platform's load"

    def observe(self, machine: Machine) -> History:
        return history.load(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        """Any pod may be a platform pod under the declaration that the capture is later judged by."""
        measure_memory(machine, take_roster(host, (), host.topology.online, host.running_pods))
        past = history.load(machine)
        return {history.PATH: history.as_text(past)} if past.hours else {}

    def prepare_audit(self, context: AuditContext) -> AuditContext:
        host, declaration, layout = context.host, context.declaration, context.layout
        pods = platform_pods(host, declaration, layout)
        return replace(context, roster=take_roster(host, declaration.exempt_units, layout.platform, pods))

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        """Words stand in for its text, which would fill the diff and may be damaged."""
        if session.machine.exists(history.PATH) and session.begin([Change(FILE, history.PATH, "the history\n", None)]):
            files.put(session.machine, history.PATH, None)
        if not session.check_mode:
            files.remove_draft(session.machine, history.PATH)  # The watcher may have been killed as it wrote.
