# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Restarts the kubelet, and waits for its Node to follow."""

from __future__ import annotations

import time
from collections.abc import Callable

from ...._core.errors import Failure, SplitError
from ...._core.quantity import KI, cores
from ...._host import apiserver
from ...._host.host import Host
from ...._host.kubelet.allocatable import allocatable, reported_pages
from ...._host.kubelet.log import last_words
from ...._host.kubelet.process import find_process, is_alive
from ...._host.kubelet.service import POLL_SECONDS
from ...._host.kubelet.stability import Start
from ...._host.kubelet.state import EXEC_START, Kubelet
from ...._system import systemd
from ...._system.machine import Machine

NODE_SECONDS = 45.0  # A kubelet reports its status every ten.


class Service(Start):
    """The kubelet under systemd, or under its distribution's process monitor, which would fight systemctl."""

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

    def journal(self) -> str:
        return last_words(self._machine, self._kubelet, self._since)

    def _ask(self, action: str) -> None:
        monitored = (self._monitor or "").format(action=action).split()
        self._machine.run(monitored or ["systemctl", action, "--", self._kubelet.unit], timeout=self._timeout)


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
