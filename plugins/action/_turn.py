# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks that take hosts through their waves: the order, each turn, the claim on a pair, a reboot and the soak."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._concerns.registry import PEER_CHECK_AREAS
from ..module_utils._core.errors import Refusal
from ..module_utils._core.wording import counted, some
from ..plugin_utils import _holds, _schedule, _soak, _waves
from ..plugin_utils._action import Action, Result, show_at_once
from ..plugin_utils._fleet import APPLIED, PEERS, PLAN, SCHEDULE, TURN
from ..plugin_utils._holds import PeerCheck
from ..plugin_utils._plan import Plan
from ..plugin_utils._progress import ticking, turn_lines, wave_lines
from ..plugin_utils._terminal import wrapped
from ..plugin_utils._variables import read_declaration
from ..plugin_utils._waves import Member

_TIE_SECONDS = 60
_RETRY_SECONDS = 3
_UNCHANGED = (_waves.HELD, _waves.UNPLANNED)


class ActionModule(Action):
    def schedule(self) -> Result:
        """Once for the play's batch: queue the hosts that have steps, and find their peers in the whole inventory."""
        fleet = self.fleet
        members = fleet.members()
        self.show_plans()
        self.show(wave_lines(members, self.is_brief_run()))
        self.warn(_waves.lone_site_warnings(members))
        queue, peers = _schedule.slots(members), _waves.peers(members)
        includes = _schedule.includes(queue, fleet.running)
        # Every run claims a pair's hosts in the same order, so one of two that start together gets both.
        pairs = {name: sorted([name, *(each.name for each in peers[name])]) for name in includes if peers[name]}
        plain = [each.name for each in members if each.name in includes and self._tasks(each, pairs) == "steps.yml"]
        return {
            "id": self.vars[PLAN]["run"],
            "throttle": self._task.throttle,
            "slots": list(map(vars, _schedule.with_plain_turns(queue, includes, plain))),
            "includes": includes,
            "pairs": pairs,
            "misspelt_sites": _waves.misspelt_sites(members),
            "failed_hosts": [each.name for each in members if each.failed],
        }

    def start(self) -> Result:
        """Once for each turn: the task file of each host that goes in it, and why any of them is held."""
        slot, ended, changed = self._progress()
        is_due = not slot.spare or set(changed) <= set(slot.spare)
        members = [self.fleet.member(name, waiting=True) for name in slot.hosts if is_due and name not in ended]
        schedule, names = self.vars[SCHEDULE], [each.name for each in members]
        holds = self._holds(members, ended)
        if names and len(schedule["includes"]) > 1:
            self.show(turn_lines(slot.wave, schedule["slots"][-1]["wave"], names, ended.values()))
        pairs = schedule["pairs"]
        tasks = {each.name: "steps.yml" if each.name in holds else self._tasks(each, pairs) for each in members}
        return {"schedule": schedule["id"], "ended": ended, "hosts": tasks, "holds": holds, **self._rounds(tasks)}

    def claim(self) -> Result:
        """Delegated to each host of a pair in turn. This never fails: the gate judges."""
        name = str(self._task.delegate_to)
        # The result for the host before. From ansible-core 2.21 on, it is a template until the loop has ended.
        last = self._templar.template(self.vars.get(PEERS, {})).get("check") or {}
        if last.get("rival"):  # To take the other host now could hold the run that has won.
            return {"check": asdict(replace(PeerCheck(**last), name=name, problem=None, reached=False))}
        try:
            check = self._take(name, has_one=bool(last.get("reached")))
            return {"check": asdict(check if name == self.host or check.rival or check.problem else self._check(name))}
        except AnsibleConnectionFailure as error:
            return {"check": asdict(PeerCheck(name, f"is unreachable ({str(error).strip()})", reached=False))}
        except (AnsibleError, Refusal) as error:
            return {"check": asdict(PeerCheck(name, f"could not be checked ({error})"))}

    def gate(self) -> Result:
        return {"run": self.vars[PLAN]["run"], "claimed": self.require_turn()}

    def extend(self) -> Result:
        """Delegated, around a reboot. It clears the host's own copy of the claim, and the peer's stands in for that."""
        return self._try_claim("forced", self._claim_seconds() + int(self._task.args["seconds"]))

    def release(self) -> Result:
        return self._try_claim("released", 0)

    def watch(self) -> Result:
        """Run one of Ansible's own actions, given as `task`, and show meanwhile that it is alive."""
        ((name, options),) = self._task.args["task"].items()
        given = (each[name] for each in self._task.module_defaults or () if name in each)
        defaults = {key: value for each in given for key, value in self._templar.template(each).items()}
        with ticking(partial(show_at_once, self), f"{self.host}: {self._task.args['doing']}"):
            return self.run_action(name, {**defaults, **options})

    def soak(self) -> Result:
        """Once for each soak: wait, unless none of its hosts was changed and is still well."""
        slot, ended, changed = self._progress()
        names = [name for name in slot.hosts if name in changed and ended[name] != _waves.FAILED]
        if names:
            seconds = max(self.fleet.member(name).soak_seconds for name in names)
            doing = f"Soaking {some(names)} for {counted(seconds, 'second')}"
            show_at_once(self, wrapped(f"{doing}.", margin="  "))
            with ticking(partial(show_at_once, self), doing):
                time.sleep(seconds)
        return {"schedule": self.vars[SCHEDULE]["id"], "ended": ended, "hosts": dict.fromkeys(names, slot.tasks)}

    def examine(self) -> Result:
        """After the soak. A host that cannot be read has failed it too."""
        planned, then = self.vars[PLAN], self.vars[APPLIED]["baseline"]
        try:
            info = self.read(planned["options"])
        except AnsibleError as error:
            info = {"failed": True, "msg": str(error).strip()}
        if info.get("failed"):
            problems, pods = [f"it cannot be read ({info.get('msg')})"], []
        else:
            problems, pods = _soak.problems(then, info, planned["ignored"]), _soak.harmed_pods(then, info)
        result = {"run": planned["run"], "harmed_pods": [f"{each.title} {each.fate} (in the soak)" for each in pods]}
        if problems:
            advice = "The changes are in force. Find the cause before you change more hosts."
            raise Refusal(f"The host failed its soak: {'; '.join(problems)}. {advice}", problems=problems, **result)
        return result

    def _progress(self) -> tuple[_schedule.Slot, dict[str, str], set[str]]:
        """This slot, the state of each host that has had its turn, and those that were changed. Few hosts are read."""
        schedule, last = self.vars[SCHEDULE], self.vars.get(TURN) or {}
        last = last if last.get("schedule") == schedule["id"] else {"ended": {}, "hosts": {}}
        ended = {**last["ended"], **{name: self.fleet.member(name).state for name in last["hosts"]}}
        slot = _schedule.Slot(**schedule["slots"][int(self._task.args["slot"])])
        return slot, ended, {name for name, state in ended.items() if state not in _UNCHANGED}

    def _holds(self, members: Sequence[Member], ended: Mapping[str, str]) -> dict[str, str]:
        fleet, schedule = self.fleet, self.vars[SCHEDULE]
        lately = (name for name, state in ended.items() if state in (_waves.FAILED, _waves.UNPLANNED))
        failed = {name: fleet.member(name) for name in (*schedule["failed_hosts"], *lately)}
        limits = {each.max_failed_sites for each in members}
        stops = {limit: _holds.stop(list(failed.values()), limit) for limit in limits}
        reasons = {
            each.name: (schedule["misspelt_sites"].get(each.site) if each.disruptive else None)
            or _holds.hold(each, [failed[name] for name in schedule["pairs"].get(each.name, ()) if name in failed])
            or stops[each.max_failed_sites]
            for each in members
        }
        return {name: reason for name, reason in reasons.items() if reason}

    def _tasks(self, member: Member, paired: Collection[str]) -> str:
        if member.disruptive and member.name in paired:
            return "pair.yml"
        return "hooks.yml" if self.fleet.plan(member.name)["hooks"] else "steps.yml"

    def _rounds(self, tasks: Mapping[str, str]) -> Result:
        """Hosts wait for each other after every task, and their claims must last through that."""
        plans = {name: self.fleet.plan(name) for name, file in tasks.items() if file == "pair.yml"}
        kinds = {name: str((plan["includes"], plan["hooks"])) for name, plan in plans.items()}
        forks = min(filter(None, (self.vars["ansible_forks"], self._task.throttle)))
        return {"rounds": _schedule.rounds(kinds, forks)}

    def _claim_seconds(self) -> int:
        planned = self.vars[PLAN]
        hook = planned["member"]["hook_seconds"] if planned["hooks"] else 0
        return int((_schedule.CLAIM_SECONDS + hook) * self.vars[TURN]["rounds"])

    def _call_claim(self, state: str, seconds: int) -> Result:
        options = {"state": state, "run": self.vars[PLAN]["run"], "host": self.host, "seconds": seconds}
        return dict(self._execute_module("coresplit.aio._claim", options, task_vars=self.vars))

    def _take(self, name: str, has_one: bool) -> PeerCheck:
        """Inventories that name a pair differently can give two runs a host each. The lower id then waits."""
        deadline = time.monotonic() + _TIE_SECONDS
        while True:
            result = self._call_claim("taken", self._claim_seconds())
            if result.get("failed"):
                return PeerCheck(name, f"could not be claimed ({result.get('msg')})")
            rival: Mapping[str, Any] | None = result.get("rival")
            if not (rival and has_one and self.vars[PLAN]["run"] < rival["run"] and time.monotonic() < deadline):
                return PeerCheck(name, rival=rival)
            time.sleep(_RETRY_SECONDS)

    def _try_claim(self, state: str, seconds: int) -> Result:
        """A claim that stays behind expires, so this fails no host."""
        name = str(self._task.delegate_to)
        checks = (PeerCheck(**each["check"]) for each in self.vars[PEERS].get("results", ()) if "check" in each)
        if any(each.name == name and not each.reached for each in checks):
            return {}
        try:
            result = self._call_claim(state, seconds)
        except AnsibleError as error:
            result = {"failed": True, "msg": str(error).strip()}
        if result.get("failed"):
            verb = "released" if state == "released" else "renewed"
            self.warn([f"The claim on {name} could not be {verb}, and will expire: {result.get('msg')}"])
        return {}

    def _check(self, peer: str) -> PeerCheck:
        """Could it carry the site alone?"""
        areas = list(PEER_CHECK_AREAS)
        info = self.read({**read_declaration(*self.fleet.scope(peer)), "manage": areas, "only": areas})
        if info.get("failed"):
            return PeerCheck(peer, f"could not be checked ({info.get('msg')})")
        plan, busy = Plan(info), info["host"]["busy"]
        if plan.packages:
            return PeerCheck(peer, "could not be checked (it needs PyYAML)", busy)
        return PeerCheck(peer, "has an unhealthy kubelet" if plan.unhealthy else None, busy, info["layout"])
