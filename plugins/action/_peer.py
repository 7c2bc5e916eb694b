# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Delegated to a host's peer: ask it whether it could carry the site alone. Never fails; `_gate` judges."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.errors import Refusal
from ..plugin_utils._action import Result
from ..plugin_utils._plan import Plan
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._variables import read_declaration
from ..plugin_utils._waves import PeerCheck


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        return {"check": asdict(self._check(str(self._task.delegate_to), task_vars))}

    def _check(self, peer: str, task_vars: dict[str, Any]) -> PeerCheck:
        try:
            # The least to plan that still needs the kubelet, so that an unreadable one cannot pass for an absent one.
            options = {**read_declaration(*self.fleet(task_vars).scope(peer)), "manage": ["quota"]}
            survey = self.survey(task_vars, options)
        except AnsibleConnectionFailure as error:
            return PeerCheck(peer, f"is unreachable ({str(error).strip()})")
        except (AnsibleError, Refusal) as error:
            return PeerCheck(peer, f"could not be checked ({error})")
        if survey.get("failed"):
            return PeerCheck(peer, f"could not be checked ({survey.get('msg')})")
        plan, busy = Plan(survey), survey["host"]["busy"]
        if "packages" in plan.stages:
            return PeerCheck(peer, "could not be checked (it needs PyYAML)", busy)
        return PeerCheck(peer, "has an unhealthy kubelet" if plan.unhealthy else None, busy, survey["layout"])
