# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks just before and just after a host's steps."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core.errors import Refusal
from ..module_utils._core.steps import KUBELET_RESTART
from ..plugin_utils import _soak
from ..plugin_utils._accounts import call_results
from ..plugin_utils._action import Action, Result, carried
from ..plugin_utils._aftermath import Casualty, States, casualties, foretold, still_running
from ..plugin_utils._approval import require_still_approved
from ..plugin_utils._fleet import APPLIED, PLAN, TURN, was_rebooted
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import result_lines
from ..plugin_utils._reports.report import addressed_findings, copied

_REBOOTED = "The host was rebooted, so all its pods restarted."
_FRESH_SECONDS = 30  # After a longer wait for its turn, a host's pods are read again before the steps.
_LOOK_SECONDS = 4  # A kubelet answers health checks before it has admitted its pods, and reports on them later still.
_MOST_LOOKS = 4


class ActionModule(Action):
    def begin(self) -> Result:
        """What happened to pods while the host waited, or was drained, is not the steps' doing."""
        planned = self.vars[PLAN]
        claimed = self.require_turn() if planned["in_waves"] else []
        is_stale = planned["hooks"].get("before") or time.time() - planned["read_at"] > _FRESH_SECONDS
        try:
            info = self.read(planned["options"]) if is_stale and (planned["pod_states"] or planned["approval"]) else {}
            if not (info or claimed) and planned["in_waves"] and self.vars[TURN]["ended"]:
                self._connection.exec_command("true", sudoable=False)
        except AnsibleConnectionFailure as error:  # Lost in a step, it would stop the whole rollout.
            return {"lost": planned["run"], "unreachable": True, "msg": str(error)}
        if info.get("stamp", planned["stamp"]) != planned["stamp"]:
            reason = "another run has changed this host since this run made its plan. Run again when it has ended."
            raise Refusal(f"Held, with nothing changed: {reason}", held=planned["run"])
        require_still_approved(planned, info)
        affected = {step["stage"]: step["affected_pods"] for step in info.get("steps", ())}
        return {"run": planned["run"], "pod_states": info.get("pod_states"), "claimed": claimed, "affected": affected}

    def verify(self) -> Result:
        """A step that is still pending fails the host, and so does harm to a pod that the plan did not warn of."""
        planned, rebooted = self.vars[PLAN], was_rebooted(self.vars)
        results = call_results(self.vars, planned)
        result: Result = {"run": planned["run"], "rebooted": rebooted, "affected": self.vars[APPLIED]["affected"]}
        told, before = (
            [*planned["report"]["steps"], *results],
            self.vars[APPLIED]["pod_states"] or planned["pod_states"],
        )
        info, harmed = self._look(before, told, rebooted)
        if info.get("failed"):
            return {**info, **result}
        plan = Plan(info, planned["member"]["allow"], areas=planned["areas"], ignored=planned["ignored"])
        notes = [each["note"] for each in results if each.get("note")] or [_REBOOTED] * rebooted
        self.show([] if planned["brief"] else result_lines(self.host, plan, harmed, notes))
        result["harmed_pods"] = list(map(str, harmed))
        if problems := [*_pending(plan), *_surprises(harmed)]:
            return {**result, "failed": True, "msg": " ".join(problems)}
        after = {**copied(info), "findings": addressed_findings(info, self.host)}
        verdict = {"verified": planned["run"], "staged": plan.staged, "errors": plan.errors}
        if planned["member"]["soak_seconds"]:
            verdict["baseline"] = _soak.baseline(before, info, foretold(told, for_certain=True))
        return {**carried(info, info.get("layout")), **result, **verdict, "after": after}

    def _look(
        self, before: States | None, told: Sequence[Mapping[str, Any]], rebooted: bool
    ) -> tuple[Result, list[Casualty]]:
        """Read the host, and again while the fate of a pod is still open. `told` has the steps and their results."""
        if before and any(KUBELET_RESTART in step.get("needs", ()) for step in told):
            time.sleep(_LOOK_SECONDS)
        for look in range(1, _MOST_LOOKS + 1):
            info = self._proof()
            if not (before and (after := info.get("pod_states"))):
                return info, []
            harmed = casualties(before, after, foretold(told), rebooted)
            doomed = set(still_running(after, foretold(told, for_certain=True))) - {each.title for each in harmed}
            if look == _MOST_LOOKS or not (doomed or any(each.in_doubt for each in harmed)):
                break
            time.sleep(_LOOK_SECONDS)
        return info, harmed

    def _proof(self) -> Result:
        """Given the run's id, the host notes that the run has ended, and its watcher goes on."""
        planned = self.vars[PLAN]
        return self.read(None) if planned["options"] is None else self.read(planned["options"], run=planned["run"])


def _pending(plan: Plan) -> list[str]:
    pending = "; ".join(f"{step['module']}: {step['summary'].rstrip('.')}" for step in plan.steps)
    advice = "Something else may be changing this host: run coresplit.aio.audit to see what."
    return [f"The steps ran, but some are still pending ({pending}). {advice}"] if pending else []


def _surprises(harmed: list[Casualty]) -> list[str]:
    pods = "; ".join(f"{each.title} {each.fate}" for each in harmed if each.fails_the_host)
    advice = "The changes are in force. Find the cause with kubectl describe pod before you change more hosts."
    return [f"The steps ran, and pods were harmed that the plan did not warn of: {pods}. {advice}"] if pods else []
