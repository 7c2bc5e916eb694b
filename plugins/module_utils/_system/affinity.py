# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Setting thread masks, and finding processes by name or user."""

from __future__ import annotations

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from .._core.cpuset import CpuSet
from .._core.errors import MissingLibrary, Refusal, quoted
from .._core.masks import DEADLINE, EXITED, NOT_PERMITTED, OUTSIDE_CPUSET
from .machine import Machine

_REASONS = {errno.ESRCH: EXITED, errno.EINVAL: OUTSIDE_CPUSET, errno.EBUSY: DEADLINE}
_CAP_SYS_NICE = 1 << 23
_SCHED_DEADLINE = 6
_SCHED_RESET_ON_FORK = 0x40000000


def set_masks(machine: Machine, tids: Iterable[int], cpus: CpuSet | None) -> Mapping[int, str]:
    """The reason for each thread that refused. None is all ones, the only mask that follows a growing cpuset."""
    if not machine.live:
        return dict.fromkeys(tids, NOT_PERMITTED)
    mask = tuple(_possible_cpus(machine) if cpus is None else cpus)
    refused = {}
    for tid in tids:
        try:
            os.sched_setaffinity(tid, mask)
        except OSError as error:
            refused[tid] = _REASONS.get(error.errno or 0, NOT_PERMITTED)
    return refused


def foresee_refusals(machine: Machine, pid: int, tids: Iterable[int], narrowing: bool) -> Mapping[int, str]:
    """What `set_masks` would answer for threads of one process, found without a write."""
    if not machine.live:
        return {}
    if not _may_move(machine, pid):
        return dict.fromkeys(tids, NOT_PERMITTED)
    return {tid: DEADLINE for tid in tids if narrowing and _has_deadline(tid)}


def find_pids(machine: Machine, names: Sequence[str], users: Sequence[str]) -> tuple[set[int], set[int]]:
    """The processes that have one of the names, and those that one of the users owns."""
    if not machine.live or not (names or users):
        return set(), set()
    try:
        import psutil
    except ImportError:
        raise MissingLibrary(
            "psutil", "for names and users", "Install python3-psutil, or select by pids, units or cgroups."
        ) from None
    uids = {_uid(user) for user in users}
    named, owned = set(), set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if uids and process.uids().real in uids:
                owned.add(pid)
            name = process.name() if names else ""
            if any(name == pattern or fnmatchcase(name, pattern) for pattern in names):
                named.add(pid)
    return named, owned


def _uid(user: str) -> int:
    import pwd

    try:
        return int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except (KeyError, ValueError):
        raise Refusal(f"users has {quoted(user)}, which is no user of this host. Give a login name or a UID.") from None


def _possible_cpus(machine: Machine) -> Iterable[int]:
    """The kernel drops every other bit of a mask."""
    return CpuSet.parse(machine.value("/sys/devices/system/cpu/possible") or "0-8191")


def _may_move(machine: Machine, pid: int) -> bool:
    capabilities = re.search(r"^CapEff:\s*([0-9a-f]+)", machine.read("/proc/self/status") or "", re.MULTILINE)
    if capabilities and int(capabilities[1], 16) & _CAP_SYS_NICE:
        return True
    owners = re.search(r"^Uid:\s*([0-9]+)\s+([0-9]+)", machine.read(f"/proc/{pid}/status") or "", re.MULTILINE)
    return owners is not None and str(os.geteuid()) in owners.groups()


def _has_deadline(tid: int) -> bool:
    with contextlib.suppress(OSError):
        return os.sched_getscheduler(tid) & ~_SCHED_RESET_ON_FORK == _SCHED_DEADLINE
    return False
