# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The audit's tasks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.errors import SplitError
from ..module_utils._core.findings import ERROR
from ..module_utils._core.metrics import as_metrics
from ..module_utils._core.status import PASSING, UNREACHABLE, Report
from ..module_utils._core.wording import plain
from ..module_utils._engine import info as _  # noqa: F401  Loaded once, before Ansible forks a worker for each host.
from ..module_utils._engine.audit import finding_ids
from ..plugin_utils._action import Action, Result, carried
from ..plugin_utils._fleet import AUDIT, AUDITS
from ..plugin_utils._reports.lines import by_status, host_lines, likeness, tally_line
from ..plugin_utils._reports.page import as_page
from ..plugin_utils._reports.report import VERSION, as_json, examined, now, of_failure, unpack
from ..plugin_utils._reports.verdict import read_rules
from ..plugin_utils._summary import alike, as_stats, summarise, summary_lines
from ..plugin_utils._variables import read_variable, read_variables


class ActionModule(Action):
    def examine(self) -> Result:
        """This never fails the host: the reports have to be written first."""
        result: Result = {"play": self.play, "brief": self.is_brief()}
        try:
            result["brief"] = self.is_brief(read_variable("output", self.vars, self._templar) or "auto")
            result["report_dir"] = read_variable("report_dir", self.vars, self._templar)
            report = self._examine()
        except (SplitError, AnsibleError) as error:
            failure = {"msg": str(error), "unreachable": isinstance(error, AnsibleConnectionFailure)}
            report = of_failure(failure, self.host, now())
        self.show([] if result["brief"] else host_lines(report))
        return {**result, **carried({}, report.get("layout")), "report": report}

    def report(self) -> Result:
        """The reports cover every host of the play, so each batch of a `serial` play rewrites them."""
        time = now()
        by_folder = self.gather(AUDIT, time)
        reports = [report for own in by_folder.values() for report in own]
        unshown = {name for name in self.fleet.running if self.fleet.variables(name).get(AUDIT, {}).get("brief")}
        for first, *rest in alike((report for report in reports if report["name"] in unshown), likeness):
            self.show(host_lines(first, [each["name"] for each in rest]))
        for folder, own in by_folder.items():
            if folder:
                self.publish(folder, "audit.json", VERSION, own, partial(_files, time=time))
        summary = summarise(by_status(reports), reports)
        return {"summary": summary, "brief": bool(unshown), **as_stats("audit", summary)}

    def verdict(self) -> Result:
        report = unpack(self.vars.get(AUDIT), self.host, self.play, now())
        result: Result = {"status": report["status"], "msg": plain(report["reason"])}
        if report["status"] in PASSING:
            return result
        # Of a failed task, the JUnit callback keeps only the message.
        errors = (each for each in report.get("findings", ()) if each["severity"] == ERROR)
        evidence = (f"{each['id']}: {'; '.join(each['evidence'][:1]) or each['message']}" for each in errors)
        outcome = "unreachable" if report["status"] == UNREACHABLE else "failed"
        return {**result, "msg": plain(" | ".join([report["reason"], *evidence])), outcome: True}

    def summary(self) -> Result:
        """After the verdicts, so that the run ends with it."""
        reported = self.vars[AUDITS]
        summary = reported["summary"]
        self.show(summary_lines(summary, brief=True) if reported["brief"] else [tally_line(summary["hosts"])])
        return {}

    def _examine(self) -> Report:
        variables = read_variables(self.vars, self._templar)
        self.warn(variables.warnings)
        rules = read_rules(variables.ignore_findings, variables.fail_when, finding_ids())
        seconds = variables.sample_seconds
        # No plan: one that is refused must not hide the findings.
        info = self.read({**variables.options, "sample_seconds": seconds, "plan": False}, variables.root)
        if info.get("failed") or info.get("unreachable"):
            return of_failure(info, self.host, now())
        return examined(self.host, now(), variables.root, info, rules)


def _files(reports: Sequence[Report], time: str) -> dict[str, str]:
    return {
        "audit.html": as_page(reports, time),
        "audit.json": as_json(reports, time),
        "audit.prom": as_metrics(reports),
    }
