# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The report on a host's plan, for a task's result and for `plan.json`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from ...module_utils._core.status import REFUSED, UNCHECKED, UNREACHABLE, Report
from ...module_utils._core.wording import counted
from .._plan import Plan
from .._summary import finding_names
from .._waves import ERRORS_REMAIN, PENDING, RIGHT, STAGED
from .report import addressed_findings, bare, copied, now

VERSION = 1
KIND = "plan"
STATUSES = (UNREACHABLE, REFUSED, UNCHECKED, ERRORS_REMAIN, PENDING, STAGED, RIGHT)  # Worst first.
_OF_A_STEP = ("module", "stage", "summary", "args", "needs", "affected_pods", "warnings", "overload", "diff")


def stem(goal: str) -> str:
    """The plan of a reset must not replace that of the change which it would back out."""
    return KIND if goal == "converge" else f"{goal}-{KIND}"


def planned(name: str, root: str | None, plan: Plan) -> Report:
    listed = plan.listed_steps
    steps = list(map(_described, listed))
    status = PENDING if steps else STAGED if plan.staged else ERRORS_REMAIN if plan.errors else RIGHT
    idle = " ".join(f"Still wrong: {error}" for error in plan.errors) or "Nothing to do"
    return {
        **bare(name, now(), status, f"{counted(len(steps), 'step')} pending" if steps else idle),
        "root": root,
        **copied(plan.info),
        "findings": addressed_findings(plan.info, name),
        "steps": steps,
        "follow_up_steps": [_described(step) for step in plan.steps if step not in listed],
        "areas": list(plan.areas),
        "allow": list(plan.allow),
        "missing_consents": plan.missing,
    }


def _described(step: Mapping[str, Any]) -> dict[str, Any]:
    return {key: step.get(key, []) for key in _OF_A_STEP}


def as_plan(result: Mapping[str, Any]) -> Plan:
    """From the planning task's result, for showing it."""
    report = result["report"]
    return Plan(report, report["allow"], live=not report["root"], areas=result["areas"], ignored=result["ignored"])


def likeness(report: Report) -> Hashable:
    """Pods' names, PIDs and memory sizes differ between hosts that are alike."""
    steps = tuple((step["summary"], *step["needs"], *step["warnings"]) for step in report["steps"])
    layout = tuple(report.get("layout", {}).values())
    return report["status"], report["reason"], steps, layout, finding_names(report), *report["missing_consents"]
