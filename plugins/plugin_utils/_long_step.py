# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The action of a module that can take minutes."""

from __future__ import annotations

from functools import partial
from typing import Any

from ansible.plugins.action import normal

from ._action import show_at_once
from ._progress import ticking


class LongStep(normal.ActionModule):  # type: ignore[misc]
    """Runs the module as Ansible would, and shows meanwhile that it is alive."""

    doing = ""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        host = self._task.delegate_to or (task_vars or {})["inventory_hostname"]
        with ticking(partial(show_at_once, self), f"{host}: {self.doing}"):
            return dict(super().run(tmp, task_vars))
