# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A private trace instance. It has its own buffers and events, so whoever else traces the host is not affected."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import subprocess
from collections.abc import Iterator

from .._core.errors import Failure, Refusal
from . import systemd
from .machine import COMMAND_PATH, Machine

_MOUNTS = ("/sys/kernel/tracing", "/sys/kernel/debug/tracing")
_PREFIX = "coresplit-trace-"
_WITHOUT = "or measure without trace, which reads only counters"
# A new instance copies the host's options, and these decide how a line looks.
_LINE_OPTIONS = (
    *("context-info", "irq-info", "record-cmd", "norecord-tgid", "nolatency-format", "noverbose"),
    *("noraw", "nohex", "nobin", "nofields", "nostacktrace", "nouserstacktrace"),
)
_READ_SIZE = 65536
_READS_AT_ONCE = 256


class Instance:
    def __init__(self, machine: Machine, folder: str, pipe: int) -> None:
        self._machine = machine
        self._folder = folder
        self._pipe = pipe
        self._unfinished = b""

    def enable(self, event: str, condition: str = "") -> bool:
        """False if the kernel has no such event. A condition that it rejects is left out, so check each line too."""
        if condition:
            self.offer(f"events/{event}/filter", condition)
        return self.offer(f"events/{event}/enable", "1")

    def offer(self, name: str, value: str) -> bool:
        """Write a file that not every kernel has. Returns whether this one took the value."""
        try:
            self._machine.set_value(f"{self._folder}/{name}", value)
        except OSError:
            return False
        return True

    def record(self, on: bool) -> None:
        self._machine.set_value(f"{self._folder}/tracing_on", str(int(on)))

    def read_lines(self) -> list[bytes]:
        """Some of the lines that are ready. It never blocks: to wake a reader, a traced CPU would interrupt itself."""
        chunks = [self._unfinished]
        with contextlib.suppress(BlockingIOError):
            while len(chunks) <= _READS_AT_ONCE and (chunk := os.read(self._pipe, _READ_SIZE)):
                chunks.append(chunk)
        *lines, self._unfinished = b"".join(chunks).split(b"\n")
        return lines


@contextlib.contextmanager
def private_instance(machine: Machine) -> Iterator[Instance]:
    """It is not recording yet. It is removed when the block ends, or when this process does."""
    instances = find_instances(machine)
    _remove_abandoned(machine, instances)
    name = f"{_PREFIX}{os.getpid()}"
    folder = f"{instances}/{name}"
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(removed_afterwards(folder, name if systemd.is_running(machine) else None))
        try:
            os.mkdir(folder)
        except OSError as error:
            raise Refusal(
                f"The kernel refused the trace instance {folder}: {str(error.strerror).lower()}. It needs root, some "
                f"free memory for each CPU, and no lockdown=confidentiality. Mend that, {_WITHOUT}."
            ) from None
        pipe = os.open(f"{folder}/trace_pipe", os.O_RDONLY | os.O_NONBLOCK)
        cleanup.callback(os.close, pipe)
        instance = Instance(machine, folder, pipe)
        instance.record(False)
        for option in _LINE_OPTIONS:
            instance.offer("trace_options", option)
        instance.offer("trace_clock", "mono")  # The default clock may differ between CPUs.
        # Should the remover be killed too, the kernel stops recording as this file is closed.
        if instance.offer("trace_options", "disable_on_free"):
            cleanup.callback(os.close, os.open(f"{folder}/free_buffer", os.O_WRONLY))
        yield instance


@contextlib.contextmanager
def removed_afterwards(folder: str, scope: str | None) -> Iterator[None]:
    """A shell waits for this process to close a pipe, which even SIGKILL does, and then removes the empty folder.

    It has a session and a systemd scope of its own, so that it outlives a kill of this login's processes.
    """
    path = shlex.quote(folder)
    # The folder is busy for as long as a dying process has one of its files open.
    remove = f"for try in 1 2 3 4 5 6 7 8 9 10; do [ -d {path} ] || break; rmdir {path} || sleep 1; done"
    shell = ["/bin/sh", "-c", f"trap '' HUP INT TERM PIPE; echo ready; read -r line; {remove}"]
    in_scope = scope and _start(["systemd-run", "--quiet", "--collect", "--scope", f"--unit={scope}", *shell])
    remover = in_scope or _start(shell)
    if not remover:
        raise Refusal(f"/bin/sh did not start, so nothing would remove {folder} after a kill. Mend that, {_WITHOUT}.")
    try:
        yield
    finally:
        remover.communicate()
    if os.path.isdir(folder):
        raise Failure(f"The trace instance {folder} is still in use by another program. End that, and rmdir it.")


def _start(command: list[str]) -> subprocess.Popen[bytes] | None:
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": COMMAND_PATH},
            start_new_session=True,
        )
    except OSError:
        return None
    if process.stdout and process.stdout.readline():
        return process
    process.communicate()
    return None


def find_instances(machine: Machine) -> str:
    """The folder in which instances are made. Refuses a host that has none, with the reason."""
    if not machine.live:
        raise Refusal(f"{machine.root} is a copy of a host, which cannot be traced. Use the host itself, {_WITHOUT}.")
    for mount in _MOUNTS:
        if machine.is_folder(f"{mount}/instances"):
            return f"{mount}/instances"
    if "tracefs" not in (machine.read("/proc/filesystems") or "").split():
        raise Refusal(
            f"This kernel has no tracing: /proc/filesystems lists no tracefs. Boot one with CONFIG_FTRACE, {_WITHOUT}."
        )
    if os.geteuid():
        raise Refusal(f"Tracing needs root. Set become: true, {_WITHOUT}.")
    raise Refusal(
        f"Tracing is not available: {_MOUNTS[0]} has no folder instances. If tracefs is not mounted there, run "
        f"`mount -t tracefs nodev {_MOUNTS[0]}`. If the kernel has turned tracing off, as lockdown=confidentiality "
        "does, measure without trace, which reads only counters."
    )


def _remove_abandoned(machine: Machine, instances: str) -> None:
    """Those whose remover was killed together with their run."""
    for name in machine.entries(instances):
        match = re.fullmatch(f"{_PREFIX}([0-9]+)", name)
        if match and (int(match[1]) == os.getpid() or not machine.exists(f"/proc/{match[1]}")):
            with contextlib.suppress(OSError):
                os.rmdir(f"{instances}/{name}")
