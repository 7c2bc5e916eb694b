# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The end of a play: the plans that check mode made, or what a real run did, gathered from every host."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..module_utils._core.errors import MALFORMED, Refusal
from ..module_utils._core.status import UNCHECKED, UNREACHABLE, Report
from . import _waves
from ._action import Action
from ._fleet import APPLIED, PLAN, RESULT
from ._plan import Plan
from ._reports import plan as plan_report
from ._reports import run as run_report
from ._reports.page import as_plan_page, as_run_page
from ._reports.report import as_json, bare, collection_version, now, unpack
from ._reports.stored import Texts, load
from ._terminal import wrapped
from ._variables import GROUP
from ._waves import Member
from ._way_back import Commands

_OF_THE_ROLLOUT = ("wave_sizes", "soak_seconds", "max_failed_sites")


@dataclass(frozen=True)
class Accounts:
    action: Action
    goal: str

    @cached_property
    def commands(self) -> Commands:
        variables = self.action.vars
        inventories = [_shortest(str(source)) for source in variables.get("ansible_inventory_sources") or ()]
        return Commands(inventories, set(variables["groups"].get(GROUP, ())), bool(self._approved))

    def write_plans(self) -> None:
        time, stem = now(), plan_report.stem(self.goal)
        by_folder = {folder: list(map(self._placed, own)) for folder, own in self.action.gather(PLAN, time).items()}
        planned = [report for own in by_folder.values() for report in own]

        def render(_: Path, reports: Sequence[Report]) -> Texts:
            waves = _waves.waves(self._members(planned, reports))
            hosts = [{"site": None, **report, "wave": waves.get(report["name"])} for report in reports]
            return {
                f"{stem}.html": as_plan_page(hosts, time, self.goal, self.commands),
                f"{stem}.json": as_json(hosts, time, plan_report.VERSION, **self._header(plan_report.KIND)),
            }

        self._publish(stem, plan_report.VERSION, by_folder, render)

    def write_run(self, reports: Sequence[Report]) -> None:
        fleet, time, stem = self.action.fleet, now(), run_report.KIND
        by_folder: dict[str | None, list[Report]] = {}
        for report in reports:
            by_folder.setdefault(fleet.report_dir(report["name"], fleet.plan(report["name"])), []).append(report)
        own = {report["name"] for report in reports}

        def render(path: Path, reports: Sequence[Report]) -> Texts:
            hosts = _with_earlier(path, reports, own)
            return {
                f"{stem}.html": as_run_page(hosts, time, self.commands),
                f"{stem}.json": as_json(hosts, time, run_report.VERSION, **self._header(run_report.KIND)),
            }

        self._publish(stem, run_report.VERSION, by_folder, render)

    def of_run(self, name: str) -> Report:
        """A host's entry of `run.json`."""
        fleet = self.action.fleet
        member, plan, ending = fleet.member(name), fleet.plan(name), fleet.ending(name)
        if member.state == _waves.ABSENT or (member.state == _waves.UNPLANNED and not plan.get("apply")):
            report = unpack(fleet.variables(name).get(PLAN), name, "", now())
        else:
            status = UNREACHABLE if member.state == _waves.UNPLANNED else member.state
            report = bare(name, now(), status, self._reason(name, member))
        report = {**report, "goal": self.goal, "run": plan.get("run"), "site": member.site, "wave": fleet.wave(name)}
        if not plan.get("apply"):
            return report
        report = {
            **report,
            **self._deeds(name, member),
            "rebooted": bool(ending.get("rebooted")),
            "harmed_pods": list(ending.get("harmed_pods", ())),
            "allow": list(member.allow),
            "approved_plan": plan["approved_plan"],
        }
        ways = self.commands.ways_back(run_report.reversible([report]))
        return {**report, "way_back": ways[0].command if ways else None}

    def _reason(self, name: str, member: Member) -> str:
        fleet = self.action.fleet
        failures = (each.get("msg") for each in self._results(name) if each.get("failed") or each.get("unreachable"))
        if member.state == _waves.FAILED:
            return str(next(failures, None) or fleet.reason(name) or "A hook or a reboot failed: see the run's output.")
        return fleet.reason(name) or " ".join(f"Still wrong: {each}" for each in fleet.ending(name).get("errors", ()))

    def _deeds(self, name: str, member: Member) -> Mapping[str, Any]:
        plan, applied = self.action.fleet.plan(name), self.action.fleet.variables(name).get(APPLIED) or {}
        applied = applied if applied.get("run") == plan["run"] else {}
        by_stage = {step["stage"]: step for step in (*plan["report"]["steps"], *plan["report"]["follow_up_steps"])}
        for stage, pods in (applied.get("affected") or {}).items():
            by_stage.update({stage: {**by_stage[stage], "affected_pods": pods}} if stage in by_stage else {})
        has_begun = member.state not in (_waves.HELD, _waves.UNPLANNED)
        results = [result if has_begun else {} for result in self._results(name)]
        return run_report.deeds([by_stage[stage] for stage in plan["stages"]], results, "rebooted" in applied)

    def _results(self, name: str) -> list[Mapping[str, Any]]:
        plan = self.action.fleet.plan(name)
        return call_results(self.action.fleet.variables(name), plan) if plan.get("apply") else []

    def _placed(self, report: Report) -> Report:
        fleet = self.action.fleet
        member = fleet.member(report["name"])
        rollout = {key: getattr(member, key) for key in _OF_THE_ROLLOUT}
        return {**report, "site": member.site, "rollout": rollout, "collection_version": collection_version()}

    def _members(self, planned: Sequence[Report], reports: Sequence[Report]) -> list[Member]:
        """The waves are those of a run of all the hosts in the file, and not of the few that were just planned."""
        by_name = {report["name"]: report for report in (*planned, *reports)}
        groups = self.action.vars["groups"]
        order = [*groups.get(GROUP, ()), *groups["all"]] if len(by_name) > len(planned) else self.action.fleet.targeted
        return [_member(by_name[name]) for name in dict.fromkeys(order) if name in by_name]

    def _header(self, kind: str) -> dict[str, str]:
        return {"kind": kind, "goal": self.goal, "collection_version": collection_version()}

    @cached_property
    def _approved(self) -> set[str]:
        paths = {self.action.fleet.plan(name).get("approved_plan") for name in self.action.fleet.targeted}
        return {os.path.realpath(path) for path in paths if path}

    def _publish(
        self,
        stem: str,
        version: int,
        by_folder: Mapping[str | None, Sequence[Report]],
        render: Callable[[Path, Sequence[Report]], Texts],
    ) -> None:
        for folder, reports in by_folder.items():
            path = Path(str(folder or ""), f"{stem}.json")
            if folder and os.path.realpath(path) in self._approved:
                advice = "For a new report, set coresplit_report_dir to another folder."
                self.action.show(wrapped(f"{path} is the approved plan, and stays as it is. {advice}", "Reports: "))
            elif folder:
                self.action.publish(folder, path.name, version, reports, partial(render, path))


