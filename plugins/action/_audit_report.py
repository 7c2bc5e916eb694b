# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write the reports. They cover every host of the play, so each batch of a `serial` play rewrites them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._core.errors import Refusal
from ..module_utils._core.wording import plain
from ..plugin_utils._action import Action, Result
from ..plugin_utils._audit import record
from ..plugin_utils._audit.files import save
from ..plugin_utils._audit.lines import tally_line
from ..plugin_utils._audit.metrics import as_metrics
from ..plugin_utils._audit.page import as_page
from ..plugin_utils._audit.report import Report, as_json, now
from ..plugin_utils._variables import read_variable


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        time, play = now(), self._task.get_play()._uuid
        by_folder: dict[str | None, list[Report]] = {}
        for name in task_vars["ansible_play_hosts_all"]:
            registered = task_vars["hostvars"].raw_get(name).get(record.VARIABLE) or {}
            folder = registered["report_dir"] if "report_dir" in registered else self._folder(name)
            by_folder.setdefault(folder, []).append(record.unpack(registered, name, play, time))
        self.show([tally_line([report for reports in by_folder.values() for report in reports])])
        for folder, reports in by_folder.items():
            if folder:
                self._write(Path(str(folder)).absolute(), reports, time)
        return {}

    def _folder(self, name: str) -> str | None:
        """For a host that did not run the audit. Its `hostvars` would lack the variables of the play and the role."""
        manager = self._task.get_variable_manager()
        variables = manager.get_vars(self._task.get_play(), manager._inventory.get_host(name), self._task)
        templar = self._templar.copy_with_new_env(available_variables=variables)
        try:
            folder: str | None = read_variable("report_dir", variables, templar)
        except Refusal:
            return None  # The other hosts still get their reports.
        return folder

    def _write(self, folder: Path, reports: list[Report], time: str) -> None:
        texts = {"json": as_json(reports, time), "prom": as_metrics(reports), "html": as_page(reports, time)}
        for suffix, text in texts.items():
            save(folder / f"audit.{suffix}", text.encode(), 0o666, "coresplit_report_dir")
        self.show([f"Reports: {plain(folder)}/audit.html, audit.json and audit.prom"])
