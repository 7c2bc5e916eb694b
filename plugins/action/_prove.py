# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Survey a host again after its steps, print what it has become, and fail if any step is still pending."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..plugin_utils._action import Result
from ..plugin_utils._fleet import PLAN
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import proof_lines
from ..plugin_utils._rollout import RolloutAction, carried


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        planned = task_vars[PLAN]
        survey = self.look(task_vars, planned["options"])
        if survey.get("failed"):
            return survey
        plan = Plan(survey, planned["member"]["allow"])
        self.show(proof_lines(task_vars["inventory_hostname"], plan))
        if plan.steps:
            pending = "; ".join(f"{step['module']}: {step['summary'].rstrip('.')}" for step in plan.steps)
            raise Failure(
                f"The steps ran, but some are still pending ({pending}). "
                "Something else may be changing this host: run coresplit.aio.audit to see what."
            )
        return {**carried(survey), "staged": plan.staged}
