# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Restarts the kubelet, and waits until it is stable on the expected settings."""

from __future__ import annotations

import time
from collections.abc import Callable

from ...._core.errors import Failure, SplitError
from ...._core.quantity import KI, cores, format_bytes
from ...._host import apiserver
from ...._host.distributions.registry import BY_NAME
from ...._host.host import Host
from ...._host.kubelet import effect
from ...._host.kubelet.allocatable import allocatable, reported_pages
from ...._host.kubelet.checkpoints import invalid_checkpoints
from ...._host.kubelet.fields import MANAGED
from ...._host.kubelet.locate import read_kubelet
from ...._host.kubelet.merge import differences
from ...._host.kubelet.process import find_process, is_alive
from ...._host.kubelet.service import POLL_SECONDS, has_started, is_healthy
from ...._host.kubelet.state import EXEC_START, Kubelet, Settings
from ...._system import systemd
from ...._system.machine import Machine
from .log import last_words
from .noting import note_start

HOLD_SECONDS = 2.0  # How long one PID must last after it has finished starting.
NODE_SECONDS = 45.0  # A kubelet reports its status every ten.
_STATE_SECONDS = 2.0


class Service:
    """The kubelet under systemd, or under its platform's process monitor, which would fight systemctl."""

    def __init__(self, machine: Machine, kubelet: Kubelet, timeout: float) -> None:
        self._machine, self._kubelet, self._timeout = machine, kubelet, timeout
        self._monitor = BY_NAME[kubelet.distribution].monitor(machine)
        self._since = int(time.time())
        self._old: int | None = None
        self._restarted = False

    def restart(self, while_stopped: Callable[[], None] | None) -> None:
        """A running kubelet rewrites its checkpoints, so they are changed `while_stopped`."""
        machine, unit = self._machine, self._kubelet.unit
        process = find_process(machine)
        self._old = process.pid if process else None
        state = systemd.show(machine, unit, "NeedDaemonReload", "StartLimitIntervalUSec")
        # systemd before 256 overlooks a drop-in in a folder that is new.
        if state.get("NeedDaemonReload") == "yes" or any(each.kind == EXEC_START for each in self._kubelet.sources):
            systemd.systemctl(machine, "daemon-reload")
        if while_stopped:
            self._ask("stop")
            self._wait(lambda: "it did not stop" if self._old and is_alive(machine, self._old) else "")
            while_stopped()
        if state.get("StartLimitIntervalUSec") != "0":
            machine.run(["systemctl", "reset-failed", "--", unit], check=False)
        self._ask("start" if while_stopped else "restart")
        self._restarted = True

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

    def journal(self) -> str:
        return last_words(self._machine, self._kubelet, self._since)

    def _ask(self, action: str) -> None:
        monitored = (self._monitor or "").format(action=action).split()
        self._machine.run(monitored or ["systemctl", action, "--", self._kubelet.unit], timeout=self._timeout)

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


def wait_for_node(machine: Machine, host: Host, kubelet: Kubelet, timeout: float) -> str:
    """What to say if the Node stays behind. A slow API server is no reason to roll a sound kubelet back."""
    if host.node is None or host.memory is None or not machine.live:
        return ""
    expected, pages = allocatable(kubelet.configured, host.topology, host.memory), host.memory.page_totals
    deadline = time.monotonic() + min(timeout, NODE_SECONDS)
    while kubelet.pid and is_alive(machine, kubelet.pid):
        try:
            node = apiserver.read_node(machine, kubelet, pods=False)
        except SplitError:
            return ""
        has_pages = reported_pages(node, pages).items() <= pages.items()
        has_memory = abs(node.allocatable_memory - expected.memory) < KI
        if node.allocatable_millicores == expected.millicores and has_memory and has_pages:
            return ""
        if time.monotonic() >= deadline:
            return (
                f"The kubelet has its new settings, but the Node still shows {cores(node.allocatable_millicores)} "
                f"CPUs and {node.allocatable_memory // KI}Ki as Allocatable, not {cores(expected.millicores)} and "
                f"{expected.memory // KI}Ki.{'' if has_pages else ' Its counts of huge pages are behind.'}"
            )
        time.sleep(2 * POLL_SECONDS)
    raise Failure(f"it exited soon after it started (PID {kubelet.pid})")
