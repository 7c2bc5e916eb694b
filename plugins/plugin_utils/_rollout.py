# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the actions of the rollout role share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils._core.wording import plain
from ._action import Action, Result
from ._fleet import Fleet


class RolloutAction(Action):
    @property
    def play(self) -> str:
        """Tells this play from another of the same playbook. Its batches share it."""
        return str(self._task.get_play()._uuid)

    @property
    def in_step(self) -> bool:
        """Whether every host ends a task before any starts the next. Waves rest on that."""
        return str(self._task.get_play().strategy).endswith(("linear", "debug"))

    def fleet(self, task_vars: Mapping[str, Any]) -> Fleet:
        return Fleet(task_vars, self._templar, self.play)

    def look(self, task_vars: dict[str, Any], options: Mapping[str, object] | None, root: str | None = None) -> Result:
        """The steps to a declaration, or with no options to the host as it was before any."""
        if options is None:
            return self.ask("cpu_split_state", {"state": "absent"}, task_vars)
        return self.survey(task_vars, options, root)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self._display.warning(plain(warning))


def carried(survey: Mapping[str, Any]) -> Result:
    """What Ansible itself wants from a module's result, such as the interpreter that it found."""
    return {key: survey[key] for key in ("ansible_facts", "warnings", "deprecations") if key in survey}
