# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan one host for the `goal` converge or reset, print the plan, and refuse what may not go ahead."""

from __future__ import annotations

import os
import secrets
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core.errors import Refusal, quoted
from ..plugin_utils._action import Result
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import diffs, plan_lines
from ..plugin_utils._rollout import RolloutAction, carried
from ..plugin_utils._variables import Variables, read_variable, read_variables


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        # However planning ends, this host's peers must be able to tell that it is theirs.
        known: Result = {"play": self.play, "run": secrets.token_hex(8), "member": {}}
        try:
            known["member"]["site"] = read_variable("site", task_vars, self._templar)
            return {**known, **self._plan(task_vars, known["run"])}
        except Refusal as refusal:
            return {**known, **refusal.details, "failed": True, "msg": str(refusal)}
        except AnsibleConnectionFailure as error:
            return {**known, "unreachable": True, "msg": str(error)}

    def _plan(self, task_vars: dict[str, Any], run: str) -> Result:
        variables = read_variables(task_vars, self._templar)
        check, resetting = bool(self._task.check_mode), self._task.args["goal"] == "reset"
        if variables.root and (resetting or not check):
            fix = "Unset it." if resetting else "Add --check to see its plan, or unset it."
            raise Refusal(f"coresplit_root {quoted(variables.root)} is a capture, which cannot be changed. {fix}")
        hooks = _hooks(variables, task_vars["playbook_dir"])

        options = None if resetting else variables.options
        survey = self.look(task_vars, options, variables.root)
        if resetting and variables.reset_to == "previous" and survey.get("previous") is not None:
            options = survey["previous"]
            survey = self.look(task_vars, options)
        if survey.get("failed"):
            return survey

        host, plan = task_vars["inventory_hostname"], Plan(survey, variables.allow, live=not variables.root)
        self.show(plan_lines(host, plan))
        plan.require_site(variables.site)
        if not check:
            plan.require_consent()
            self._require_order(plan, task_vars)
        return {
            **carried(survey),
            **({"diff": diffs(host, plan)} if check and self._task.diff else {}),
            "changed": check and bool(plan.steps),
            "apply": not check and bool(plan.steps),
            "steps": [{key: step[key] for key in ("module", "needs", "affected_pods")} for step in plan.steps],
            "stages": plan.stages,
            "options": options,
            "undo": options is None,
            "allow": plan.module_consents,
            "environment": {"CORESPLIT_RUN": f"{run}:{survey['stamp']}"},
            "hooks": hooks,
            "staged": plan.staged,
            "max_failed_sites": variables.max_failed_sites,
            "member": {
                "site": variables.site,
                "disruptive": plan.disruptive,
                "unhealthy": plan.unhealthy,
                "duplex": plan.duplex,
                "active": plan.active,
                "allow": list(variables.allow),
                "layout": survey.get("layout"),
            },
        }

    def _require_order(self, plan: Plan, task_vars: dict[str, Any]) -> None:
        if plan.disruptive and not self.in_step and len(task_vars["ansible_play_batch"]) > 1:
            raise Refusal(
                f"Held, with nothing changed: the strategy {quoted(self._task.get_play().strategy)} lets hosts "
                "overtake each other, so a pair could be disrupted together. Set `strategy: linear` on the play.",
                held=True,
            )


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
