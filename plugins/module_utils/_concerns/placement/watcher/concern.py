# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The split is kept between runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...._core.declaration import Applied
from ...._host.host import Host
from ...._system import files
from ...._system.machine import Machine
from ...._system.program import Unit
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern
from . import findings, settings
from .settings import keeps_split


class Watcher(Concern):
    name = "watcher"
    area = "daemons"
    unit_areas = ("daemons", "pods", "quota", "irqs")
    options = settings.OPTIONS
    findings = (findings,)
    undo_summary = "Remove the metrics file"

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {"watch": keeps_split(settings), "metrics_file": "", "ignore_findings": []}

    def units(self, machine: Machine, host: Host, applied: Applied) -> Iterable[Unit]:
        return [settings.unit()] if keeps_split(applied.options) else []

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        """The watcher removes it as it stops, unless it was killed."""
        path = str((record.applied and record.applied.options.get("metrics_file")) or "")
        if path and session.begin(files.file_changes(session.machine, {path: None})):
            files.put(session.machine, path, None)
