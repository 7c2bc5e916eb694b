# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kubelet's process, from /proc."""

from __future__ import annotations

import posixpath
import re
import time
from collections.abc import Iterator, Sequence

from ..._core.cgroups import in_user_cgroup, in_user_manager
from ..._core.processes import Process
from ..._formats import flags
from ..._system.identity import is_trusted
from ..._system.machine import Machine
from ..distributions.base import KubeletProcess
from ..distributions.registry import DISTRIBUTIONS, PROCESS_NAMES
from .kubelet_start import start_ticks

_MANY_COMMANDS = {name for each in DISTRIBUTIONS for name in each.multi_call}
_TICKS_PER_SECOND = 100  # USER_HZ, on every architecture that Kubernetes runs on.
_IN_A_CONTAINER = re.compile(r"kubepods|/docker[/-]|libpod|/lxc|/machine\.slice")
# A container that holds nothing but the process. A nested cluster's node has services, or is a pod.
_OWN_CONTAINER = re.compile(r"/(?:docker[/-]|libpod-)[0-9a-f]{12,}(?:\.scope)?(?:/container)?$", re.MULTILINE)
_COMMANDS = {"kubelet", "server", "agent", "run"}


def find_process(machine: Machine, processes: Sequence[Process] | None = None) -> KubeletProcess | None:
    """The host's own kubelet: not a nested cluster's, nor a user's program of the same name."""
    listed = [(each.pid, each.name) for each in processes or () if each.name in PROCESS_NAMES and not each.is_users]
    # A copied tree may hold a command line and nothing else.
    candidates = listed if listed or (processes and machine.live) else _scan(machine)
    found = [process for pid, name in candidates if (process := _read(machine, pid, name))]
    return min(found, key=lambda process: (process.in_container, not process.units, process.pid), default=None)


def is_alive(machine: Machine, pid: int) -> bool:
    """A zombie has no command line."""
    return bool(machine.read(f"/proc/{pid}/cmdline"))


def age(machine: Machine, pid: int) -> float | None:
    """Seconds since it started. None in a copied tree."""
    ticks = start_ticks(machine, pid) if machine.live else None
    return None if ticks is None else time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / _TICKS_PER_SECOND


def _scan(machine: Machine) -> Iterator[tuple[int, str]]:
    for entry in machine.entries("/proc"):
        if re.fullmatch("[0-9]{1,9}", entry):
            name = machine.value(f"/proc/{entry}/comm")
            if name is None:
                name = posixpath.basename(re.split("[\0 ]", machine.read(f"/proc/{entry}/cmdline") or "")[0])
            if name in PROCESS_NAMES:
                yield int(entry), name


def _read(machine: Machine, pid: int, name: str) -> KubeletProcess | None:
    text = (machine.read(f"/proc/{pid}/cmdline") or "").rstrip("\0\n")
    words = text.split("\0") if "\0" in text else flags.split(text)
    cgroups = machine.read(f"/proc/{pid}/cgroup") or ""
    status = machine.read(f"/proc/{pid}/status") or ""
    user = re.search(r"^Uid:\s+([0-9]+)", status, re.MULTILINE)
    if not words or "--version" in words or (user and user[1] != "0"):
        return None
    trusted, paths = is_trusted(machine, pid, ""), [line.split(":", 2)[-1] for line in cgroups.splitlines()]
    if trusted is False or any(map(in_user_cgroup if trusted is None else in_user_manager, paths)):
        return None
    if name in _MANY_COMMANDS and not _COMMANDS.intersection(words[1:2]):
        return None
    if not _IN_A_CONTAINER.search(cgroups):
        units = re.findall(r"/([^/\n]+\.service)$", cgroups, re.MULTILINE)
        return KubeletProcess(pid, name, tuple(words), tuple(units))
    # One that manages this host must see its processes, so it has no PID namespace of its own.
    is_nested = "kubepods" in cgroups or re.search(r"^NSpid:\s+[0-9]+[ \t]+[0-9]", status, re.MULTILINE)
    if is_nested or not _OWN_CONTAINER.search(cgroups):
        return None
    return KubeletProcess(pid, name, tuple(words), (), in_container=True)
