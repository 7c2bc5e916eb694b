# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A whole run in a few figures: for a task's result, for `set_stats`, and as lines for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._core.findings import SEVERITIES
from ..module_utils._core.status import Report
from ..module_utils._core.wording import counted, some
from ._terminal import wrapped


def summarise(
    hosts: Mapping[str, Sequence[str]], reports: Iterable[Report], plans: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """`hosts` has the names by status, and `plans` the results of planning them."""
    return {
        "hosts": {status: list(names) for status, names in hosts.items() if names},
        "findings": spread(reports),
        "missing_consents": dict(Counter(name for plan in plans for name in plan.get("missing_consents", ()))),
        "affected_pods": sum(plan.get("affected_pods", 0) for plan in plans),
    }


def left_behind(endings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """What the hosts' last results tell beyond a status. A key is there only if it has something to say."""
    errors: dict[str, list[str]] = {}
    for name, ending in endings.items():
        for error in ending.get("errors", ()):
            errors.setdefault(error, []).append(name)
    parts = {
        "errors": [{"error": error, "hosts": names} for error, names in errors.items()],
        "harmed_pods": {name: each["harmed_pods"] for name, each in endings.items() if each.get("harmed_pods")},
        "rebooted": [name for name, each in endings.items() if each.get("rebooted")],
    }
    return {key: part for key, part in parts.items() if part}


def spread(reports: Iterable[Report]) -> list[dict[str, Any]]:
    """Each finding, and how many hosts have it: worst first, then most common."""
    hosts = Counter((each["severity"], each["id"]) for report in reports for each in report.get("findings", ()))
    ordered = sorted(hosts, key=lambda key: (SEVERITIES.index(key[0]), -hosts[key], key))
    return [{"id": name, "severity": severity, "hosts": hosts[severity, name]} for severity, name in ordered]


def as_stats(goal: str, summary: Mapping[str, Any]) -> dict[str, Any]:
    """The result that `set_stats` gives. AWX makes a variable of the key, so it is not named like one of ours."""
    return {"ansible_stats": {"data": {f"cpu_split_{goal}": summary}, "per_host": False, "aggregate": False}}


def alike(reports: Iterable[Report], likeness: Callable[[Report], Hashable]) -> list[list[Report]]:
    groups: dict[Hashable, list[Report]] = {}
    for report in reports:
        groups.setdefault(likeness(report), []).append(report)
    return list(groups.values())


def finding_names(report: Report) -> tuple[tuple[str, str], ...]:
    return tuple((each["id"], each["severity"]) for each in report.get("findings", ()))


def summary_lines(summary: Mapping[str, Any], brief: bool) -> list[str]:
    texts = [f"Rebooted: {some(summary['rebooted'])}"] if "rebooted" in summary else []
    texts += [f"Still wrong on {some(each['hosts'])}: {each['error']}" for each in summary.get("errors", ())]
    texts += [f"On {name}, pod {pod}" for name, pods in summary.get("harmed_pods", {}).items() for pod in pods]
    notes = [line for text in texts for line in wrapped(text, margin="  ")]
    return [*_tally_lines(summary, brief), *(["", *notes] if notes else [])]


def _tally_lines(summary: Mapping[str, Any], brief: bool) -> list[str]:
    hosts = summary["hosts"]
    if not brief:
        return ["Summary:", *(line for state in hosts for line in wrapped(", ".join(hosts[state]), f"  {state}: "))]
    sections = {
        "Hosts": [(len(names), f"{state}: {some(names)}") for state, names in hosts.items()],
        "Hosts with a finding": [(each["hosts"], f"{each['severity']}: {each['id']}") for each in summary["findings"]],
        "Hosts that lack a consent": [(number, name) for name, number in summary["missing_consents"].items()],
        "Pods": [(summary["affected_pods"], "affected")] if summary["affected_pods"] else [],
    }
    lines = [f"Summary of {counted(sum(map(len, hosts.values())), 'host')}:"]
    for title, rows in sections.items():
        lines += [f"  {title}"] if rows else []
        lines += [line for number, text in rows for line in wrapped(text, f"{number:9}  ")]
    return lines
