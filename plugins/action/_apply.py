# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run one host's planned steps in order, then read it again. A step still pending, or a surprise to a pod, fails it."""

from __future__ import annotations

import time

from ..module_utils._core.steps import KUBELET_RESTART
from ..plugin_utils._action import Action, Result, carried
from ..plugin_utils._aftermath import Casualty, States, casualties, foretold, still_running
from ..plugin_utils._fleet import PLAN
from ..plugin_utils._gate import require_turn
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import result_lines
from ..plugin_utils._reports.report import addressed_findings, copied

_TWO_BOOTS_SECONDS = 1800  # A server's firmware can take ten minutes or more.
_REASON = "coresplit.aio is trying new boot arguments"
_NOT_BACK = "The reboot for a trial of boot arguments failed. Only one boot has them, so reset the host if it hangs."
_REBOOTED = "The host was rebooted, so all its pods restarted."
_FRESH_SECONDS = 30  # After a longer wait for its turn, a host's pods are read again before the steps.
_LOOK_SECONDS = 4  # A kubelet answers health checks before it has admitted its pods, and reports on them later still.
_MOST_LOOKS = 4


class ActionModule(Action):
    def main(self) -> Result:
        planned = self.vars[PLAN]
        if planned["member"]["disruptive"]:
            require_turn(self)
        before = self._pods_before()
        steps: list[Result] = []
        result: Result = {"changed": False, "steps": steps, "run": planned["run"], "rebooted": False}
        for call in planned["calls"]:
            done = self._call(call["module"], call["args"])
            result["changed"] |= bool(done.get("changed"))
            result["rebooted"] |= bool(done.get("rebooted"))
            for key in ("diff", "warnings", "deprecations"):
                if done.get(key):
                    result.setdefault(key, []).extend(done.pop(key))
            steps.append({"module": call["module"], "result": done})
            if done.get("failed"):
                return _failed(result, done)
        return self._verify(result, before)

    def _pods_before(self) -> States | None:
        """What happened while the host waited, or was drained, is not the steps' doing."""
        planned = self.vars[PLAN]
        states: States | None = planned["pod_states"]
        if states and (planned["hooks"].get("before") or time.time() - planned["read_at"] > _FRESH_SECONDS):
            return self.read(planned["options"]).get("pod_states") or states
        return states

    def _call(self, module: str, args: Result) -> Result:
        """A trial boot takes a reboot and a second call, and as much again if it is rejected."""
        planned = self.vars[PLAN]
        done = self.run_module(module, args, f"{planned['run']}:{planned['stamp']}")
        for stage in ("armed", "rejected"):
            if done.get("trial") == stage:
                patience = args["timeout"] + _TWO_BOOTS_SECONDS
                rebooted = self.run_action("ansible.builtin.reboot", {"reboot_timeout": patience, "msg": _REASON})
                if rebooted.get("failed"):
                    return {**rebooted, "changed": True, "msg": f"{_NOT_BACK} {rebooted.get('msg')}"}
                done = self.run_module(module, args, f"{planned['run']}:")  # A boot has no stamp.
                done.update(changed=True, rebooted=True)
        return done

    def _verify(self, result: Result, before: States | None) -> Result:
        planned = self.vars[PLAN]
        info, harmed = self._look(result, before)
        if info.get("failed"):
            return _failed(result, info)
        plan = Plan(info, planned["member"]["allow"], areas=planned["areas"], ignored=planned["ignored"])
        notes = [step["result"]["note"] for step in result["steps"] if step["result"].get("note")]
        notes = notes or [_REBOOTED] * result["rebooted"]
        self.show([] if planned["brief"] else result_lines(self.host, plan, harmed, notes))
        result["harmed_pods"] = list(map(str, harmed))
        if problems := [*_pending(plan), *_surprises(harmed)]:
            return _failed(result, {"failed": True, "msg": " ".join(problems)})
        after = {**copied(info), "findings": addressed_findings(info, self.host)}
        verdict = {"verified": planned["run"], "staged": plan.staged, "errors": plan.errors}
        return {**carried(info), **result, **verdict, "after": after}

    def _look(self, result: Result, before: States | None) -> tuple[Result, list[Casualty]]:
        """Read the host, and again while the fate of a pod is still open."""
        planned = self.vars[PLAN]
        told = [*planned["report"]["steps"], *(step["result"] for step in result["steps"])]
        if before and any(KUBELET_RESTART in step.get("needs", ()) for step in told):
            time.sleep(_LOOK_SECONDS)
        for look in range(1, _MOST_LOOKS + 1):
            info = self._proof()
            if not (before and (after := info.get("pod_states"))):
                return info, []
            harmed = casualties(before, after, foretold(told), result["rebooted"])
            doomed = set(still_running(after, foretold(told, for_certain=True))) - {each.title for each in harmed}
            if look == _MOST_LOOKS or not (doomed or any(each.in_doubt for each in harmed)):
                break
            time.sleep(_LOOK_SECONDS)
        return info, harmed

    def _proof(self) -> Result:
        """Given the run's id, the host notes that the run has ended, and its watcher goes on."""
        planned = self.vars[PLAN]
        if planned["options"] is None:
            return self.read(None)
        return self.run_module("cpu_split_info", planned["options"], f"{planned['run']}:", reads=True)


def _pending(plan: Plan) -> list[str]:
    pending = "; ".join(f"{step['module']}: {step['summary'].rstrip('.')}" for step in plan.steps)
    advice = "Something else may be changing this host: run coresplit.aio.audit to see what."
    return [f"The steps ran, but some are still pending ({pending}). {advice}"] if pending else []


def _surprises(harmed: list[Casualty]) -> list[str]:
    pods = "; ".join(f"{each.title} {each.fate}" for each in harmed if each.fails_the_host)
    advice = "The changes are in force. Find the cause with kubectl describe pod before you change more hosts."
    return [f"The steps ran, and pods were harmed that the plan did not warn of: {pods}. {advice}"] if pods else []


def _failed(result: Result, failure: Result) -> Result:
    """Ansible prints a failed result whole, so each step keeps only its outcome."""
    steps = [
        {**step, "result": {key: bool(step["result"].get(key)) for key in ("changed", "failed")}}
        for step in result["steps"]
    ]
    return {**failure, **result, "steps": steps}
