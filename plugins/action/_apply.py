# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run one host's planned steps in order, then read it again, and fail if any step is still pending."""

from __future__ import annotations

from ..plugin_utils._action import Action, Result, carried
from ..plugin_utils._fleet import PLAN
from ..plugin_utils._gate import require_turn
from ..plugin_utils._plan import Plan
from ..plugin_utils._plan_text import result_lines
from ..plugin_utils._reports.report import addressed_findings, copied

_TWO_BOOTS_SECONDS = 1800  # A server's firmware can take ten minutes or more.
_REASON = "coresplit.aio is trying new boot arguments"
_NOT_BACK = "The reboot for a trial of boot arguments failed. Only one boot has them, so reset the host if it hangs."


class ActionModule(Action):
    def main(self) -> Result:
        planned = self.vars[PLAN]
        if planned["member"]["disruptive"]:
            require_turn(self)
        steps: list[Result] = []
        result: Result = {"changed": False, "steps": steps}
        for call in planned["calls"]:
            done = self._call(call["module"], call["args"])
            result["changed"] |= bool(done.get("changed"))
            for key in ("diff", "warnings", "deprecations"):
                if done.get(key):
                    result.setdefault(key, []).extend(done.pop(key))
            steps.append({"module": call["module"], "result": done})
            if done.get("failed"):
                return _failed(result, done)
        return self._verify(result)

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
                done = {**self.run_module(module, args, f"{planned['run']}:"), "changed": True}  # A boot has no stamp.
        return done

    def _verify(self, result: Result) -> Result:
        planned = self.vars[PLAN]
        info = self.read(planned["options"])
        if info.get("failed"):
            return _failed(result, info)
        plan = Plan(info, planned["member"]["allow"], areas=planned["areas"])
        self.show([] if planned["brief"] else result_lines(self.host, plan))
        if plan.steps:
            pending = "; ".join(f"{step['module']}: {step['summary'].rstrip('.')}" for step in plan.steps)
            message = (
                f"The steps ran, but some are still pending ({pending}). "
                "Something else may be changing this host: run coresplit.aio.audit to see what."
            )
            return _failed(result, {"failed": True, "msg": message})
        after = {**copied(info), "findings": addressed_findings(info, self.host)}
        return {**carried(info), **result, "verified": planned["run"], "staged": plan.staged, "after": after}


def _failed(result: Result, failure: Result) -> Result:
    """Ansible prints a failed result whole, so each step keeps only its outcome."""
    steps = [
        {**step, "result": {key: bool(step["result"].get(key)) for key in ("changed", "failed")}}
        for step in result["steps"]
    ]
    return {**failure, **result, "steps": steps}
