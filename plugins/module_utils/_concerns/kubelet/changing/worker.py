# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs a job in a process that outlives its caller, and the SSH session too.

The job must import nothing of ours: Ansible deletes the module's files when the task ends.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
from collections.abc import Callable
from typing import Any

from ...._system.cgroups import MOUNT
from ...._system.machine import Machine

_NAME = b"coresplit-work"


def run_detached(machine: Machine, job: Callable[[], dict[str, Any]]) -> dict[str, Any] | None:
    """The job's result, or None if its process was killed. It inherits, and so holds, the caller's lock."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.close(reader)
            os.setsid()
            if os.fork() == 0:
                _detach(machine)
                result = json.dumps(job()).encode()
                with open(writer, "wb") as pipe:
                    pipe.write(result)
        finally:
            os._exit(0)  # The caller's clean-up is not ours to run.
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader, "rb") as answer:
        data = answer.read()
    return json.loads(data) if data else None


def _detach(machine: Machine) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    if not machine.live:
        return
    with contextlib.suppress(OSError), open("/proc/self/comm", "wb") as name:
        name.write(_NAME)
    # logind may kill whatever is left in a session's scope when SSH drops.
    for hierarchy in (MOUNT, f"{MOUNT}/systemd", f"{MOUNT}/unified"):
        with contextlib.suppress(OSError):
            machine.set_value(f"{hierarchy}/cgroup.procs", str(os.getpid()))
