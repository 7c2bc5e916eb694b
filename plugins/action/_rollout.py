# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The rollout's tasks that concern more than one host."""

from __future__ import annotations

from dataclasses import asdict

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.errors import Refusal
from ..plugin_utils import _waves
from ..plugin_utils._action import Action, Result
from ..plugin_utils._fleet import PLAN, SCHEDULE, WAVE
from ..plugin_utils._gate import require_turn
from ..plugin_utils._plan import Plan
from ..plugin_utils._tags import callers_tags
from ..plugin_utils._variables import read_declaration
from ..plugin_utils._waves import PeerCheck


class ActionModule(Action):
    def select(self) -> Result:
        """Once for each area that the tags leave in."""
        if "always" in self.vars["ansible_skip_tags"]:
            raise Refusal("--skip-tags always skips the tasks that plan and apply, so nothing would change. Drop it.")
        return {"tags": callers_tags(self._task.tags)}

    def schedule(self) -> Result:
        """Once for the play's batch: give each host with steps its wave, and find its peers in the whole inventory."""
        fleet, running = self.fleet, set(self.fleet.running)
        members = [fleet.member(name, name in running) for name in dict.fromkeys([*fleet.targeted, *fleet.inventory])]
        waves, peers = _waves.waves(members), _waves.peers(members)
        self.show(_waves.wave_lines(waves))
        pending = {each.name for each in members if each.state == _waves.PENDING and fleet.plan(each.name)["apply"]}
        turns = {name: waves.get(name, _waves.AT_ONCE) for name in fleet.running if name in pending}
        return {
            "id": self.vars[PLAN]["run"],
            "throttle": self._task.throttle,
            "waves": turns,
            "includes": _waves.includes(turns),
            "peers": {name: [peer.name for peer in peers[name]] for name in waves if peers[name]},
            "failed_sites": _waves.failed_sites(each for each in members),
        }

    def start_wave(self) -> Result:
        """Once for each `wave`: which of its hosts the failures so far hold back. Each host is read only once."""
        fleet, schedule, wave = self.fleet, self.vars[SCHEDULE], int(self._task.args["wave"])
        waves, last = schedule["waves"], self.vars.get(WAVE) or {}
        if last.get("schedule") != schedule["id"]:
            last = {"wave": _waves.AT_ONCE, "failed_sites": schedule["failed_sites"]}
        ended = [fleet.member(name) for name, turn in waves.items() if last["wave"] <= turn < wave]
        failed = list(dict.fromkeys([*last["failed_sites"], *_waves.failed_sites(ended)]))
        holds = {}
        for member in (fleet.member(name, waiting=True) for name, turn in waves.items() if turn == wave):
            in_play = (peer for peer in schedule["peers"].get(member.name, ()) if peer in fleet.targeted)
            peers = [fleet.member(peer, waiting=waves.get(peer, -1) >= wave) for peer in in_play]
            if reason := _waves.hold(member, peers) or _waves.over_limit(failed, member.max_failed_sites):
                holds[member.name] = reason
        return {"schedule": schedule["id"], "wave": wave, "failed_sites": failed, "holds": holds}

    def check_peer(self) -> Result:
        """Delegated to a host's peer: could it carry the site alone? This never fails; the gate judges."""
        return {"check": asdict(self._check(str(self._task.delegate_to)))}

    def gate(self) -> Result:
        require_turn(self)
        return {}

    def summary(self) -> Result:
        """Once for the play's batch: list what became of every host so far, and warn of pairs that differ."""
        # Out of step, the other hosts may be anywhere in their tasks.
        members = [self.fleet.member(name) for name in (self.fleet.targeted if self.in_step else [self.host])]
        if (self.vars.get(PLAN) or {}).get("skipped"):
            return {"skipped": True}
        outcomes = _waves.summary(members)
        self.warn(_waves.layout_warnings(members))
        # Only check mode leaves waves to come.
        self.show(_waves.wave_lines(_waves.waves(members)) + _waves.summary_lines(outcomes))
        return {"outcomes": outcomes}

    def _check(self, peer: str) -> PeerCheck:
        try:
            # The least to plan that still needs the kubelet, so that an unreadable one cannot pass for an absent one.
            info = self.read({**read_declaration(*self.fleet.scope(peer)), "manage": ["quota"]})
        except AnsibleConnectionFailure as error:
            return PeerCheck(peer, f"is unreachable ({str(error).strip()})")
        except (AnsibleError, Refusal) as error:
            return PeerCheck(peer, f"could not be checked ({error})")
        if info.get("failed"):
            return PeerCheck(peer, f"could not be checked ({info.get('msg')})")
        plan, busy = Plan(info), info["host"]["busy"]
        if plan.packages:
            return PeerCheck(peer, "could not be checked (it needs PyYAML)", busy)
        return PeerCheck(peer, "has an unhealthy kubelet" if plan.unhealthy else None, busy, info["layout"])
