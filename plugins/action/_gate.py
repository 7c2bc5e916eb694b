# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fail a host, as held, unless it may be disrupted now: by the run's failures, and by its `peers` as just checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._model.errors import quoted
from ..module_utils._model.steps import DEGRADED_PEER
from ..plugin_utils._action import Result
from ..plugin_utils._fleet import PLAN
from ..plugin_utils._rollout import RolloutAction
from ..plugin_utils._waves import Member, degraded, layout_warning


class ActionModule(RolloutAction):
    def act(self, task_vars: dict[str, Any]) -> Result:
        name, plan = task_vars["inventory_hostname"], task_vars[PLAN]
        member, checks = Member(name, **plan["member"]), task_vars["_coresplit_peers"].get("results", [])
        problems = _problems(member, plan["duplex"], checks)
        reason = task_vars["_coresplit_holds"]["reasons"][name] or _busy(checks)
        if not reason and problems and DEGRADED_PEER not in member.allow:
            reason = degraded("; ".join(problems))
        if reason:
            return {"failed": True, "held": plan["run"], "msg": f"Held, with nothing changed: {reason}"}
        self.warn(f"{name} goes ahead on {DEGRADED_PEER}: {problem}." for problem in problems)
        # The summary compares the hosts of the play. This is the only sight of one outside it.
        outside = (check for check in checks if check["peer"] not in task_vars["ansible_play_hosts_all"])
        others = (Member(check["peer"], layout=check.get("layout")) for check in outside)
        self.warn(filter(None, (layout_warning(member, other) for other in others)))
        return {}


def _problems(member: Member, duplex: bool, checks: Sequence[Mapping[str, Any]]) -> list[str]:
    if duplex and not checks:
        return [f"it is one of a duplex pair, but no other host of the inventory has the site {quoted(member.site)}"]
    return [f"its peer {check['peer']} {check['problem']}" for check in checks if check["problem"]]


def _busy(checks: Sequence[Mapping[str, Any]]) -> str | None:
    """No consent covers this: the other run may be about to restart the peer's kubelet."""
    busy = [check["peer"] for check in checks if check.get("busy")]
    return f"another run is changing its peer {busy[0]}. Run again when that has ended." if busy else None
