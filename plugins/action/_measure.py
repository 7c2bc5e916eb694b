# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks of the role measure, before and after the one that calls cpu_usage_info."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..module_utils._core.demand import read_seconds
from ..module_utils._core.errors import Refusal, SplitError
from ..module_utils._core.status import REFUSED, UNCHECKED, UNREACHABLE, Report
from ..module_utils._core.steps import TRACING, require_consent
from ..module_utils._core.wording import plain
from ..plugin_utils._action import Action, Result, read_capture
from ..plugin_utils._measure.advice import fleet_advice
from ..plugin_utils._measure.baseline import entries, read_baseline
from ..plugin_utils._measure.files import render
from ..plugin_utils._measure.lines import advice_lines, brief_lines, host_lines
from ..plugin_utils._measure.report import FILE, STATUSES, VERSION, measured, was_measured, with_last_figures
from ..plugin_utils._reports.lines import by_status, tally_line
from ..plugin_utils._reports.report import bare, now, of_failure
from ..plugin_utils._summary import as_stats
from ..plugin_utils._variables import PREFIX, read_variables

# What the role's tasks register.
_REQUEST = "_coresplit_request"
_BASELINES = "_coresplit_baselines"
_USAGE = "_coresplit_usage"
_MEASURED = "_coresplit_measured"


