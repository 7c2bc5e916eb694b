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

_DISRUPTIONS = {"restarted": "Kubelet restarted", "rebooted": "Rebooted"}
_OUTCOMES = {
    "rolled_back": "Rolled back",
    "failed": "Failed, and may be partly done",
    "done": "Stays changed",
    "not_run": "Not run",
}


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


def errors_left(endings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """From the hosts' last results. The key is there only if it has something to say."""
    errors: dict[str, list[str]] = {}
    for name, ending in endings.items():
        for error in ending.get("errors", ()):
            errors.setdefault(error, []).append(name)
    return {"errors": [{"error": error, "hosts": names} for error, names in errors.items()]} if errors else {}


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
    texts = _deeds(summary, brief)
    texts += [f"Still wrong on {some(each['hosts'])}: {each['error']}" for each in summary.get("errors", ())]
    texts += [f"On {name}, pod {pod}" for name, pods in summary.get("harmed_pods", {}).items() for pod in pods]
    notes = [line for text in texts for line in wrapped(text, margin="  ")]
    return [*_tally_lines(summary, brief), *(["", *notes] if notes else []), *_failure_lines(summary)]


def _deeds(summary: Mapping[str, Any], brief: bool) -> list[str]:
    if not summary.get("changed"):
        return []
    texts = [f"{title}: {_hosts(summary[key], brief)}" for key, title in _DISRUPTIONS.items() if key in summary]
    moved = summary.get("moved_pods", {})
    if brief and moved:
        pods = [pod for own in moved.values() for pod in own]
        texts.append(f"Moved {counted(len(pods), 'pod')} on {counted(len(moved), 'host')}: {some(pods)}")
    else:
        texts += [f"Moved on {name}: {', '.join(pods)}" for name, pods in moved.items()]
    is_calm = not texts and "harmed_pods" not in summary
    return ["No kubelet was restarted, no host was rebooted, and no pod moved or failed."] if is_calm else texts


def _hosts(names: Sequence[str], brief: bool) -> str:
    return f"{some(names)} ({counted(len(names), 'host')})" if brief else ", ".join(names)


def _failure_lines(summary: Mapping[str, Any]) -> list[str]:
    lines = []
    for each in summary.get("steps", ()):
        lines += ["", *wrapped(f"On {some(each['hosts'])}:")]
        for key, title in _OUTCOMES.items():
            lines += [line for step in each[key] for line in wrapped(step, f"  {title}: ", "    ")]
        lines += [] if each["done"] or each["failed"] else ["  Nothing stays changed."]
    for way in summary.get("ways_back", ()):
        # The command stays on one line, to be pasted.
        lines += ["", *wrapped(f"To back out {some(way['hosts'])} ({way['effect']}):"), f"  {way['command']}"]
    return lines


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
