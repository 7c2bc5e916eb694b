# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Containers that lose their GPUs when systemd reloads, or when their resources are updated.

NVIDIA's hook grants the devices without telling systemd, which takes them away whenever it applies the container's
scope again. They come back only with a new container.
"""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from .._core.cgroups import is_within
from .._core.changes import CPUSET, ENABLED_UNIT, FILE, MEMS, QUOTA, Change
from .._core.errors import Refusal
from .._core.pods import Pod
from .._core.steps import KUBELET_RESTART, MAY_FAIL, POD_DISRUPTION, AffectedPod, Step
from .._core.wording import some
from .machine import Machine
from .units import read_unit

SNAPSHOT = "/run/coresplit/gpus-at-risk"  # Only a capture has it, in place of the containers' mounts.

_DRIVER = ("/proc/driver/nvidia", "/dev/nvidiactl")
_CONTROL_LINK = "/dev/char/195:255"
_SCOPE = re.compile(r"^[0-9]+:(?:name=systemd)?:(/(?!user\.slice/).*?\.scope)(?:/|$)", re.MULTILINE)
# The hook mounts each device in the container. With CDI the runtime makes the nodes itself.
_HOOKS_MOUNT = re.compile(r"^(?:\S+ ){4}/dev/nvidia(?:ctl|[0-9]+) ", re.MULTILINE)
# Every container has `char-* m`, which only lets it make nodes.
_GPU = re.compile(r"(?:/dev/char/195:\S+|/dev/nvidia(?:ctl|[0-9]+)|char-(?:195|\*|nvidia(?:-frontend)?))(?: +rwm?)?")
_UNIT_FILE = re.compile(r"/(?:etc|run)/systemd/.*")
_CAUSE = "a systemd reload or an update takes away the GPUs that NVIDIA's hook gave it"


def at_risk(machine: Machine) -> list[str]:
    """Their scopes' cgroups. Without NVIDIA's driver no process is looked at."""
    if not machine.live and (snapshot := machine.read(SNAPSHOT)) is not None:
        return snapshot.splitlines()
    if not any(map(machine.exists, _DRIVER)):
        return []
    mounts: dict[str, bool] = {}
    for pid in filter(str.isdecimal, machine.entries("/proc")):
        scope = _SCOPE.search(machine.read(f"/proc/{pid}/cgroup") or "")
        if scope and not mounts.get(scope[1]):
            mounts[scope[1]] = bool(_HOOKS_MOUNT.search(machine.read(f"/proc/{pid}/mountinfo") or ""))
    return sorted(scope for scope, hooked in mounts.items() if hooked and not _systemd_allows(machine, scope))


def capture(machine: Machine) -> dict[str, str]:
    scopes = at_risk(machine)
    return {SNAPSHOT: "".join(f"{scope}\n" for scope in scopes)} if scopes else {}


def lost_by(machine: Machine, changes: Collection[Change], *, reloads: bool = False) -> list[str]:
    """The scopes that these changes would cost their GPUs. `reloads` is for a reload that no change shows."""
    reloads = reloads or any(map(_needs_reload, changes))
    updated = [
        change.target for change in changes if change.kind in (CPUSET, MEMS, QUOTA) and ".scope" in change.target
    ]
    scopes = at_risk(machine) if reloads or updated else []
    return [scope for scope in scopes if reloads or any(is_within(path, scope) for path in updated)]


def with_consent(machine: Machine, pods: Iterable[Pod] | None, step: Step, *, reloads: bool = False) -> Step:
    """The step, naming whatever it would cost its GPUs. A kubelet's restart may come with a reload."""
    scopes = lost_by(machine, step.changes, reloads=reloads or KUBELET_RESTART in step.needs)
    if not scopes:
        return step
    needs = tuple(dict.fromkeys((*step.needs, POD_DISRUPTION)))
    return replace(step, needs=needs, affected_pods=(*step.affected_pods, *_owners(scopes, tuple(pods or ()))))


def refuse_loss(machine: Machine, changes: Collection[Change], *, reloads: bool = False) -> None:
    """For whoever has no consent to fail pods."""
    if not (scopes := lost_by(machine, changes, reloads=reloads)):
        return
    raise Refusal(
        "This change would take the GPUs from running containers, which have them from NVIDIA's hook: "
        f"{some(_titles(machine, scopes))}. To go ahead, allow {POD_DISRUPTION} in a converge or in the module. "
        "To avoid the loss, recreate those containers with their GPUs given through CDI."
    )


def _systemd_allows(machine: Machine, scope: str) -> bool:
    """It does if the runtime named the devices to it, as it can where they have links under /dev/char."""
    lines = []
    with contextlib.suppress(Refusal):
        lines = read_unit(machine, posixpath.basename(scope))
    if not lines:
        return machine.link(_CONTROL_LINK) is not None or machine.exists(_CONTROL_LINK)
    policy, allowed = "auto", list[str]()
    for line in lines:
        if line.key == "DevicePolicy":
            policy = line.value
        elif line.key == "DeviceAllow":
            allowed = [*allowed, line.value] if line.value else []
    return any(map(_GPU.fullmatch, allowed)) or (policy == "auto" and not allowed)


def _needs_reload(change: Change) -> bool:
    return change.kind == ENABLED_UNIT or (change.kind == FILE and bool(_UNIT_FILE.fullmatch(change.target)))


def _owners(scopes: Iterable[str], pods: Sequence[Pod]) -> list[AffectedPod]:
    """A container outside any pod goes by its slice and scope."""
    names = []
    for scope in scopes:
        pod = next((pod for pod in pods if is_within(scope, pod.cgroup)), None)
        names.append((pod.namespace, pod.name) if pod else posixpath.split(scope.lstrip("/")))
    return [AffectedPod(namespace, name, MAY_FAIL, _CAUSE) for namespace, name in dict.fromkeys(names)]


def _titles(machine: Machine, scopes: Iterable[str]) -> list[str]:
    """A pod's log folder is named NAMESPACE_NAME_UID."""
    logs = [parts for name in machine.entries("/var/log/pods") if len(parts := name.split("_")) == 3]
    titles = (
        next((f"{namespace}/{name}" for namespace, name, uid in logs if uid.replace("-", "_") in scope), scope)
        for scope in scopes
    )
    return list(dict.fromkeys(titles))
