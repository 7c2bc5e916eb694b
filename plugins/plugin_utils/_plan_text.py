# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A plan and its result, as lines for a terminal."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._concerns.registry import CONSENTS
from ..module_utils._core.changes import LIVE
from ..module_utils._core.cpuset import CpuSet
from ..module_utils._core.layout import ALL_FUNCTIONS
from ..module_utils._core.steps import missing_consents
from ..module_utils._core.wording import counted, plain, some
from ._aftermath import Casualty
from ._plan import Plan, affected_pods, settled_state
from ._terminal import allocatable_lines, cpu_map, declared_text, finding_lines, wrapped
from ._waves import ERRORS_REMAIN

STAGED = "The kubelet's settings are staged: no kubelet is running, and they take effect when it starts."
_FOR_PODS = ("platform", "application")


def plan_lines(host: str, plan: Plan, others: Sequence[str] = ()) -> list[str]:
    """`others` are the hosts with the same steps and findings."""
    count = len(plan.listed_steps)
    idle = f"no step pending, but {ERRORS_REMAIN}" if plan.errors else "nothing to do"
    title = f"{counted(count, 'step')} pending" if count else idle
    body = _still_wrong(plan) + _state(plan) + (_steps(plan) + _missing_consent(plan) if count else [])
    example = wrapped(f"The same steps and findings on {len(others) + 1} hosts. These details are {host}'s.")
    lines = [
        *wrapped(f"{some([host, *others])}: {title}", "Plan for "),
        *_indented([*(example if others else ()), *body, *_unchecked(plan.info)]),
    ]
    return lines if count else lines + _left_over(plan)


def result_lines(host: str, plan: Plan, harmed: Sequence[Casualty] = (), notes: Sequence[str] = ()) -> list[str]:
    told = [line for text in (*notes, *(f"Pod {pod}" for pod in harmed)) for line in wrapped(text, "  ", "    ")]
    lines = [f"Result for {plain(host)}: {_outcome(plan, harmed)}", *told]
    if plan.steps:
        return [*lines, *_indented(_steps(plan))]
    if "layout" not in plan.info:
        return lines
    return [
        *lines,
        *_indented([*_still_wrong(plan), *_map(plan.info, "after"), *allocatable_lines(plan.info, "current")]),
        *_left_over(plan),
    ]


def diff(host: str, plan: Plan) -> dict[str, str]:
    """One diff for all steps. The line that names a step is on both sides, so it stands above its changes."""
    sides: dict[str, list[str]] = {"before": [], "after": []}
    for number, step in enumerate(plan.listed_steps, 1):
        for side, lines in sides.items() if step["diff"] else ():
            lines.append(f"step {number}: {step['module']}")
            lines.extend(part for line in changed_lines(step, side) for part in wrapped(line, "  ", "    "))
    texts = {side: "".join(f"{line}\n" for line in lines) for side, lines in sides.items()}
    return {**texts, "before_header": plain(host), "after_header": plain(host)}


def diff_lines(host: str, plan: Plan) -> list[str]:
    """The diff as Ansible would print it, for where it has to follow its own plan."""
    sides = diff(host, plan)
    before, after = (sides[side].splitlines() for side in ("before", "after"))
    return list(difflib.unified_diff(before, after, f"before: {plain(host)}", f"after: {plain(host)}", lineterm=""))


def changed_lines(step: Mapping[str, Any], side: str) -> list[str]:
    """A step's values `before` or `after`, each with its file if it has one."""
    lines: list[str] = []
    for entry in step["diff"]:
        header, values = entry["after_header"], entry[side].splitlines()
        lines += values if header == LIVE or not values else [f"{header}: {'; '.join(values)}"]
    return lines


def _outcome(plan: Plan, harmed: Sequence[Casualty]) -> str:
    if plan.steps:
        return "steps are still pending"
    if any(pod.fails_the_host for pod in harmed):
        return "pods were harmed that the plan did not warn of"
    whole = "converged" if "layout" in plan.info else "reset"
    outcome = "staged" if plan.staged else settled_state(plan.info, plan.errors, whole)
    return f"{outcome}, and {counted(len(harmed), 'pod')} failed or restarted" if harmed else outcome


def _still_wrong(plan: Plan) -> list[str]:
    return [line for error in plan.errors for line in wrapped(error, "Still wrong: ")]


def _pod_places(plan: Plan) -> str:
    layout = {name: cpus or "none" for name, cpus in plan.info["layout"].items()}
    if plan.declared("pod_placement") != "pools" or plan.declared("openstack_compute"):
        is_static = plan.declared("cpu_manager_policy") == "static"
        if is_static and (plan.info["layout"]["vswitch"] or plan.info["layout"]["isolated"]):
            return f"Pods belong on {CpuSet.union(CpuSet.parse(plan.info['layout'][each]) for each in _FOR_PODS)}"
        return f"Pods may run on {layout['pods']}"
    isolated = ", isolated pods on their own CPUs," if plan.declared("isolated_pods") else ""
    return f"Platform pods run on {layout['platform']}{isolated} and other pods on {layout['application']}"


def _state(plan: Plan) -> list[str]:
    info = plan.info
    if "layout" not in info:  # An undo has steps only.
        return []
    layout = {name: cpus or "none" for name, cpus in info["layout"].items()}
    by_source = defaultdict(list)
    for name, each in info["declaration"].items():
        by_source[each["source"]].append(f"{name} {declared_text(each['value'])}")
    values = (f"{source}: {'; '.join(settings)}" for source, settings in by_source.items())
    return [
        *_map(info, "now"),
        *wrapped("; ".join(f"{function} {layout[function]}" for function in ALL_FUNCTIONS), "Layout: "),
        *wrapped(f"{_pod_places(plan)}; the kubelet reserves {layout['reserved']}."),
        "Values, by where they came from:",
        *(line for text in values for line in wrapped(text, "  ", "    ")),
        *allocatable_lines(info, "planned"),
    ]


def _map(info: Mapping[str, Any], moment: str) -> list[str]:
    return [f"CPUs {moment}:", *_indented(cpu_map(info))]


def _steps(plan: Plan) -> list[str]:
    lines = ["Steps:"]
    for number, step in enumerate(plan.listed_steps, 1):
        lines += wrapped(f"{step['module']}: {step['summary']}", f"{number:3}. ")
        if step["needs"]:
            needs = (
                f"{need} ({'MISSING' if missing_consents([need], plan.allow) else 'given'})" for need in step["needs"]
            )
            lines += wrapped(", ".join(needs), "     needs ")
        lines += [line for text in step.get("overload", ()) for line in wrapped(text, "     overload: ")]
        lines += [line for pod in affected_pods(step) for line in wrapped(str(pod), "     pod ")]
        lines += [line for warning in step.get("warnings", ()) for line in wrapped(warning, "     warning: ")]
    return lines


def _missing_consent(plan: Plan) -> list[str]:
    if not plan.missing:
        return []
    wanted = ", ".join(consent for consent in CONSENTS if consent in plan.allow or consent in plan.missing)
    texts = [f"Missing consent: {consent}, because {CONSENTS[consent]}." for consent in plan.missing]
    texts += ["Nothing is written without it.", f"To go ahead, set coresplit_allow: [{wanted}]."]
    return [line for text in texts for line in wrapped(text)]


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
