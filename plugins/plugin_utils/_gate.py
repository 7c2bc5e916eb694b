# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The last check before a host is disrupted: the run's failures so far, and its peers as just read."""

from __future__ import annotations

from ..module_utils._core.errors import Refusal
from ..module_utils._core.steps import DEGRADED_PEER
from ._action import Action
from ._fleet import PEERS, PLAN, SCHEDULE, WAVE
from ._waves import Member, PeerCheck, layout_warning, live_hold, peer_problems


def require_turn(action: Action) -> None:
    name, variables = action.host, action.vars
    member = Member(name, **variables[PLAN]["member"])
    has_peers = name in variables[SCHEDULE]["peers"]
    checks = [PeerCheck(**result["check"]) for result in variables[PEERS]["results"]] if has_peers else []
    if reason := variables[WAVE]["holds"].get(name) or live_hold(member, checks):
        raise Refusal(f"Held, with nothing changed: {reason}", held=variables[PLAN]["run"])
    action.warn(f"{name} goes ahead on {DEGRADED_PEER}: {problem}." for problem in peer_problems(member, checks))
    # The summary compares the hosts of the play. Only this check reads one outside it.
    outside = (check for check in checks if check.name not in variables["ansible_play_hosts_all"])
    action.warn(filter(None, (layout_warning(member, Member(each.name, layout=each.layout)) for each in outside)))
