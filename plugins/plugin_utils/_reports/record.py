# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a task leaves about its host for the task that reports on all, in a registered variable."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._core.status import REFUSED, UNCHECKED, UNREACHABLE, Report
from .report import bare


def unpack(registered: Mapping[str, Any] | None, name: str, play: str, time: str) -> Report:
    """A host's report, whatever became of its task. A result left by an earlier play is not a result of this one."""
    if registered and registered.get("play") == play and "report" in registered:
        report: Report = registered["report"]
        return report
    if registered and (registered.get("failed") or registered.get("unreachable")):
        return of_failure(registered, name, time)
    return bare(name, time, UNCHECKED, "The run did not get to this host.")


def of_failure(result: Mapping[str, Any], name: str, time: str) -> Report:
    reason = f"{result.get('msg') or 'The task failed.'} {result.get('module_stderr') or ''}"
    return bare(name, time, UNREACHABLE if result.get("unreachable") else REFUSED, " ".join(reason.split()))
