# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Waits until a starting kubelet is stable on the expected settings."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..._core.errors import Failure
from ..._core.quantity import cores, format_bytes
from ..._system import systemd
from ..._system.machine import Machine
from ..distributions.registry import BY_NAME
from ..host import Host
from . import effect
from .checkpoints import invalid_checkpoints
from .fields import MANAGED
from .kubelet_start import note_start
from .locate import read_kubelet
from .merge import differences
from .process import find_process, is_alive
from .service import POLL_SECONDS, has_started, is_healthy
from .state import Kubelet, Settings

HOLD_SECONDS = 2.0  # How long one PID must last after it has finished starting.
_STATE_SECONDS = 2.0


class Start:
    def __init__(self, machine: Machine, kubelet: Kubelet, timeout: float) -> None:
        self._machine, self._kubelet, self._timeout = machine, kubelet, timeout
        self._monitor = BY_NAME[kubelet.distribution].monitor(machine)
        self._since = int(time.time())
        self._old: int | None = None
        self._restarted = False

    def wait_until_stable(self, host: Host, settings: Settings | None) -> Kubelet:
        """Raises Failure. Without `settings`, any will do."""
        machine = self._machine
        deadline = time.monotonic() + self._timeout
        pid = self._wait_for_process(deadline)

        def while_alive(obstacle: Callable[[], str]) -> Callable[[], str]:
            def check() -> str:
                if not is_alive(machine, pid):
                    raise Failure(f"it exited soon after it started (PID {pid})")
                return obstacle()

            return check

        self._wait(while_alive(lambda: "" if has_started(machine, pid) else "it did not finish starting"), deadline)
        held = time.monotonic() + HOLD_SECONDS
        self._wait(while_alive(lambda: self._obstacle(host, settings)), deadline)
        self._wait(while_alive(lambda: "it is too young" if time.monotonic() < held else ""))
        kubelet = self._read()
        note_start(machine, kubelet, is_ours=self._restarted)
        return kubelet

    def _wait(self, obstacle: Callable[[], str], deadline: float | None = None) -> None:
        deadline = deadline or time.monotonic() + self._timeout + HOLD_SECONDS
        while reason := obstacle():
            if time.monotonic() >= deadline:
                raise Failure(f"after {self._timeout:g} seconds, {reason}")
            time.sleep(POLL_SECONDS)

    def _wait_for_process(self, deadline: float) -> int:
        asked = 0.0
        while not (process := find_process(self._machine)) or process.pid == self._old:
            if time.monotonic() >= deadline:
                raise Failure(f"after {self._timeout:g} seconds, no new process had started")
            # A kubelet that rejects a flag is gone before it can be seen.
            if not self._monitor and time.monotonic() - asked > _STATE_SECONDS:
                asked = time.monotonic()
                state = systemd.show(self._machine, self._kubelet.unit, "SubState").get("SubState", "")
                if state.startswith(("failed", "dead", "auto-restart")):
                    raise Failure("it exited as soon as it started")
            time.sleep(POLL_SECONDS)
        return process.pid

    def _read(self) -> Kubelet:
        kubelet = read_kubelet(self._machine, None, self._kubelet.paths)
        if kubelet is None or kubelet.pid is None:
            raise Failure("it exited soon after it started")
        return kubelet

    def _obstacle(self, host: Host, settings: Settings | None) -> str:
        machine, kubelet = self._machine, self._read()
        if not is_healthy(machine, kubelet):
            return "its health check did not pass"
        if settings is None:
            return ""
        if wrong := [name for name in differences(kubelet.settings, settings) if name in MANAGED]:
            return f"it did not run with the new {', '.join(wrong)}"
        if kubelet.cpu_checkpoint is None or invalid_checkpoints(settings, kubelet, host.topology, host.memory):
            return "it had not written checkpoints for the new settings"
        if (memory := effect.other_memory(machine, settings)) is not None:
            return f"the pods' cgroup still left {format_bytes(memory)} of memory reserved"
        if not kubelet.traits.own_cpu_weight and (millicores := effect.other_millicores(machine, settings)) is not None:
            return f"the pods' cgroup still had the weight for {cores(millicores)} reserved CPUs"
        return ""
