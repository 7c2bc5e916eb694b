# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A plan and its result, as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils._core.steps import CONSENTS
from ..module_utils._core.wording import counted, plain
from ._cpus import ALL_FUNCTIONS
from ._plan import Plan, affected_pods
from ._terminal import cpu_map, declared_text, finding_lines, wrapped

STAGED = "The kubelet's settings are staged: no kubelet is running, and they take effect when it starts."


def plan_lines(host: str, plan: Plan) -> list[str]:
    count = len(plan.steps)
    title = f"{counted(count, 'step')} pending" if count else "nothing to do"
    body = _state(plan.info) + (_steps(plan) + _missing_consent(plan) if count else [])
    lines = [f"Plan for {plain(host)}: {title}", *_indented(body + _unchecked(plan.info))]
    return lines if count else lines + _left_over(plan)


def result_lines(host: str, plan: Plan) -> list[str]:
    if plan.steps:
        return [f"Result for {plain(host)}: steps are still pending", *_indented(_steps(plan))]
    if "layout" not in plan.info:
        return [f"Result for {plain(host)}: reset"]
    now = f"Allocatable now: {_allocatable(plan.info['allocatable']['current'])}"
    body = [*_map(plan.info, "after"), now]
    return [
        f"Result for {plain(host)}: {'staged' if plan.staged else 'converged'}",
        *_indented(body),
        *_left_over(plan),
    ]


def diffs(host: str, plan: Plan) -> list[dict[str, str]]:
    """Ansible prints a diff apart from the plan, so each is headed by its host and step."""
    return [
        {
            **{side: "\n".join(map(_diff_line, entry[side].split("\n"))) for side in ("before", "after")},
            **{key: plain(f"{host}, step {number}: {entry[key]}") for key in ("before_header", "after_header")},
        }
        for number, step in enumerate(plan.steps, 1)
        for entry in step["diff"]
    ]


def _diff_line(line: str) -> str:
    return "\t".join(map(plain, line.rstrip("\r").split("\t")))


def _state(info: Mapping[str, Any]) -> list[str]:
    if "layout" not in info:  # An undo has steps only.
        return []
    layout = {name: cpus or "none" for name, cpus in info["layout"].items()}
    rows = [(name, declared_text(each["value"]), plain(each["source"])) for name, each in info["declaration"].items()]
    name_width, value_width = max(len(row[0]) for row in rows), min(max(len(row[1]) for row in rows), 24)
    return [
        *_map(info, "now"),
        "Layout: " + "; ".join(f"{function} {layout[function]}" for function in ALL_FUNCTIONS),
        f"Pods may run on {layout['pods']}; the kubelet reserves {layout['reserved']}.",
        "Values, and where each came from:",
        *(f"  {name:{name_width}}  {value:{value_width}}  ({source})" for name, value, source in rows),
        f"Allocatable now:     {_allocatable(info['allocatable']['current'])}",
        f"Allocatable planned: {_allocatable(info['allocatable']['planned'])}",
    ]


def _map(info: Mapping[str, Any], moment: str) -> list[str]:
    return [f"CPUs {moment}:", *_indented(cpu_map(info))]


def _allocatable(figures: Mapping[str, Any] | None) -> str:
    return f"cpu {figures['cpu']:g}, memory {figures['memory_ki']}Ki" if figures else "unknown"


def _steps(plan: Plan) -> list[str]:
    lines = ["Steps:"]
    for number, step in enumerate(plan.steps, 1):
        lines += wrapped(f"{step['module']}: {step['summary']}", f"{number:3}. ")
        if step["needs"]:
            needs = (f"{need} ({'given' if need in plan.allow else 'MISSING'})" for need in step["needs"])
            lines.append(f"     needs {', '.join(needs)}")
        lines += [f"     pod {plain(pod)}" for pod in affected_pods(step)]
        lines += [line for warning in step.get("warnings", ()) for line in wrapped(warning, "     warning: ")]
    return lines


def _missing_consent(plan: Plan) -> list[str]:
    if not plan.missing:
        return []
    wanted = ", ".join(consent for consent in CONSENTS if consent in plan.allow or consent in plan.missing)
    return [
        *(f"Missing consent: {consent}, because {CONSENTS[consent]}." for consent in plan.missing),
        f"Nothing is written without it. To go ahead, set coresplit_allow: [{wanted}].",
    ]


def _left_over(plan: Plan) -> list[str]:
    """What no step mends. Not indented, since a pasted here-document ends only at the left margin."""
    findings = finding_lines(plan.info.get("findings", ()))
    return [*([STAGED] if plan.staged else []), *(["Findings:", *findings] if findings else [])]


def _unchecked(info: Mapping[str, Any]) -> list[str]:
    """Only the causes; the audit names the checks. A plan never samples load, so that one is no news."""
    gaps = (gap.partition(": ") for gap in info.get("unchecked", ()))
    causes = [why or what for what, _, why in gaps if "platform-saturated" not in what]
    return [line for cause in causes for line in wrapped(cause, "Not all was checked: ")]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
