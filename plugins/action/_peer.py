# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Delegated to a host's peer: ask it whether it could carry the site alone. Never fails; `_gate` judges."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._model.errors import Refusal
from ..plugin_utils._action import Result
from ..plugin_utils._plan import is_unhealthy
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._variables import read_declaration


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        peer = self._task.delegate_to
        try:
            # With nothing to manage there are no steps to plan, and none to refuse.
            options = {**read_declaration(*self.fleet(task_vars).scope(peer)), "manage": []}
            survey = self.survey(task_vars, options)
        except AnsibleConnectionFailure as error:
            return {"peer": peer, "problem": f"is unreachable ({str(error).strip()})"}
        except (AnsibleError, Refusal) as error:
            survey = {"failed": True, "msg": str(error)}
        if survey.get("failed"):
            return {"peer": peer, "problem": f"could not be checked ({survey.get('msg')})"}
        return {
            "peer": peer,
            "problem": "has an unhealthy kubelet" if is_unhealthy(survey["host"]) else None,
            "busy": survey["host"]["busy"],
            "layout": survey["layout"],
        }
