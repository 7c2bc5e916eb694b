# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Examine a host and show it. This never fails the host: the reports have to be written first."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.errors import SplitError
from ..module_utils._engine import info as _  # noqa: F401  Loaded once, before Ansible forks a worker for each host.
from ..module_utils._engine.audit import finding_ids
from ..plugin_utils._action import Action, Result
from ..plugin_utils._audit import record
from ..plugin_utils._audit.lines import host_lines
from ..plugin_utils._audit.report import Report, examined, now
from ..plugin_utils._audit.verdict import read_rules
from ..plugin_utils._variables import read_variable, read_variables

SAMPLE_SECONDS = 1  # Ten CFS periods, and a hundred ticks of each CPU's clock.


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        name = task_vars["inventory_hostname"]
        result: Result = {}
        try:
            result["report_dir"] = read_variable("report_dir", task_vars, self._templar)
            report = self._examine(name, task_vars)
        except (SplitError, AnsibleError) as error:
            failure = {"msg": str(error), "unreachable": isinstance(error, AnsibleConnectionFailure)}
            report = record.of_failure(failure, name, now())
        self.show(host_lines(report))
        return {**result, **record.pack(report, self._task.get_play()._uuid)}

    def _examine(self, name: str, task_vars: dict[str, Any]) -> Report:
        variables = read_variables(task_vars, self._templar)
        rules = read_rules(variables.ignore_findings, variables.fail_when, finding_ids())
        seconds = SAMPLE_SECONDS if variables.sample_seconds is None else variables.sample_seconds
        # No plan: one that is refused must not hide the findings.
        info = self.survey(task_vars, {**variables.options, "sample_seconds": seconds, "plan": False}, variables.root)
        if info.get("failed") or info.get("unreachable"):
            return record.of_failure(info, name, now())
        return examined(name, now(), variables.root, info, rules)
