# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The other hosts, as a task sees them: by their variables, and by what the roles have registered for each."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..module_utils._core.errors import Refusal
from . import _waves
from ._variables import read_variable
from ._waves import Member

PLAN = "_coresplit_plan"
SCHEDULE = "_coresplit_schedule"
HOLDS = "_coresplit_holds"
PEERS = "_coresplit_peers"
_GATE = "_coresplit_gate"
_PROOF = "_coresplit_proof"
_FINISHED = "_coresplit_finished"


class Fleet:
    def __init__(self, task_vars: Mapping[str, Any], templar: Any, play: str) -> None:
        self._hostvars = task_vars["hostvars"]
        self._templar = templar
        self._play = play
        self.inventory: list[str] = list(task_vars["groups"]["all"])
        self.targeted: list[str] = list(task_vars["ansible_play_hosts_all"])
        self.running = set(task_vars["ansible_play_batch"])
        self._lost = set(self.targeted) - set(task_vars["ansible_play_hosts"])

    def scope(self, name: str) -> tuple[dict[str, Any], Any]:
        """A host's own variables, and a templar that works them out as that host would."""
        variables = {**self._hostvars.raw_get(name), "hostvars": self._hostvars}
        return variables, self._templar.copy_with_new_env(available_variables=variables)

    def member(self, name: str, waiting: Collection[str] = ()) -> Member:
        """`waiting` are the hosts whose turn is yet to come."""
        variables = self._hostvars.raw_get(name)
        plan = variables.get(PLAN) or {}
        if plan.get("play") != self._play:  # What an earlier play registered says nothing of this one.
            return Member(name, self._site(name), _waves.UNPLANNED if name in self._lost else _waves.ABSENT)
        state = _state(variables, waiting=name in waiting and name not in self._lost)
        return Member(name, state=state, **plan["member"])

    def _site(self, name: str) -> str | None:
        try:
            site: str | None = read_variable("site", *self.scope(name))
        except Refusal as refusal:
            raise Refusal(f"The pairs cannot be told without the site of {name}: {refusal}") from None
        return site


def _state(variables: Mapping[str, Any], waiting: bool) -> str:
    plan, gate = variables[PLAN], variables.get(_GATE) or {}
    if plan.get("held") or gate.get("held") == plan["run"]:
        return _waves.HELD
    if plan.get("failed") or plan.get("unreachable"):
        return _waves.UNPLANNED
    if not plan["steps"]:
        return _waves.STAGED if plan["staged"] else _waves.RIGHT
    if waiting or not plan["apply"]:
        return _waves.PENDING
    # Only a host that says it finished has: a caller's `rescue` would hide a failure from the play's host lists.
    if variables.get(_FINISHED) != plan["run"]:
        return _waves.FAILED
    return _waves.STAGED if variables[_PROOF]["staged"] else _waves.DONE
