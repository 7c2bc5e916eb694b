# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether the kubelet is up."""

from __future__ import annotations

import time

from ..._system.machine import Machine
from .process import age, find_process
from .state import Kubelet

TIMEOUT = "kubelet_timeout"  # The option that says how long it may take to start.
DEFAULT_TIMEOUT = 120
POLL_SECONDS = 0.25
# The kubelet listens here once it has written its cgroups and accepted its checkpoints. /healthz answers earlier.
_DEVICE_SOCKET = "/device-plugins/kubelet.sock"
_SURELY_STARTED_SECONDS = 60  # For one whose socket does not show.


def is_healthy(machine: Machine, kubelet: Kubelet) -> bool:
    if kubelet.pid is None or not machine.live:
        return kubelet.pid is not None
    return has_started(machine, kubelet.pid) and _answers(kubelet)


def has_started(machine: Machine, pid: int) -> bool:
    if not machine.live or _DEVICE_SOCKET in (machine.read("/proc/net/unix") or ""):
        return True
    return (age(machine, pid) or 0) > _SURELY_STARTED_SECONDS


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
