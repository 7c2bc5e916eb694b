# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give a host the outcome that the audit held back until the reports were written."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.wording import plain
from ..plugin_utils._action import Action, Result
from ..plugin_utils._audit import record
from ..plugin_utils._audit.report import PASSING, UNREACHABLE, now


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        name = task_vars["inventory_hostname"]
        report = record.unpack(task_vars.get(record.VARIABLE), name, self._task.get_play()._uuid, now())
        result = {"status": report["status"], "msg": plain(report["reason"])}
        if report["status"] in PASSING:
            return result
        return {**result, "unreachable" if report["status"] == UNREACHABLE else "failed": True}
