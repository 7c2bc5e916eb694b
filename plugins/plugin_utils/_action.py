# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the private actions share: one way to refuse, to print, and to survey a host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import SplitError
from ._variables import PREFIX

Result = dict[str, Any]


class Action(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        try:
            return {"changed": False, **self.act(task_vars or {})}
        except SplitError as error:
            return {"changed": False, "failed": True, "msg": str(error)}

    def act(self, task_vars: dict[str, Any]) -> Result:
        raise NotImplementedError

    def show(self, lines: Sequence[str]) -> None:
        """Print lines as they are: the default callback would print a result as JSON."""
        if lines and "json" not in constants.DEFAULT_STDOUT_CALLBACK and not self._task.no_log:
            self._display.display("\n".join(lines))

    def survey(self, task_vars: dict[str, Any], options: Mapping[str, object], root: str | None = None) -> Result:
        """The result of cpu_split_info: from the host, or from a capture of it on the controller."""
        return _survey_capture(options, root) if root else self.ask("cpu_split_info", options, task_vars)

    def ask(self, module: str, options: Mapping[str, object], task_vars: dict[str, Any]) -> Result:
        """Run a module of ours in check mode, so that it only reads."""
        task = self._task
        before = task.check_mode, task.environment
        # With CORESPLIT_RUN set, a module's messages name variables instead of options.
        task.check_mode, task.environment = True, [*(task.environment or []), {"CORESPLIT_RUN": "survey:"}]
        try:
            result: Result = self._execute_module(f"coresplit.aio.{module}", dict(options), task_vars=task_vars)
        finally:
            task.check_mode, task.environment = before
        result.pop("invocation", None)
        return result


def _survey_capture(options: Mapping[str, object], root: str) -> Result:
    # Imported here, since a run against live hosts needs none of it on the controller.
    from ..module_utils._ansible import reportable
    from ..module_utils._engine import info
    from ..module_utils._system.machine import Machine
    from ..module_utils._system.session import Session

    session = Session(Machine(root), check_mode=True)
    try:
        result = dict(info.run(session, {**options, "root": root, "_prefix": PREFIX}))
    except SplitError as error:
        result = {**error.details, "failed": True, "msg": str(error)}
    except OSError as error:
        result = {"failed": True, "msg": f"{PREFIX}root cannot be read: {error}. Check its path and permissions."}
    if session.warnings:
        result["warnings"] = session.warnings
    return dict(reportable(result))
