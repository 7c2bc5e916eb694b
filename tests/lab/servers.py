"""Long-running children that cannot outlive the process that started them."""

from __future__ import annotations

import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from lab.commands import Word
from lab.errors import LabError


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Server:
    def __init__(self, log: Path, *command: Word) -> None:
        self._log = log
        with log.open("w") as output:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def check_alive(self) -> None:
        if self._process.poll() is not None:
            raise LabError(f"{self._log.stem} exited:\n{self._log.read_text(errors='replace')[-3000:]}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