def call_results(variables: Mapping[str, Any], plan: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The result of each call of a plan. It is empty for one that has not run, though an earlier play's may have."""
    results = (variables.get(RESULT + call["stage"].replace("-", "_")) or {} for call in plan["calls"])
    return [{} if each.get("skipped") or each.get("_run", plan["run"]) != plan["run"] else each for each in results]


def _member(report: Report) -> Member:
    name, site = report["name"], report.get("site")
    if "steps" not in report:
        return Member(name, site, _waves.ABSENT if report["status"] == UNCHECKED else _waves.UNPLANNED)
    plan = Plan(report)
    return Member(
        name,
        site,
        report["status"],
        disruptive=plan.disruptive,
        unhealthy=plan.unhealthy,
        active=plan.active,
        allow=report["allow"],
        wave_sizes=report.get("rollout", {}).get("wave_sizes", ()),
    )


def _with_earlier(path: Path, reports: Sequence[Report], own: set[str]) -> list[Report]:
    last: dict[str, Report] = {}
    with contextlib.suppress(Refusal, *MALFORMED):  # A damaged file is replaced.
        hosts = load(path, run_report.VERSION)["hosts"]
        last = {each["name"]: each for each in hosts if run_report.is_whole(each)}
    return [run_report.with_earlier(each, last.get(each["name"])) if each["name"] in own else each for each in reports]


def _shortest(source: str) -> str:
    return min(source, os.path.relpath(source), key=len) if os.path.isabs(source) else source
