# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Changing running containers through their runtime, which would otherwise put its own values back."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._core.cpuset import CpuSet
from .._core.errors import Failure
from . import grpc
from .machine import Machine

# Plain containerd is last, since Docker runs one too.
_USUAL_SOCKETS = (
    "/run/dockershim.sock",
    "/run/cri-dockerd.sock",
    "/run/crio/crio.sock",
    "/run/containerd/containerd.sock",
)
_API_VERSIONS = ("v1", "v1alpha2")
# Not every runtime has a status code for a container that has ended. These are containerd's, Docker's, CRI-O's,
# runc's and crun's words.
_GONE = re.compile(
    "(?:failed to|could not) find container|no such container|removing state|stopped container"
    "|not (?:created or running|running or created)|ID starting with [0-9a-f]+ not found|container not found"
    "|container \\S+ (?:is not running|does not exist)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Resources:
    """What is None stays as it is, like the container's memory and weight."""

    cpus: CpuSet | str | None = None
    mems: CpuSet | str | None = None
    quota_us: int | None = None  # -1 is unlimited.
    period_us: int | None = None


def find_socket(machine: Machine, endpoint: str | None) -> str | None:
    """The kubelet's own runtime, where it names one: another would not know its containers."""
    candidates = (endpoint.removeprefix("unix://"),) if endpoint else _USUAL_SOCKETS
    return next((path for path in candidates if path.startswith("/") and machine.exists(path)), None)


def update_containers(machine: Machine, socket: str, updates: Mapping[str, Resources]) -> None:
    """By container id. One that is refused does not stop the others, and one that has ended is no error."""
    if not updates:
        return
    if not machine.live:
        raise Failure(f"{machine.root} is a copy of a host, so it has no container runtime to ask.")
    requests = [_request(container, resources) for container, resources in updates.items()]
    for version in _API_VERSIONS:
        try:
            statuses = grpc.call_all(socket, f"/runtime.{version}.RuntimeService/UpdateContainerResources", requests)
        except OSError as error:
            raise Failure(f"The container runtime at {socket} did not answer: {error}. Check that it runs.") from None
        if any(status.code != grpc.UNIMPLEMENTED for status in statuses):
            break
    refused = [
        f"{container[:12]}: {status.message or f'gRPC status {status.code}'}"
        for container, status in zip(updates, statuses)
        if status.code not in (grpc.OK, grpc.NOT_FOUND) and not _GONE.search(status.message)
    ]
    if refused:
        raise Failure(
            f"The container runtime at {socket} refused {len(refused)} of {len(updates)} updates ({refused[0]}). "
            "Check its journal."
        )


def _request(container: str, resources: Resources) -> bytes:
    """An UpdateContainerResourcesRequest, which both API versions lay out alike."""
    numbers = {1: resources.period_us, 2: resources.quota_us}
    lists = {6: resources.cpus, 7: resources.mems}
    linux = b"".join(_varint(tag << 3) + _varint(value) for tag, value in numbers.items() if value)
    linux += b"".join(_field(tag, str(value).encode()) for tag, value in lists.items() if value)
    return _field(1, container.encode()) + _field(2, linux)


def _field(tag: int, data: bytes) -> bytes:
    return _varint(tag << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
