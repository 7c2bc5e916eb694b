# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Once for the play's batch: list what became of every host so far, and warn of pairs that differ."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Result
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._waves import layout_warnings, summary, summary_lines, wave_lines, waves


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        fleet = self.fleet(task_vars)
        # Out of step, the other hosts may be anywhere in their tasks.
        names = fleet.targeted if self.in_step else [task_vars["inventory_hostname"]]
        members = [fleet.member(name) for name in names]
        outcomes = summary(members)
        self.warn(layout_warnings(members))
        self.show(wave_lines(waves(members)) + summary_lines(outcomes))  # Only check mode leaves waves to come.
        return {"outcomes": outcomes}
