"""The process that holds the lock and is parent to every guest, so that all of them end with it.

A request is one line: `use SETUP`, `stage SETUP` or `build SETUP`. The answer is progress lines,
then DONE if it worked.
"""

from __future__ import annotations

import os
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import ExitStack, redirect_stderr, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from lab.deployment import deployed, saved_state
from lab.errors import LabError
from lab.flavours import SETUPS, Setup
from lab.progress import say, step

DONE = "done\n"
# Frees the machine from a `lab up` that was forgotten.
_IDLE_SECONDS = 2 * 3600


def running_folder(folder: Path) -> Path:
    return folder / "run"


class Keeper:
    def __init__(self, folder: Path) -> None:
        self._folder = running_folder(folder)
        self._running = ExitStack()
        self._untouched: Setup | None = None

    def handle(self, verb: str, setup: Setup) -> None:
        """`stage` restores ahead of time, and the next `use` takes those guests as they are."""
        if not (verb == "use" and self._untouched == setup):
            self._untouched = None
            self._running.close()
            saved = saved_state(setup, self._folder)
            if verb != "build":
                with step(f"Restoring the {setup.name} set-up"):
                    self._running.enter_context(deployed(setup, self._folder, saved))
        self._untouched = setup if verb == "stage" else None


def _serve(listener: socket.socket, keeper: Keeper) -> None:
    listener.settimeout(_IDLE_SECONDS)
    while True:
        connection, _ = listener.accept()
        with suppress(OSError), connection, connection.makefile("rw") as client, redirect_stderr(client):
            try:
                verb, name = client.readline().split()
                keeper.handle(verb, SETUPS[name])
            except LabError as error:
                say(str(error))
            except Exception:
                traceback.print_exc()
            else:
                client.write(DONE)


def _end_with(owner_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(owner_pid)
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _end(folder: Path) -> NoReturn:
    """Raises nothing: the code that a signal interrupts may swallow an exception, and the keeper would live on."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=10)
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        os._exit(0)


def main(folder: Path, listener: socket.socket, owner_pid: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: _end(folder))
    if owner_pid:
        threading.Thread(target=_end_with, args=(owner_pid,), daemon=True).start()
    try:
        _serve(listener, Keeper(folder))
    finally:
        _end(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])), int(sys.argv[3]))