class ActionModule(Action):
    def prepare(self) -> Result:
        """Gives the module's `options`, or a capture's `usage`, or a `refusal`. Only the verdict fails a host."""
        result: Result = {"play": self.play, "brief": self.is_brief()}
        try:
            variables = read_variables(self.vars, self._templar)
            result |= {"brief": self.is_brief(variables.output), "report_dir": variables.report_dir}
            seconds = read_seconds(variables.measure_seconds, f"{PREFIX}measure_seconds")
            if variables.measure_trace and not variables.root:
                require_consent([TRACING], variables.allow, f"{PREFIX}allow")
        except Refusal as refusal:
            return {**result, "refusal": str(refusal)}
        self.warn(variables.warnings)
        result |= {"baseline": variables.baseline, "root": variables.root, "declared": list(variables.options)}
        if variables.root:
            from ..module_utils._engine import measure  # A run against live hosts needs none of it here.

            usage = read_capture(variables.options, variables.root, measure.run)
            self.warn(usage.get("warnings", ()))
            return {**result, "usage": usage}
        own = {"seconds": seconds, "trace": variables.measure_trace, "allow": list(variables.allow)}
        return {**result, "options": {**variables.options, **own}}

    def check_baselines(self) -> Result:
        """Once for all hosts, since a fleet's baseline is large, and before any host is measured."""
        return {"refusals": self._baselines()[1]}

    def report(self) -> Result:
        time = now()
        baselines, faults = self._baselines()  # Before any write: a baseline may be the very file that is written.
        reports = {name: self._report(name, time) for name in self.fleet.targeted}
        for name in (name for name in self._batch if was_measured(reports[name]) and self._request(name)["baseline"]):
            missing = faults.get(name) or f"{self._request(name)['baseline']} has no figures of this host."
            beside = {"baseline": baselines[name]} if name in baselines else {"no_baseline": missing}
            reports[name] = {**reports[name], **beside}

        brief = [name for name in self._batch if self._request(name).get("brief")]
        self.show([line for name in self._batch if name not in brief for line in host_lines(reports[name])])
        self.show(brief_lines([reports[name] for name in brief]))
        summary = {"hosts": by_status(list(reports.values()), STATUSES), "advice": fleet_advice(reports.values())}
        try:
            self._write(list(reports.values()), time)
        except SplitError:  # The run ends here, and the measuring should not have been in vain.
            self.show(advice_lines(fleet_advice(reports.values())))
            raise
        return {"summary": summary, **as_stats("measure", summary)}

    def verdict(self) -> Result:
        """Only a host that could not be measured fails. To judge a host is the audit's job."""
        report = self._report(self.host, now())
        result = {"status": report["status"], "msg": plain(report["reason"])}
        outcome = "unreachable" if report["status"] == UNREACHABLE else "failed"
        return result if was_measured(report) else {**result, outcome: True}

    def summary(self) -> Result:
        """After the verdicts, so that the run ends with the advice."""
        summary = self.vars[_MEASURED]["summary"]
        self.show([tally_line(summary["hosts"]), "", *advice_lines(summary["advice"])][:-1])
        return {}

    @property
    def _batch(self) -> list[str]:
        """The hosts that a task for all of them acts for. Out of step, Ansible runs such a task for each host."""
        return self.fleet.running if self.in_step else [self.host]

    def _request(self, name: str) -> Mapping[str, Any]:
        """Empty for a host that this play has not prepared."""
        request = self.fleet.variables(name).get(_REQUEST) or {}
        return request if request.get("play") == self.play else {}

    def _baselines(self) -> tuple[dict[str, Report], dict[str, str]]:
        """By host: its earlier figures, or why its baseline is refused."""
        paths = {name: self._request(name).get("baseline") for name in self.fleet.targeted}
        found: dict[str, Report] = {}
        refusals: dict[str, str] = {}
        # Out of step, Ansible registers each host's answer for all of them.
        asking = self._batch if self.in_step else list(paths)
        for path in filter(None, dict.fromkeys(paths[name] for name in asking)):
            # A later batch of a `serial` play may have the hosts that the baseline is of.
            hosts = [name for name in paths if paths[name] == path or not self._request(name)]
            try:
                found |= {name: each for name, each in read_baseline(path, hosts).items() if paths[name] == path}
            except Refusal as refusal:
                refusals |= {name: str(refusal) for name in asking if paths[name] == path}
        return found, refusals

    def _refusal(self, name: str) -> str:
        """Why a host was never asked. Empty if it was."""
        refusals = (self.fleet.variables(name).get(_BASELINES) or {}).get("refusals", {})
        return str(self._request(name).get("refusal") or refusals.get(name, ""))

    def _report(self, name: str, time: str) -> Report:
        request, variables = self._request(name), self.fleet.variables(name)
        if not request and name in self._batch:  # Ansible itself could not start the task.
            return of_failure(variables.get(_REQUEST) or {}, name, time)
        if request and (refusal := self._refusal(name)):
            return bare(name, time, REFUSED, " ".join(refusal.split()))
        usage = (request.get("usage") or variables.get(_USAGE) or {}) if request else {}
        if usage.get("failed") or usage.get("unreachable"):
            return of_failure(usage, name, time)
        if "platform" not in usage:
            return bare(name, time, UNCHECKED, "The run did not get to this host.")
        lists_cpus = "platform_cpus" in request["declared"]
        return {**measured(name, time, request["root"], usage), "lists_platform_cpus": lists_cpus}

    def _write(self, reports: Sequence[Report], time: str) -> None:
        """A run that asked no host writes nothing, so a mistyped variable or a damaged baseline costs no report."""
        by_folder: dict[str | None, list[Report]] = {}
        for report in reports:
            name = report["name"]
            by_folder.setdefault(self.fleet.report_dir(name, self._request(name)), []).append(report)
        asked = {name for name in self._batch if self._request(name) and not self._refusal(name)}
        for folder, own in by_folder.items():
            if folder and any(report["name"] in asked for report in own):
                self._publish(folder, own, time)

    def _publish(self, folder: str, own: Sequence[Report], time: str) -> None:
        # Another task writes these, beside a baseline that it may then have replaced.
        written = {name for name in self.fleet.targeted if self._request(name) or not self.in_step} - {*self._batch}

        def completed(reports: Sequence[Report]) -> Mapping[str, str]:
            earlier: Mapping[str, Report] = {}
            with contextlib.suppress(Refusal):
                earlier = entries(Path(folder, FILE))
            kept = (earlier.get(each["name"], each) if each["name"] in written else each for each in reports)
            return render([with_last_figures(each, earlier.get(each["name"])) for each in kept], time)

        self.publish(folder, FILE, VERSION, own, completed)
