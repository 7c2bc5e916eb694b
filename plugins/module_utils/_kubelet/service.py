# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the kubelet is up."""

from __future__ import annotations

import time

from .._host.machine import Machine
from .._model.kubelet.state import Kubelet
from .process import find_process, start_time

POLL_SECONDS = 0.25
# The kubelet makes this anew once it has written its cgroups and accepted its checkpoints. /healthz answers earlier.
_DEVICE_SOCKET = "/var/lib/kubelet/device-plugins/kubelet.sock"
# Where there is no such socket, or the clock was set since, age must do.
_SURELY_STARTED_SECONDS = {False: 15, True: 90}


def is_healthy(machine: Machine, kubelet: Kubelet) -> bool:
    if kubelet.pid is None or not machine.live:
        return kubelet.pid is not None
    return has_started(machine, kubelet.pid) and _answers(kubelet)


def has_started(machine: Machine, pid: int) -> bool:
    started, made = start_time(machine, pid), machine.modified(_DEVICE_SOCKET)
    if started is None:
        return not machine.live
    return (made or 0) >= started or time.time() - started > _SURELY_STARTED_SECONDS[made is not None]


def wait_until_settled(machine: Machine, timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not ((process := find_process(machine)) and has_started(machine, process.pid)):
        if time.monotonic() >= deadline:
            return False
        time.sleep(2 * POLL_SECONDS)
    return True


def _answers(kubelet: Kubelet) -> bool:
    import socket

    port = str(kubelet.settings.values.get("healthzPort", 10248))
    address = str(kubelet.settings.values.get("healthzBindAddress") or "0.0.0.0")
    if port == "0":  # The endpoint is off.
        return True
    try:
        with socket.create_connection(
            ({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address), int(port)), 5
        ) as link:
            link.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            return link.recv(64).split()[1:2] == [b"200"]
    except (OSError, ValueError, OverflowError):
        return False
