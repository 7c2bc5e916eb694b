"""An Ansible callback that writes each task's result, and the recap, as JSON lines."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "lab_recorder"

    def v2_runner_on_ok(self, result: Any) -> None:
        self._write_task(result, failed=False)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._write_task(result, failed=True)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._write(recap={host: stats.summarize(host) for host in stats.processed})

    def _write_task(self, result: Any, *, failed: bool) -> None:
        task = result._task
        for outcome in result._result.get("results", [result._result]):
            host, action = task.delegate_to or result._host.get_name(), task.resolved_action or task.action
            self._write(host=host, action=action, failed=failed, result=dict(outcome))

    def _write(self, **event: object) -> None:
        with open(os.environ["LAB_EVENTS"], "a") as events:
            events.write(json.dumps(event, default=str) + "\n")
