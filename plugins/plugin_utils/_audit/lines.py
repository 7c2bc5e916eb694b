# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's report, as lines for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._core.status import STATUSES, Report, was_examined
from ...module_utils._core.wording import plain
from .._terminal import WIDTH, cpu_map, finding_lines, wrapped


def host_lines(report: Report) -> list[str]:
    source = f" (from {report['root']})" if report.get("root") else ""
    paragraphs = _paragraphs(report) if was_examined(report) else [wrapped(report["reason"])]
    heading = plain(f"== {report['name']}: {report['status']}{source} ").ljust(WIDTH, "=")
    return [heading, *(line for lines in paragraphs if lines for line in (*lines, ""))]


def tally(reports: Sequence[Report]) -> dict[str, int]:
    """How many hosts have each status, worst first."""
    counts = Counter(report["status"] for report in reports)
    return {status: counts[status] for status in STATUSES if counts[status]}


def tally_line(reports: Sequence[Report]) -> str:
    return "Hosts: " + ", ".join(f"{number} {status}" for status, number in tally(reports).items())


def _paragraphs(report: Report) -> list[list[str]]:
    ignored = wrapped(", ".join(finding["id"] for finding in report["ignored"]), "ignored: ")
    return [
        [*cpu_map(report), *_allocatable_lines(report["allocatable"])],
        finding_lines(report["findings"]),
        [*ignored, *(line for gap in report["unchecked"] for line in wrapped(gap, "unchecked: "))],
    ]


def _allocatable_lines(allocatable: Mapping[str, Any]) -> list[str]:
    known = [
        f"{label} {figures['cpu']:g} CPUs and {figures['memory_ki']}Ki"
        for label, figures in (("now", allocatable["current"]), ("planned", allocatable["planned"]))
        if figures
    ]
    return [f"Allocatable: {'; '.join(known)}"] if known else []
