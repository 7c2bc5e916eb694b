# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Check the `coresplit_*` variables, then run cpu_split_info once. The task's arguments are passed on."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Action, Result
from ..plugin_utils._variables import read_variables


class ActionModule(Action):
    def act(self, task_vars: dict[str, Any]) -> Result:
        variables = read_variables(task_vars, self._templar)
        return self.survey(task_vars, {**variables.options, **self._task.args}, variables.root)
