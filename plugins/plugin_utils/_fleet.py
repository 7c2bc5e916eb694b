# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The other hosts, as a task sees them: by their variables, and by what the roles have registered for each."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..module_utils._core.errors import Refusal
from . import _waves
from ._plan import settled_state
from ._variables import read_variable
from ._waves import Member

PLAN = "_coresplit_plan"
SCHEDULE = "_coresplit_schedule"
TURN = "_coresplit_turn"
PEERS = "_coresplit_peers"
APPLIED = "_coresplit_applied"
RESULT = "_coresplit_result_"  # Followed by a stage.
AUDIT = "_coresplit_audit"
AUDITS = "_coresplit_audits"
_SOAK = "_coresplit_soak"
_FINISHED = "_coresplit_finished"
_REBOOTED = "_coresplit_rebooted"
_OF_ALL_HOSTS = ("hostvars", "vars")  # Comparing these would work out every template of every host.


class Fleet:
    def __init__(self, task_vars: Mapping[str, Any], templar: Any, play: str) -> None:
        self._task_vars = task_vars
        self._hostvars = task_vars["hostvars"]
        self._templar = templar
        self._play = play
        self._read: dict[str, Mapping[str, Any]] = {}
        self.inventory: list[str] = list(task_vars["groups"]["all"])
        self.targeted: list[str] = list(task_vars["ansible_play_hosts_all"])
        self.running: list[str] = list(task_vars["ansible_play_batch"])
        self._lost = set(self.targeted) - set(task_vars["ansible_play_hosts"])

    def variables(self, name: str) -> Mapping[str, Any]:
        """A host's own variables, not yet templated: without those of the play and the role."""
        if name not in self._read:
            self._read[name] = {**self._hostvars.raw_get(name), "hostvars": self._hostvars}
        return self._read[name]

    def scope(self, name: str, in_play: bool = False) -> tuple[dict[str, Any], Any]:
        """A host's variables, and a templar that works them out as that host would."""
        variables = dict(self.variables(name))
        if in_play:  # What this task has beyond its own host's variables comes from the play or the role.
            own = self.variables(self._task_vars["inventory_hostname"])
            given = {key: value for key, value in self._task_vars.items() if key not in _OF_ALL_HOSTS}
            variables |= {key: value for key, value in given.items() if own.get(key) != value}
        return variables, self._templar.copy_with_new_env(available_variables=variables)

    def plan(self, name: str) -> Mapping[str, Any]:
        """Empty for a host that this play has not planned."""
        plan = self.variables(name).get(PLAN) or {}
        return plan if plan.get("play") == self._play else {}

    def member(self, name: str, waiting: bool = False) -> Member:
        """`waiting` says that the host's turn is yet to come."""
        plan = self.plan(name)
        if not plan:
            return Member(name, self._site(name), _waves.UNPLANNED if name in self._lost else _waves.ABSENT)
        return Member(name, state=_state(self.variables(name), waiting and name not in self._lost), **plan["member"])

    def members(self) -> list[Member]:
        """All of the inventory, those of the play first, before any of this batch has had its turn."""
        running = set(self.running)
        return [self.member(name, name in running) for name in dict.fromkeys([*self.targeted, *self.inventory])]

    def wave(self, name: str) -> int | None:
        """In a real run, within the host's batch of the play."""
        schedule = self.variables(name).get(SCHEDULE) or {}
        if not self.plan(name).get("apply") or name not in schedule.get("includes", ()):
            return None
        wave: int = schedule["slots"][schedule["includes"][name][-1]]["wave"]
        return wave

    def reason(self, name: str) -> str | None:
        """Why a host was refused or held, or failed its proof or its soak. A step's failure is in its own result."""
        plan, applied = self.plan(name), self.variables(name).get(APPLIED) or {}
        is_ours = plan and plan["run"] in (applied.get(key) for key in ("run", "held", "lost"))
        reason: str | None = self.soak(name).get("msg") or (applied if is_ours else plan).get("msg")
        return reason

    def soak(self, name: str) -> Mapping[str, Any]:
        """The result of a host's last soak in this play: its `harmed_pods`, and `problems` if it failed."""
        return _soak(self.variables(name)) if self.plan(name) else {}

    def last_seen(self, name: str) -> Mapping[str, Any]:
        """A host as this play last read it: after its steps, or else for its plan."""
        plan, applied = self.plan(name), self.variables(name).get(APPLIED) or {}
        seen: Mapping[str, Any] = (
            applied["after"] if plan and applied.get("verified") == plan["run"] else plan.get("report", {})
        )
        return seen

    def ending(self, name: str) -> Mapping[str, Any]:
        """The result of a host's steps in this play, or of its plan if it had none."""
        plan, applied = self.plan(name), self.variables(name).get(APPLIED) or {}
        has_begun = plan and applied.get("run") == plan["run"]
        if not has_begun:
            return plan
        harmed = [*applied.get("harmed_pods", ()), *self.soak(name).get("harmed_pods", ())]
        return {**applied, "rebooted": was_rebooted(self.variables(name)), "harmed_pods": harmed}

    def report_dir(self, name: str, registered: Mapping[str, Any]) -> str | None:
        """`registered` is the result of the host's own task, which has read the variable if it ran."""
        folder: str | None = registered.get("report_dir")
        if "report_dir" not in registered:
            with contextlib.suppress(Refusal):  # The other hosts still get their reports.
                folder = read_variable("report_dir", *self.scope(name, in_play=True))
        return folder

    def _site(self, name: str) -> str | None:
        try:
            site: str | None = read_variable("site", *self.scope(name))
        except Refusal as refusal:
            raise Refusal(f"Cannot read the coresplit_site of {name}: {refusal}") from None
        return site


def was_rebooted(variables: Mapping[str, Any]) -> bool:
    """By the steps of the host's latest plan."""
    return bool(variables.get(_REBOOTED) == variables[PLAN]["run"])


def _soak(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    soak: Mapping[str, Any] = variables.get(_SOAK) or {}
    return soak if soak.get("run") == variables[PLAN]["run"] else {}


def _state(variables: Mapping[str, Any], waiting: bool) -> str:
    plan, applied = variables[PLAN], variables.get(APPLIED) or {}
    if plan.get("held") or applied.get("held") == plan["run"]:
        return _waves.HELD
    if plan.get("failed") or plan.get("unreachable") or applied.get("lost") == plan["run"]:
        return _waves.UNPLANNED
    if not plan["calls"]:
        return _waves.STAGED if plan["staged"] else settled_state(plan["report"], plan["errors"], _waves.RIGHT)
    if waiting or not plan["apply"]:
        return _waves.PENDING
    # Only a host that says it finished has: a caller's `rescue` would hide a failure from the play's host lists.
    if applied.get("verified") != plan["run"] or (plan["hooks"] and variables.get(_FINISHED) != plan["run"]):
        return _waves.FAILED
    if _soak(variables).get("failed"):
        return _waves.FAILED
    return _waves.STAGED if applied["staged"] else settled_state(applied["after"], applied["errors"], _waves.DONE)
