# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The rollout's tasks that concern more than one host."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._concerns.registry import AREAS, PEER_CHECK_AREAS
from ..module_utils._core.errors import Refusal
from ..plugin_utils import _waves
from ..plugin_utils._action import Action, Result
from ..plugin_utils._fleet import PLAN, SCHEDULE, WAVE
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import diff_lines, plan_lines
from ..plugin_utils._reports import plan as plan_report
from ..plugin_utils._reports.page import as_plan_page
from ..plugin_utils._reports.report import as_json, now
from ..plugin_utils._summary import alike, as_stats, left_behind, progress_lines, summarise, summary_lines, wave_lines
from ..plugin_utils._tags import is_selected, selected_areas
from ..plugin_utils._variables import read_declaration
from ..plugin_utils._waves import Member, PeerCheck


class ActionModule(Action):
    def check_tags(self) -> Result:
        """Once for each of our playbooks: Ansible would run no task, and report success."""
        playbook = self._task.args["playbook"]
        has_tags = playbook == "converge"
        # Whoever imports the playbook under a tag of their own may leave it out.
        is_callers_choice = set(self._task.tags) != {"always"}
        if is_callers_choice or (selected_areas(self.vars, ()) if has_tags else is_selected(self.vars, set())):
            return {}
        ours = f"Its tags are: {', '.join(AREAS)}." if has_tags else "It has no tags: drop --tags and --skip-tags."
        raise Refusal(f"The run's tags select nothing of coresplit.aio.{playbook}. {ours}")

    def schedule(self) -> Result:
        """Once for the play's batch: give each host with steps its wave, and find its peers in the whole inventory."""
        fleet, members = self.fleet, self._members()
        waves, peers = _waves.waves(members), _waves.peers(members)
        self._show_plans()
        self.show(wave_lines(waves, self._is_brief_run()))
        self.warn(_waves.lone_site_warnings(members))
        pending = {each.name for each in members if each.state == _waves.PENDING and fleet.plan(each.name)["apply"]}
        turns = {name: waves.get(name, _waves.AT_ONCE) for name in fleet.running if name in pending}
        return {
            "id": self.vars[PLAN]["run"],
            "throttle": self._task.throttle,
            "waves": turns,
            "includes": _waves.includes(turns),
            "peers": {name: [peer.name for peer in peers[name]] for name in waves if peers[name]},
            "misspelt_sites": _waves.misspelt_sites(members),
            "failed_sites": _waves.failed_sites(members),
        }

    def start_wave(self) -> Result:
        """Once for each `wave`: which of its hosts the failures so far hold back. Each host is read only once."""
        fleet, schedule, wave = self.fleet, self.vars[SCHEDULE], int(self._task.args["wave"])
        waves, last = schedule["waves"], self.vars.get(WAVE) or {}
        if last.get("schedule") != schedule["id"]:
            last = {"wave": _waves.AT_ONCE, "failed_sites": schedule["failed_sites"], "so_far": {}}
        ended = [fleet.member(name) for name, turn in waves.items() if last["wave"] <= turn < wave]
        failed = list(dict.fromkeys([*last["failed_sites"], *_waves.failed_sites(ended)]))
        so_far = Counter(last["so_far"]) + Counter(each.state for each in ended)
        names, holds = [name for name, turn in waves.items() if turn == wave], {}
        for member in (fleet.member(name, waiting=True) for name in names):
            in_play = (peer for peer in schedule["peers"].get(member.name, ()) if peer in fleet.targeted)
            peers = [fleet.member(peer, waiting=waves.get(peer, -1) >= wave) for peer in in_play]
            reason = schedule["misspelt_sites"].get(member.site) or _waves.hold(member, peers)
            if reason := reason or _waves.over_limit(failed, member.max_failed_sites):
                holds[member.name] = reason
        self.show(progress_lines(wave, max(waves.values()), names, so_far))
        return {
            "schedule": schedule["id"],
            "wave": wave,
            "failed_sites": failed,
            "so_far": dict(so_far),
            "holds": holds,
        }

    def check_peer(self) -> Result:
        """Delegated to a host's peer: could it carry the site alone? This never fails; the gate judges."""
        return {"check": asdict(self._check(str(self._task.delegate_to)))}

    def gate(self) -> Result:
        self.require_turn()
        return {}

    def summary(self) -> Result:
        """Once for the play's batch: what became of every host so far. In check mode, it also writes the plans."""
        if (self.vars.get(PLAN) or {}).get("skipped"):
            return {"skipped": True}
        fleet, goal, brief = self.fleet, self._task.args["goal"], self._is_brief_run()
        # Out of step, the other hosts may be anywhere in their tasks.
        names = fleet.targeted if self.in_step else [self.host]
        members, plans = [fleet.member(name) for name in names], [fleet.plan(name) for name in names]
        if not any(plan.get("apply") for plan in plans):
            self._show_plans()
        if self._task.check_mode:
            self._foresee(brief)
            if goal == "converge":
                self._write_plans()
        self.warn(_waves.layout_warnings(members))
        summary = summarise(_waves.outcomes(members), map(fleet.last_seen, names), plans)
        summary.update(left_behind({name: fleet.ending(name) for name in names}))
        self.show(summary_lines(summary, brief))
        return {"summary": summary, **as_stats(goal, summary)}

    def _members(self) -> list[Member]:
        fleet, running = self.fleet, set(self.fleet.running)
        return [fleet.member(name, name in running) for name in dict.fromkeys([*fleet.targeted, *fleet.inventory])]

    def _is_brief_run(self) -> bool:
        return any(self.fleet.plan(name).get("brief") for name in self.fleet.targeted)

    def _show_plans(self) -> None:
        """Those that were left to be shown once for all hosts that are alike."""
        plans = (self.fleet.plan(name) for name in self.fleet.running)
        reports = (plan["report"] for plan in plans if plan.get("brief") and "report" in plan)
        for first, *rest in alike(reports, plan_report.likeness):
            plan = plan_report.as_plan(self.fleet.plan(first["name"]))
            self.show(plan_lines(first["name"], plan, [each["name"] for each in rest]))
            self.show(diff_lines(first["name"], plan) if self._task.diff and self._task.check_mode else [])

    def _foresee(self, brief: bool) -> None:
        """What a real run would say as it orders the hosts."""
        try:
            members = self._members()
        except Refusal as refusal:
            self.warn([str(refusal)])
            return
        self.show(wave_lines(_waves.waves(members), brief))
        misspelt = dict.fromkeys(_waves.misspelt_sites(members).values())
        self.warn([*(f"Hosts would be held: {reason}" for reason in misspelt), *_waves.lone_site_warnings(members)])

    def _write_plans(self) -> None:
        time = now()
        for folder, reports in self.gather(PLAN, time).items():
            if folder:
                texts = {
                    "plan.html": as_plan_page(reports, time),
                    "plan.json": as_json(reports, time, plan_report.VERSION),
                }
                self.write_reports(folder, texts)

    def _check(self, peer: str) -> PeerCheck:
        areas = list(PEER_CHECK_AREAS)
        try:
            info = self.read({**read_declaration(*self.fleet.scope(peer)), "manage": areas, "only": areas})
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
