# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether what a run is about to do to a host stays within the `plan.json` that was approved."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..module_utils._core.changes import LIVE
from ..module_utils._core.errors import MALFORMED, Refusal
from ..module_utils._core.status import Report
from ..module_utils._core.steps import (
    DEGRADED_PEER,
    FAILING,
    MAY_FAIL,
    PLATFORM_OVERLOAD,
    POD_MOVE,
    AffectedPod,
    missing_consents,
    worst_of,
)
from ..module_utils._core.wording import plain
from ..module_utils._host.resolve import LAST_APPLIED
from ._plan import MODULE_CONSENTS, Plan, affected_pods, step_title
from ._reports import plan as plan_report
from ._reports.stored import Damaged, load
from ._terminal import declared_text

Step = Mapping[str, Any]

# Arguments that name what runs on the host at the moment. The declaration has what was asked for.
_OF_THE_MOMENT = ("keep_pinned", "exempt_units", "earlier_cpus")
# Whether these are needed depends on the pods and the load of the moment, so it is enough that the plan gave them.
_GIVEN_AHEAD = (POD_MOVE, PLATFORM_OVERLOAD)
_GENERATED_SUFFIX = re.compile("-[bcdfghjklmnpqrstvwxz2456789]{5}$")  # What Kubernetes adds to a controller's pods.
_KEPT = ("status", "reason", "site", "areas", "declaration", "steps", "follow_up_steps", "allow")


@dataclass(frozen=True)
class Approval:
    path: str
    entry: Report | None  # None for a host that is not in the plan.

    @property
    def needs(self) -> list[str]:
        """The consents that the run may use."""
        given = (self.entry or {}).get("allow", ())
        ahead = (each for each in _GIVEN_AHEAD if not missing_consents([each], given))
        return [*(need for step in _steps(self.entry or {}) for need in step["needs"]), *ahead]

    def limit(self, allow: Sequence[str]) -> list[str]:
        """The consents for the modules, which decide anew as they run."""
        return [
            each
            for each in dict.fromkeys(self.needs)
            if each in MODULE_CONSENTS and not missing_consents([each], allow)
        ]

    def require(self, plan: Plan, site: str | None, **details: object) -> None:
        """`details` go into the result of a host that is held."""
        try:
            found = list(dict.fromkeys(map(plain, self.differences(plan, site))))
        except MALFORMED:
            raise _unusable(self.path, "has a damaged entry for this host") from None
        if found:
            raise Refusal(
                f"Held, with nothing changed: this goes beyond the approved plan {self.path}. {' '.join(found)} "
                "Undo what has changed since, or make a new plan with --check and have that approved.",
                beyond_approval=found,
                **details,
            )

    def differences(self, plan: Plan, site: str | None) -> Iterator[str]:
        entry = self.entry
        if entry is None:
            yield "The host is not in that plan."
        elif plan.steps and "steps" not in entry:
            yield f"The plan has no steps for the host, which was {entry['status']} then."
        elif plan.steps:
            if entry.get("site") not in (None, site):
                yield f"Its site is now {site or 'unset'}, and was {entry['site']}."
            values = list(_other_values(entry, plan))
            yield from (*values, *_further_steps(entry, plan, in_detail=not values))
            yield from (f"It now needs the consent {each}." for each in missing_consents(plan.needs, self.needs))
            if site and plan.disruptive and DEGRADED_PEER in plan.allow and DEGRADED_PEER not in entry["allow"]:
                yield f"It now has the consent {DEGRADED_PEER}."
            yield from _further_failures(_steps(entry), plan.steps)


def read_approval(path: str, goal: str, host: str) -> Approval:
    try:
        data = load(Path(path), plan_report.VERSION)
    except Damaged as damage:
        raise _unusable(path, str(damage)) from None
    # Release 1.1.0 named neither kind nor goal. An audit's report has no kind either, but its hosts have no steps.
    hosts = data["hosts"]
    is_plan = all(
        each["status"] in plan_report.STATUSES and ("steps" in each or "findings" not in each) for each in hosts
    )
    if data.get("kind", plan_report.KIND) != plan_report.KIND or not is_plan:
        raise _unusable(path, "is another kind of report, and not a plan")
    if (planned := data.get("goal", "converge")) != goal:
        raise Refusal(
            f"Nothing was changed: coresplit_approved_plan {path} is a plan for {plain(planned)}, and this is a "
            f"{goal}. Give the {plan_report.stem(goal)}.json of a {goal} in check mode, or add "
            "-e coresplit_approved_plan= to go without one."
        )
    entry = next((each for each in hosts if each["name"] == host), None)
    return Approval(path, entry and {key: entry[key] for key in _KEPT if key in entry})


def require_still_approved(planned: Mapping[str, Any], info: Mapping[str, Any]) -> None:
    """For a host that has waited for its turn. `planned` is its planning task's result, and `info` a new read."""
    if planned["approval"] and "steps" in info:
        member = planned["member"]
        plan = Plan(info, member["allow"], areas=planned["areas"])
        Approval(**planned["approval"]).require(plan, member["site"], held=planned["run"])


