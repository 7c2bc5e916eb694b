# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Once for the play's batch: give each disruptive host its wave, and find its peers in the whole inventory."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Result
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._waves import peers, wave_lines, waves


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        fleet = self.fleet(task_vars)
        members = [fleet.member(name, fleet.running) for name in dict.fromkeys([*fleet.targeted, *fleet.inventory])]
        order, others = waves(members), peers(members)
        self.show(wave_lines(order))
        return {"waves": order, "peers": {name: [peer.name for peer in others[name]] for name in order}}
