# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan one host for the `goal` converge or reset, print the plan, and refuse what may not go ahead."""

from __future__ import annotations

import os
import secrets
import time
from collections.abc import Mapping, Sequence

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._concerns.registry import AREAS
from ..module_utils._core.errors import Refusal, quoted
from ..module_utils._core.steps import PLANNING, REBOOT
from ..module_utils._engine import info as _  # noqa: F401  Loaded once, before Ansible forks a worker for each host.
from ..plugin_utils._action import Action, Result, carried
from ..plugin_utils._approval import read_approval
from ..plugin_utils._calls import by_role, module_calls, role_name
from ..plugin_utils._plan import PACKAGE_MODULE, Plan
from ..plugin_utils._plan_text import diff, plan_lines
from ..plugin_utils._reports.files import require_writable
from ..plugin_utils._reports.plan import planned
from ..plugin_utils._tags import selected_areas
from ..plugin_utils._variables import Variables, read_variable, read_variables
from ..plugin_utils._way_back import ORIGINAL, RECORDED


class ActionModule(Action):
    def main(self) -> Result:
        args = self._task.args
        areas = selected_areas(self.vars, self._task.tags) if args["by_tags"] else AREAS
        areas = [area for area in areas if "roles" not in args or role_name(area) in args["roles"]]
        if not areas:
            return {"skipped": True, "apply": False, "msg": "The tags select no area."}
        # However planning ends, this host's peers must be able to tell that it is theirs.
        known: Result = {"play": self.play, "run": secrets.token_hex(8), "member": {}}
        try:
            known["member"]["site"] = read_variable("site", self.vars, self._templar)
            known["brief"] = self.is_brief(read_variable("output", self.vars, self._templar) or "auto")
            known["report_dir"] = read_variable("report_dir", self.vars, self._templar)
            known["approved_plan"] = read_variable("approved_plan", self.vars, self._templar)
            return {**known, **self._plan(read_variables(self.vars, self._templar), areas)}
        except Refusal as refusal:
            return {**known, **refusal.details, "failed": True, "msg": str(refusal)}
        except AnsibleConnectionFailure as error:
            return {**known, "unreachable": True, "msg": str(error)}

    def _plan(self, variables: Variables, areas: Sequence[str], may_install: bool = True) -> Result:
        check, hooks = bool(self._task.check_mode), _hooks(variables, self.vars["playbook_dir"])
        self.warn(variables.warnings)
        if variables.report_dir and not check:
            require_writable(variables.report_dir, "coresplit_report_dir")
        goal, approved = self._task.args["goal"], variables.approved_plan
        approval = read_approval(approved, goal, self.host) if approved else None
        options, info = self._read(variables, areas)
        if info.get("failed"):
            return info
        plan = Plan(info, variables.allow, live=not variables.root, areas=areas, ignored=variables.ignore_findings)
        brief, costs = (
            self.is_brief(variables.output),
            {"missing_consents": plan.missing, "affected_pods": plan.pod_count},
        )
        self.show([] if brief else plan_lines(self.host, plan))
        report = planned(self.host, variables.root, plan)
        if approval:
            approval.require(plan, variables.site, held=True, report=report)
        plan.require_site(variables.site)
        self._require_way_back(plan)
        if not check:
            try:
                plan.require_consent()
            except Refusal as refusal:
                raise Refusal(str(refusal), **costs) from None
            self._require_order(plan, variables)
            if plan.packages:
                if not may_install:
                    raise Refusal(
                        f"{', '.join(plan.packages)} is installed, but not for the Python that Ansible runs on this "
                        "host. Set ansible_python_interpreter to the system's."
                    )
                installed = self.run_action(PACKAGE_MODULE, {"name": plan.packages, "state": "present"})
                failed = installed.get("failed")
                return installed if failed else {**self._plan(variables, areas, may_install=False), "changed": True}
        to_apply, calls = not check and bool(plan.steps), module_calls(plan.steps, undo=options is None)
        parts = by_role(calls)
        return {
            **carried(info, None if to_apply else info.get("layout")),
            **({"diff": diff(self.host, plan)} if check and self._task.diff and not brief else {}),
            **costs,
            "report": report,
            "approval": vars(approval) if approval and to_apply else None,
            "changed": check and bool(plan.steps),
            "apply": to_apply,
            "in_waves": self._is_orderly,
            "calls": [{"module": call.module, "stage": call.stage} for call in calls],
            "stages": [step["stage"] for step in plan.steps],
            "includes": [{"role": part.role, "tasks": part.tasks} for part in parts],
            "arguments": [part.arguments for part in parts],
            "allow": approval.limit(plan.module_consents) if approval else plan.module_consents,
            "options": options,
            "areas": list(areas),
            "stamp": info["stamp"],
            "hooks": hooks if plan.disruptive else {},
            "staged": plan.staged,
            "errors": plan.errors,
            "ignored": list(plan.ignored),
            "pod_states": info.get("pod_states") if to_apply else None,
            "read_at": time.time(),
            "member": {
                "site": variables.site,
                "disruptive": plan.disruptive,
                "unhealthy": plan.unhealthy,
                "duplex": plan.duplex,
                "active": plan.active,
                "allow": list(variables.allow),
                "layout": info.get("layout"),
                "max_failed_sites": variables.max_failed_sites,
                "wave_sizes": list(variables.wave_sizes),
                "soak_seconds": variables.soak_seconds,
                "hook_seconds": variables.hook_seconds,
                "may_be_sliced": "awx_job_id" in self.vars or "tower_job_id" in self.vars,
            },
        }

    def _read(self, variables: Variables, areas: Sequence[str]) -> tuple[Mapping[str, object] | None, Result]:
        """The options that the host is to converge to, or None for its original state, and the steps there."""
        resetting = self._task.args["goal"] == "reset"
        if variables.root and not self._task.check_mode:
            raise Refusal(
                f"coresplit_root {quoted(variables.root)} is a capture, which cannot be changed. "
                "Add --check to see its plan, or unset it."
            )
        if not resetting:
            options = {**variables.options, **({} if set(areas) == set(AREAS) else {"only": list(areas)})}
            return options, self.read(options, variables.root, run=PLANNING)
        undo = self.read_undo(variables.root, variables.options if variables.reset_to == RECORDED else None)
        if variables.reset_to != ORIGINAL and undo.get("previous_refusal"):
            raise Refusal(undo["previous_refusal"])
        if variables.reset_to != ORIGINAL and undo.get("previous") is not None:
            return undo["previous"], self.read(undo["previous"], variables.root, run=PLANNING)
        return None, undo

    def _require_way_back(self, plan: Plan) -> None:
        if plan.live and REBOOT in plan.needs and str(self._connection.transport).rpartition(".")[2] == "local":
            raise Refusal(
                "Nothing was changed: new boot arguments are tried in a reboot, and over a local connection that would "
                "end this run too. Set coresplit_reboot: later and reboot by hand, or run from another machine."
            )

    @property
    def _is_orderly(self) -> bool:
        return self.in_step or len(self.vars["ansible_play_batch"]) == 1

    def _require_order(self, plan: Plan, variables: Variables) -> None:
        wants_waves = plan.steps and (variables.wave_sizes or variables.soak_seconds)
        if (plan.disruptive or wants_waves) and not self._is_orderly:
            raise Refusal(
                f"Held, with nothing changed: the strategy {quoted(self._task.get_play().strategy)} lets hosts "
                "overtake each other, so they cannot go in waves. Set `strategy: linear` on the play.",
                held=True,
            )
        if plan.steps and not self._is_orderly:
            self.warn(["Hosts are changed with no canary, since waves need `strategy: linear` on the play."])


def _hooks(variables: Variables, playbook_dir: str) -> dict[str, str]:
    """Found now, since a misspelt name must not show only once a host has been drained."""
    hooks = {}
    for moment, path in (("before", variables.before_disruption), ("after", variables.after_disruption)):
        if path:
            places = dict.fromkeys(os.path.join(folder, path) for folder in (playbook_dir, os.getcwd()))
            found = next(filter(os.path.isfile, places), None)
            if not found:
                raise Refusal(
                    f"coresplit_{moment}_disruption {quoted(path)} is not a file on the controller "
                    f"(tried {' and '.join(places)}). Give the path of a task file."
                )
            hooks[moment] = found
    return hooks
