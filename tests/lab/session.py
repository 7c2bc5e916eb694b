"""Take the lab, or join the one that is already ours."""

from __future__ import annotations

import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from lab import lock
from lab.binaries import control_plane_programs, node_programs
from lab.commands import install_packages, missing_packages
from lab.disks import image
from lab.errors import LabError
from lab.flavours import SETUPS
from lab.guest import Guest
from lab.keeper import DONE, running_folder
from lab.progress import step
from lab.waiting import wait_until


def prepare(setups: Iterable[str]) -> None:
    """Do all that needs no guest, and so no lock: system packages, downloads and disks."""
    if packages := missing_packages():
        with step(f"Installing {', '.join(packages)}"):
            install_packages(packages)
    flavours = dict.fromkeys(node.flavour for name in setups for node in SETUPS[name].nodes)
    with ThreadPoolExecutor(max_workers=3) as pool:
        jobs = [pool.submit(image, flavour) for flavour in flavours]
        jobs += [pool.submit(control_plane_programs), *(pool.submit(node_programs, flavour) for flavour in flavours)]
        for job in jobs:
            job.result()


class Lab:
    def __init__(self, holder: lock.Holder) -> None:
        self._holder = holder
        self.folder = running_folder(Path(holder.folder))

    @classmethod
    def join(cls) -> Lab | None:
        holder = lock.holder()
        return cls(holder) if holder and holder.is_ours() else None

    @classmethod
    def start(cls, owner_pid: int | None) -> Lab:
        """Wait for the lock and start a keeper, which ends with its owner if it has one."""
        descriptor = lock.acquire()
        folder = tempfile.mkdtemp(prefix="coresplit-lab-", dir="/tmp")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/keeper")
            listener.listen()
            keeper = subprocess.Popen(
                [sys.executable, "-m", "lab.keeper", folder, str(listener.fileno()), str(owner_pid or 0)],
                cwd=Path(__file__).parents[1],
                pass_fds=(descriptor, listener.fileno()),
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        # Nobody waits for the keeper, by design.
        keeper.returncode = 0
        claim = lock.our_claim()
        user = shlex.join(psutil.Process(owner_pid).cmdline()) if owner_pid else "lab up"
        holder = lock.Holder(keeper.pid, folder, owner_pid, claim, f"`{user}` of {claim} since {time.strftime('%X')}")
        lock.record(descriptor, holder)
        os.close(descriptor)
        return cls(holder)

    def use(self, setup: str) -> list[Guest]:
        """Return a set-up's guests in their saved state. Guests of any other set-up end."""
        self._request("use", setup)
        return [Guest(self.folder, node.name) for node in SETUPS[setup].nodes]

    def stage(self, setup: str) -> None:
        self._request("stage", setup)

    def build(self, setup: str) -> None:
        self._request("build", setup)

    def stop(self) -> None:
        def stopped() -> bool:
            if lock.holder() != self._holder:
                return True
            # Each time: Python misses a signal that comes just before a call that blocks.
            with suppress(ProcessLookupError):
                os.kill(self._holder.keeper_pid, signal.SIGTERM)
            return False

        wait_until(stopped, "the lab to stop", interval=0.1)

    def _request(self, verb: str, setup: str) -> None:
        prepare([setup])
        lines = []
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as answer:
            connection.connect(f"{self._holder.folder}/keeper")
            connection.sendall(f"{verb} {setup}\n".encode())
            for line in answer:
                if line == DONE:
                    return
                lines.append(line)
                sys.stderr.write(line)
        raise LabError(f"Could not {verb} the {setup} set-up. {lines[-1] if lines else 'The keeper ended.'}")


@contextmanager
def session() -> Iterator[Lab]:
    """Use the lab that is up for us and leave it up, or else hold one for the length of the block."""
    if joined := Lab.join():
        yield joined
        return
    lab = Lab.start(os.getpid())
    try:
        yield lab
    finally:
        lab.stop()
