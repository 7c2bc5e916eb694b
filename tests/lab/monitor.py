"""QEMU's control socket."""

from __future__ import annotations

import json
import socket
from pathlib import Path
from typing import Any

from lab.errors import LabError


def ask(monitor: Path, command: str, arguments: dict[str, object] | None = None) -> Any:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.connect(str(monitor))
        replies = (reply for reply in map(json.loads, lines) if "return" in reply or "error" in reply)
        for request in ({"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments or {}}):
            connection.sendall(json.dumps(request).encode())
            reply = next(replies, {"error": "no answer"})
            if "error" in reply:
                raise LabError(f"QEMU refused {command}: {reply['error']}")
        return reply["return"]
