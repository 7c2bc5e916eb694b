# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The report on what a real run did to a host, for the summary and for `run.json`."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._core.status import REFUSED, UNCHECKED, UNREACHABLE, Report
from ...module_utils._core.steps import KUBELET_RESTART, MOVED
from .. import _way_back
from .._plan import affected_pods
from .._summary import alike
from .._waves import DONE, ERRORS_REMAIN, FAILED, HELD, PENDING, REBOOT_PENDING, RIGHT, STAGED

VERSION = 1
KIND = "run"
# Worst first.
STATUSES = (FAILED, UNREACHABLE, REFUSED, HELD, UNCHECKED, PENDING, ERRORS_REMAIN, REBOOT_PENDING, STAGED, DONE, RIGHT)
ROLLED_BACK, NOT_RUN = "rolled back", "not run"  # With DONE and FAILED, what becomes of a step.
_MOST_EARLIER = 10

Step = Mapping[str, Any]
Result = Mapping[str, Any]


def outcomes(results: Sequence[Result], all_ran: bool) -> list[str]:
    """What became of each call, from its task's result. That is empty if the task did not run, or keeps none."""
    found = [DONE] * len(results)
    if all_ran:
        return found
    for place, result in enumerate(results):
        # A trial that is armed or rejected is no failure yet, but the reboot after it did not end well.
        if result.get("failed") or result.get("unreachable") or result.get("trial") in ("armed", "rejected"):
            is_undone = result.get("rolled_back") or result.get("trial") == "fell_back"
            return [*found[:place], ROLLED_BACK if is_undone else FAILED, *[NOT_RUN] * (len(results) - place - 1)]
    reached = max((place + 1 for place, result in enumerate(results) if result), default=0)
    return [*found[:reached], *[NOT_RUN] * (len(results) - reached)]


def deeds(steps: Sequence[Step], results: Sequence[Result], all_ran: bool) -> dict[str, Any]:
    """`steps` are all those of the plan, in order. `results` has one for each, or a single one for a whole undo."""
    ended = outcomes(results, all_ran)
    if len(results) < len(steps):  # Of an undo, only the kubelet's part is ever rolled back.
        restarts = (KUBELET_RESTART in step["needs"] for step in steps)
        ended = [FAILED if ended == [ROLLED_BACK] and not each else ended[0] for each in restarts]
        results = [results[0]] * len(steps)
    taken = list(zip(steps, results, ended))
    moved = (
        f"{pod.namespace}/{pod.name}"
        for step, result, outcome in taken
        for pod in (affected_pods(result if "affected_pods" in result else step) if outcome == DONE else ())
        if pod.reason == MOVED
    )
    is_recorded = all(outcome == DONE for step, _, outcome in taken if _way_back.records(step))
    return {
        "steps": [
            {"module": step["module"], "summary": step["summary"], "outcome": outcome, "diff": step["diff"]}
            for step, result, outcome in taken
            if outcome != DONE or result.get("changed", True)
        ],
        "kubelet_restarted": any(
            result.get("restarted", outcome in (DONE, ROLLED_BACK) and KUBELET_RESTART in step["needs"])
            for step, result, outcome in taken
        ),
        "moved_pods": list(dict.fromkeys(moved)),
        "back_to": _way_back.destination(steps, is_recorded),
    }


def summaries(report: Report, outcome: str) -> list[str]:
    return [step["summary"].rstrip(".") for step in report.get("steps", ()) if step["outcome"] == outcome]


def was_changed(report: Report) -> bool:
    return any(step["outcome"] != NOT_RUN for step in report.get("steps", ()))


def reversible(reports: Iterable[Report]) -> list[Report]:
    """Those that got a new declaration, or failed on the way. Where a run only mended drift, no way leads back."""
    changed = filter(was_changed, reports)
    return [each for each in changed if each["status"] == FAILED or each["back_to"] != _way_back.EVERYTHING]


def likeness(report: Report) -> Hashable:
    steps = tuple((step["summary"], step["outcome"]) for step in report.get("steps", ()))
    earlier = tuple(map(likeness, report.get("earlier", ())))
    return report["status"], report["reason"], steps, earlier


def totals(reports: Sequence[Report]) -> dict[str, Any]:
    """What was done, for the summary. A key is there only if it has something to say."""
    parts = {
        "changed": [each["name"] for each in reports if was_changed(each)],
        "restarted": [each["name"] for each in reports if each.get("kubelet_restarted")],
        "rebooted": [each["name"] for each in reports if each.get("rebooted")],
        **{
            key: {each["name"]: each[key] for each in reports if each.get(key)} for key in ("moved_pods", "harmed_pods")
        },
    }
    return {key: part for key, part in parts.items() if part}


def after_failure(reports: Sequence[Report], commands: _way_back.Commands) -> dict[str, Any]:
    """For the summary of a run in which a host failed: how it leaves its hosts, and the commands that back it out."""
    changed = sorted(filter(was_changed, reports), key=lambda report: report["status"] != FAILED)
    if not changed or not any(report["status"] == FAILED for report in reports):
        return {}
    left = [
        {
            "hosts": [each["name"] for each in own],
            **{
                outcome.replace(" ", "_"): summaries(own[0], outcome)
                for outcome in (ROLLED_BACK, FAILED, DONE, NOT_RUN)
            },
        }
        for own in alike(changed, lambda report: tuple((step["summary"], step["outcome"]) for step in report["steps"]))
    ]
    return {"steps": left, "ways_back": [way._asdict() for way in commands.ways_back(reversible(changed))]}


def is_whole(report: Report) -> bool:
    """Whether a stored entry has all that the page shows of an earlier run."""
    runs = [report, *report["earlier"]]
    steps = (step for each in runs for step in each.get("steps", ()))
    changes = (each for each in runs if was_changed(each) or each is not report)
    return all({"summary", "outcome", "diff"} <= set(step) for step in steps) and all(
        {"run", "goal", "time", "status", "reason", "steps", "way_back"} <= set(each) for each in changes
    )


def with_earlier(report: Report, last: Report | None) -> Report:
    """A run that goes on after a stopped one finds some hosts already right. What was done to them is not forgotten."""
    if last is None:
        return {**report, "earlier": []}
    latest = {key: value for key, value in last.items() if key != "earlier"}
    is_news = was_changed(last) and last["run"] != report.get("run")  # Each batch of a `serial` play writes anew.
    return {**report, "earlier": [*([latest] if is_news else []), *last["earlier"]][:_MOST_EARLIER]}
