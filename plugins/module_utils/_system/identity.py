# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who runs a process, and which program it is. Unlike its name, a user can choose neither."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import stat

from .._core.cgroups import is_within
from .._core.errors import Refusal
from .._core.processes import HYPERVISOR, Process
from .machine import Machine
from .units import read_unit

_REAL_UID = re.compile(r"^Uid:\s*([0-9]{1,10})", re.MULTILINE)
_TRUSTED = "Trusted:"  # A line of our own, in captures.
_ROOTS_CONTAINER = re.compile(r"/docker/|(?:/[^/]+\.slice)+/(?:docker|libpod)-[0-9a-f]+\.scope")
_FIRST_ORDINARY_UID = 1000
_SERVICE_UIDS = range(60514, 65536)  # Debian's fixed accounts, such as libvirt's, and systemd's dynamic ones.


def is_trusted(machine: Machine, pid: int, cgroup: str) -> bool | None:
    """Whether root, or an account that root chose for it, runs it. None where a copy of a host does not say."""
    status = machine.read(f"/proc/{pid}/status") or ""
    found = _REAL_UID.search(status)
    if found is None:
        return f"\n{_TRUSTED}\t1" in status if f"\n{_TRUSTED}" in status else None
    uid = int(found[1])
    if uid == 0:
        return not _is_setuid(machine, pid)
    if is_within(cgroup, "/user.slice"):
        return False
    if uid < _FIRST_ORDINARY_UID or uid in _SERVICE_UIDS:
        return True
    # cron, sshd and batch systems run users' programs in cgroups of their own.
    service = next((name for name in cgroup.split("/") if name.endswith(".service")), None)
    return _ROOTS_CONTAINER.match(cgroup) is not None or (service is not None and _has_own_account(machine, service))


def runs_hypervisor(machine: Machine, pid: int) -> bool:
    """QEMU's `-name process=` gives it any name."""
    program = posixpath.basename(machine.link(f"/proc/{pid}/exe") or "")
    return HYPERVISOR.fullmatch(program.removesuffix(" (deleted)")) is not None


def owner_line(process: Process) -> str:
    """For the process's `status` in a capture. It tells whether the owner is trusted, and not who that is."""
    if process.trusted is None:
        return ""
    return f"{_TRUSTED}\t{int(process.trusted)}\n"


def _is_setuid(machine: Machine, pid: int) -> bool:
    """Through a link, any user can start sudo under a name of their choice."""
    with contextlib.suppress(OSError):
        return machine.live and bool(os.stat(f"/proc/{pid}/exe").st_mode & stat.S_ISUID)
    return False


def _has_own_account(machine: Machine, service: str) -> bool:
    with contextlib.suppress(Refusal):
        accounts = [line.value for line in read_unit(machine, service) if line.key == "User"]
        return bool(accounts) and accounts[-1] not in ("", "root", "0")
    return False
