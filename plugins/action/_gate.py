# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fail a host, as held, unless it may be disrupted now: by the run's failures, and by its peers as just checked."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.steps import DEGRADED_PEER
from ..plugin_utils._action import Result
from ..plugin_utils._fleet import HOLDS, PEERS, PLAN
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._waves import Member, PeerCheck, layout_warning, live_hold, peer_problems


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        name, plan = task_vars["inventory_hostname"], task_vars[PLAN]
        member = Member(name, **plan["member"])
        checks = [PeerCheck(**result["check"]) for result in task_vars[PEERS].get("results", ())]
        if reason := task_vars[HOLDS]["reasons"][name] or live_hold(member, checks):
            return {"failed": True, "held": plan["run"], "msg": f"Held, with nothing changed: {reason}"}
        self.warn(f"{name} goes ahead on {DEGRADED_PEER}: {problem}." for problem in peer_problems(member, checks))
        # The summary compares the hosts of the play. This is the only sight of one outside it.
        outside = (check for check in checks if check.name not in task_vars["ansible_play_hosts_all"])
        self.warn(filter(None, (layout_warning(member, Member(each.name, layout=each.layout)) for each in outside)))
        return {}