def _unusable(path: str, cause: str) -> Refusal:
    return Refusal(
        f"Nothing was changed: coresplit_approved_plan {path} {cause}. Give the plan.json that check mode wrote to "
        "coresplit_report_dir. To make that plan, add -e coresplit_approved_plan= to the run."
    )


def _steps(entry: Report) -> list[Step]:
    return [*entry.get("steps", ()), *entry.get("follow_up_steps", ())]


def _other_values(entry: Report, plan: Plan) -> Iterator[str]:
    """Values, and not their sources: once a run has recorded a default, it counts as last applied."""
    approved, declared = entry.get("declaration", {}), plan.info.get("declaration", {})
    for name in {**approved, **declared}:
        old, new = (each.get(name, {}).get("value") for each in (approved, declared))
        is_left = plan.is_narrow and declared.get(name, {}).get("source", LAST_APPLIED) == LAST_APPLIED
        if (old or None) != (new or None) and not is_left:
            yield f"{name} is now {_text(new)}, and was {_text(old)}."


def _further_steps(entry: Report, plan: Plan, in_detail: bool) -> Iterator[str]:
    """`in_detail` compares arguments too. Where a declared value differs, they would only repeat it."""
    approved = _steps(entry)
    has_arguments = "follow_up_steps" in entry  # Release 1.1.0 wrote none, nor the steps that had no work yet.
    for step in plan.steps if has_arguments else plan.listed_steps:
        by_stage = (each for each in approved if each.get("stage") == step["stage"])
        if (old := next(by_stage, None) if has_arguments else _nearest(approved, step)) is None:
            # A pod that came since gets the placement and the quota that were approved for all pods.
            if not (step.get("only_pods") and step["area"] in entry.get("areas", [step["area"]])):
                yield f'The step "{step_title(step)}" is new.'
            continue
        changes = [*(_other_arguments(old, step) if has_arguments else ())] or [*_other_contents(old, step)]
        if has_arguments and _aim(old) != _aim(step):
            yield f'The step "{step_title(old)}" is now "{step_title(step)}".'
        elif changes and in_detail:
            yield f'In the step "{step_title(step)}", {"; ".join(changes)}.'


def _aim(step: Step) -> str:
    """Its title without the values that it starts from, which a run that was stopped may have changed."""
    return re.sub(r" \(was [^)]*\)", "", step_title(step))


def _nearest(approved: Sequence[Step], step: Step) -> Step | None:
    """In a plan of release 1.1.0. Titles have been reworded since, but a step writes the same files."""
    alike = (
        old
        for old in approved
        if old["module"] == step["module"] and (_aim(old) == _aim(step) or _files(old).keys() & _files(step).keys())
    )
    return min(alike, key=lambda old: len(list(_other_contents(old, step))), default=None)


def _other_arguments(old: Step, step: Step) -> Iterator[str]:
    if (areas := step["args"].get("only")) and set(areas) <= set(old["args"].get("only", areas)):
        return  # A narrow run records its part of the declaration, whose values have been compared.
    approved, wanted = dict(_leaves(old["args"])), dict(_leaves(step["args"]))
    for name in {**approved, **wanted}:
        if approved.get(name) != wanted.get(name):
            yield f"{name} is now {_text(wanted.get(name))}, and was {_text(approved.get(name))}"


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        yield name, value
        return
    for key, item in value.items():
        if key not in _OF_THE_MOMENT:
            yield from _leaves(item, f"{name}.{key}" if name else str(key))


def _other_contents(old: Step, step: Step) -> Iterator[str]:
    approved = _files(old)
    for path, lines in _files(step).items():
        if approved.get(path) and (further := [line for line in lines if line not in approved[path]]):
            yield f"{path} now gets {', '.join(further)}, and was to get {', '.join(approved[path])}"


def _files(step: Step) -> dict[str, list[str]]:
    """The settings that each file gets. Not a word like "(created)", nor an IRQ's number, which a boot changes."""
    return {
        entry["after_header"]: [line for line in entry["after"].splitlines() if not line.startswith(("(", "--banirq"))]
        for entry in step["diff"]
        if entry["after_header"] != LIVE
    }


def _further_failures(approved: Sequence[Step], steps: Sequence[Step]) -> Iterator[str]:
    """A pod that its controller has replaced takes the place of the one that the plan named."""
    warned, failing = _failing(approved), _failing(steps)
    gone = [pod for title, pod in warned.items() if title not in failing]
    for title, pod in failing.items():
        old = warned.get(title) or next((each for each in gone if _family(each) == _family(pod)), None)
        if old in gone:
            gone.remove(old)
        if old is None or (old.reason == MAY_FAIL and pod.reason != MAY_FAIL):
            yield f"Pod {pod} is now at risk." if old is None else f"Pod {pod} was only said to be at risk."


def _failing(steps: Sequence[Step]) -> dict[tuple[str, str], AffectedPod]:
    pods = worst_of(pod for step in steps for pod in affected_pods(step))
    return {(pod.namespace, pod.name): pod for pod in pods if pod.reason in FAILING}


def _family(pod: AffectedPod) -> tuple[str, str]:
    return pod.namespace, _GENERATED_SUFFIX.sub("-", pod.name)


def _text(value: object) -> str:
    return "unset" if value is None else declared_text(value)
