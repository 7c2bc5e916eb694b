# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's status in a report. The controller's audit and the watcher's give it alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .wording import counted

Report = Mapping[str, Any]

FAILED = "failed"
UNREACHABLE = "unreachable"
REFUSED = "refused"
UNCHECKED = "unchecked"
WARNING = "warning"
INCOMPLETE = "incomplete"
HEALTHY = "healthy"
STATUSES = (FAILED, UNREACHABLE, REFUSED, UNCHECKED, WARNING, INCOMPLETE, HEALTHY)  # Worst first.
PASSING = (WARNING, INCOMPLETE, HEALTHY)

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def was_examined(report: Report) -> bool:
    return "findings" in report


def count(report: Report, severity: str) -> int:
    return sum(finding["severity"] == severity for finding in report["findings"])


def judge(facts: Report) -> tuple[str, str]:
    """The status, and the reason for it."""
    for severity, status in (("error", FAILED), ("warning", WARNING)):
        ids = [finding["id"] for finding in facts["findings"] if finding["severity"] == severity]
        if ids:
            return status, f"{counted(len(ids), severity)}: {', '.join(ids)}"
    if facts["unchecked"]:
        return INCOMPLETE, "No error or warning, but not everything could be checked"
    return HEALTHY, "No error or warning"
