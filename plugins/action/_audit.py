# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The audit's three tasks."""

from __future__ import annotations

from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.errors import Refusal, SplitError
from ..module_utils._core.metrics import as_metrics
from ..module_utils._core.status import PASSING, UNREACHABLE, Report
from ..module_utils._core.wording import plain
from ..module_utils._engine import info as _  # noqa: F401  Loaded once, before Ansible forks a worker for each host.
from ..module_utils._engine.audit import finding_ids
from ..plugin_utils._action import Action, Result
from ..plugin_utils._audit import record
from ..plugin_utils._audit.files import save
from ..plugin_utils._audit.lines import host_lines, tally_line
from ..plugin_utils._audit.page import as_page
from ..plugin_utils._audit.report import as_json, examined, now
from ..plugin_utils._audit.verdict import read_rules
from ..plugin_utils._variables import read_variable, read_variables

SAMPLE_SECONDS = 1  # Ten CFS periods, and a hundred ticks of each CPU's clock.


class ActionModule(Action):
    def examine(self) -> Result:
        """This never fails the host: the reports have to be written first."""
        result: Result = {}
        try:
            result["report_dir"] = read_variable("report_dir", self.vars, self._templar)
            report = self._examine()
        except (SplitError, AnsibleError) as error:
            failure = {"msg": str(error), "unreachable": isinstance(error, AnsibleConnectionFailure)}
            report = record.of_failure(failure, self.host, now())
        self.show(host_lines(report))
        return {**result, **record.pack(report, self.play)}

    def report(self) -> Result:
        """The reports cover every host of the play, so each batch of a `serial` play rewrites them."""
        time = now()
        by_folder: dict[str | None, list[Report]] = {}
        for name in self.fleet.targeted:
            registered = self.fleet.variables(name).get(record.VARIABLE) or {}
            folder = registered["report_dir"] if "report_dir" in registered else self._folder(name)
            by_folder.setdefault(folder, []).append(record.unpack(registered, name, self.play, time))
        self.show([tally_line([report for reports in by_folder.values() for report in reports])])
        for folder, reports in by_folder.items():
            if folder:
                self._write(Path(str(folder)).absolute(), reports, time)
        return {}

    def verdict(self) -> Result:
        report = record.unpack(self.vars.get(record.VARIABLE), self.host, self.play, now())
        result = {"status": report["status"], "msg": plain(report["reason"])}
        if report["status"] in PASSING:
            return result
        return {**result, "unreachable" if report["status"] == UNREACHABLE else "failed": True}

    def _examine(self) -> Report:
        variables = read_variables(self.vars, self._templar)
        rules = read_rules(variables.ignore_findings, variables.fail_when, finding_ids())
        seconds = SAMPLE_SECONDS if variables.sample_seconds is None else variables.sample_seconds
        # No plan: one that is refused must not hide the findings.
        info = self.read({**variables.options, "sample_seconds": seconds, "plan": False}, variables.root)
        if info.get("failed") or info.get("unreachable"):
            return record.of_failure(info, self.host, now())
        return examined(self.host, now(), variables.root, info, rules)

    def _folder(self, name: str) -> str | None:
        """For a host that did not run the audit."""
        try:
            folder: str | None = read_variable("report_dir", *self.fleet.scope(name, in_play=True))
        except Refusal:
            return None  # The other hosts still get their reports.
        return folder

    def _write(self, folder: Path, reports: list[Report], time: str) -> None:
        texts = {"json": as_json(reports, time), "prom": as_metrics(reports), "html": as_page(reports, time)}
        for suffix, text in texts.items():
            save(folder / f"audit.{suffix}", text.encode(), 0o666, "coresplit_report_dir")
        self.show([f"Reports: {plain(folder)}/audit.html, audit.json and audit.prom"])
