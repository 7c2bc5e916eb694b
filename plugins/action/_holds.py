# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Once for each `wave`: which of its hosts are held by the failures so far, and why."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Result
from ..plugin_utils._fleet import PLAN, SCHEDULE
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._waves import failed_sites, hold, over_limit


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        fleet, schedule, wave = self.fleet(task_vars), task_vars[SCHEDULE], int(self._task.args["wave"])
        waiting = {name for name, turn in schedule["waves"].items() if turn >= wave}
        members = {name: fleet.member(name, waiting) for name in fleet.targeted}
        failed = failed_sites(members.values())
        reasons = {}
        for name in (name for name in waiting if schedule["waves"][name] == wave):
            others = [members[peer] for peer in schedule["peers"][name] if peer in members]
            limit = fleet.scope(name)[0][PLAN]["max_failed_sites"]
            reasons[name] = hold(members[name], others) or over_limit(failed, limit)
        return {"reasons": reasons}
