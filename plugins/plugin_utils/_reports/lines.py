# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's report, as lines for a terminal."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from ...module_utils._core.status import STATUSES, Report, was_examined
from ...module_utils._core.wording import some
from .._summary import finding_names
from .._terminal import WIDTH, allocatable_lines, cpu_map, declared_text, finding_lines, wrapped

_GUESSED = {"default": "by default", "running kubelet": "as the kubelet reserves them"}


def host_lines(report: Report, others: Sequence[str] = ()) -> list[str]:
    """`others` are the hosts with the same findings."""
    name = report["name"]
    source = f" (from {report['root']})" if report.get("root") and not others else ""
    paragraphs = _paragraphs(report) if was_examined(report) else [wrapped(report["reason"])]
    *heading, last = wrapped(f"{some([name, *others])}: {report['status']}{source}", "== ")
    example = wrapped(f"The same on {len(others) + 1} hosts. These details are {name}'s.") if others else []
    body = (line for lines in paragraphs if lines for line in (*lines, ""))
    return [*heading, f"{last} ".ljust(WIDTH, "="), *example, *body]


def likeness(report: Report) -> Hashable:
    unchecked = tuple(gap.partition(": ")[0] for gap in report.get("unchecked", ()))
    return report["status"], report["reason"], finding_names(report), unchecked, *report.get("layout", {}).values()


def by_status(reports: Sequence[Report], statuses: Sequence[str] = STATUSES) -> dict[str, list[str]]:
    """The hosts' names, worst status first."""
    names = {status: [report["name"] for report in reports if report["status"] == status] for status in statuses}
    return {status: own for status, own in names.items() if own}


def tally_line(hosts: Mapping[str, Sequence[str]]) -> str:
    return "Hosts: " + ", ".join(f"{len(names)} {status}" for status, names in hosts.items())


def undeclared(report: Report) -> str:
    """What the host was judged by, where nobody has said what it should be."""
    settings = ((name, report["declaration"].get(name)) for name in ("platform", "platform_memory"))
    guesses = [
        f"{name} {declared_text(each['value'])}, {_GUESSED[each['source']]}"
        for name, each in settings
        if each and each["value"] and each["source"] in _GUESSED
    ]
    return f"Not declared, so judged with {'; '.join(guesses)}." if guesses else ""


def _paragraphs(report: Report) -> list[list[str]]:
    ignored = wrapped(", ".join(finding["id"] for finding in report["ignored"]), "ignored: ")
    return [
        [*cpu_map(report), *wrapped(undeclared(report)), *allocatable_lines(report, "current")],
        finding_lines(report["findings"]),
        [*ignored, *(line for gap in report["unchecked"] for line in wrapped(gap, "unchecked: "))],
    ]
