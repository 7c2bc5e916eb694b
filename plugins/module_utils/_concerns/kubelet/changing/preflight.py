# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a kubelet that is stopped could be started again. No rollback helps one that could not."""

from __future__ import annotations

from ...._core.errors import Refusal
from ...._host.kubelet.state import Kubelet
from ...._system import cri, grpc, systemd, units
from ...._system.machine import Machine

RUNTIME_SECONDS = 15.0


def has_no_unit(machine: Machine, kubelet: Kubelet) -> bool:
    return systemd.is_running(machine) and not units.is_defined(machine, kubelet.unit)


def check_restart(machine: Machine, kubelet: Kubelet) -> None:
    if has_no_unit(machine, kubelet):
        raise Refusal(
            f"Nothing was changed: the kubelet cannot be restarted, as {kubelet.unit} does not exist or is masked. "
            "Give kubelet_reserved the service that runs it."
        )
    # One that is down has nothing to lose, and its unit may start the runtime.
    if machine.live and kubelet.pid:
        _check_runtime(machine, kubelet)


def _check_runtime(machine: Machine, kubelet: Kubelet) -> None:
    socket = cri.find_socket(machine, kubelet.runtime_endpoint) or (kubelet.runtime_endpoint or "").removeprefix(
        "unix://"
    )
    if not socket.startswith("/"):
        return
    try:
        # Any status is an answer, even from a runtime that knows only another version of the API.
        grpc.call_all(machine.locate(socket), "/runtime.v1.RuntimeService/Version", [b""], RUNTIME_SECONDS)
    except OSError as error:
        raise Refusal(
            f"Nothing was changed: the container runtime at {socket} does not answer ({error.strerror or error}), so "
            "a restarted kubelet would stay down. Restart the runtime, then run again."
        ) from None
