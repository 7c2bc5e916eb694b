# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the audit's first task leaves for the others, in a registered variable of each host."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...module_utils._core.status import REFUSED, UNCHECKED, UNREACHABLE, Report
from .report import bare

VARIABLE = "_coresplit_audit"


def pack(report: Report, play: str) -> dict[str, str]:
    # As one text, which Ansible neither walks nor templates on its way to the next task.
    return {"report": json.dumps(report), "play": play}


def unpack(registered: Mapping[str, Any] | None, name: str, play: str, time: str) -> Report:
    """A host's report, whatever became of its task. A result left by an earlier play is not a result of this one."""
    if registered and registered.get("play") == play:
        report: Report = json.loads(str(registered["report"]))
        return report
    if registered and (registered.get("failed") or registered.get("unreachable")):
        return of_failure(registered, name, time)
    return bare(name, time, UNCHECKED, "The audit did not get to this host.")


def of_failure(result: Mapping[str, Any], name: str, time: str) -> Report:
    reason = f"{result.get('msg') or 'The task failed.'} {result.get('module_stderr') or ''}"
    return bare(name, time, UNREACHABLE if result.get("unreachable") else REFUSED, " ".join(reason.split()))
