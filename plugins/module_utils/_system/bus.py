# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Setting many units' properties on one D-Bus connection to systemd. `systemctl` takes a process for each unit."""

from __future__ import annotations

import io
import os
import socket
import struct
from collections.abc import Mapping

from .._core.errors import Failure
from .machine import Machine

SOCKET = "/run/systemd/private"  # What systemctl itself uses as root; it needs no bus daemon.
INFINITY = (1 << 64) - 1

_CALL, _RETURN, _ERROR = 1, 2, 3
_REPLY_SERIAL = 5
_HEADER_FIELDS = (
    (1, "o", "/org/freedesktop/systemd1"),
    (2, "s", "org.freedesktop.systemd1.Manager"),
    (3, "s", "SetUnitProperties"),
    (6, "s", "org.freedesktop.systemd1"),
    (8, "g", "sba(sv)"),
)
_AT_ONCE = 64  # Few enough that neither side's buffer fills.
_PATIENCE = 60


def is_available(machine: Machine) -> bool:
    return machine.live and machine.exists(SOCKET)


def set_properties(properties: Mapping[str, Mapping[str, int]]) -> dict[str, str]:
    """Set 64-bit properties, by unit, until the next boot. The result has the reason for each unit that refused."""
    units = list(properties)
    refused = {}
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as incoming:
            connection.settimeout(_PATIENCE)
            connection.connect(SOCKET)
            connection.sendall(f"\0AUTH EXTERNAL {str(os.geteuid()).encode().hex()}\r\nBEGIN\r\n".encode())
            if not incoming.readline().startswith(b"OK"):
                raise PermissionError("it did not accept this user")
            for start in range(0, len(units), _AT_ONCE):
                waiting = dict(enumerate(units[start : start + _AT_ONCE], start + 1))
                connection.sendall(b"".join(_call(serial, unit, properties[unit]) for serial, unit in waiting.items()))
                while waiting:
                    serial, error = _next_reply(incoming)
                    if (unit := waiting.pop(serial, None)) and error:
                        refused[unit] = error
    except (OSError, struct.error, IndexError) as error:
        raise Failure(f"systemd did not answer on {SOCKET}: {error}. Check that the task runs as root.") from None
    return refused


def _call(serial: int, unit: str, values: Mapping[str, int]) -> bytes:
    pairs = b""
    for name, value in values.items():
        pairs = _pad(_add(_add(pairs, "s", name), "g", "t"), 8) + struct.pack("<Q", value)
    body = _pad(_pad(_add(b"", "s", unit), 4) + struct.pack("<II", True, len(pairs)), 8) + pairs
    fields = b""
    for code, kind, text in _HEADER_FIELDS:
        fields = _add(_add(_pad(fields, 8) + bytes([code]), "g", kind), kind, text)
    return _pad(struct.pack("<cBBBIII", b"l", _CALL, 0, 1, len(body), serial, len(fields)) + fields, 8) + body


def _add(data: bytes, kind: str, text: str) -> bytes:
    """Append a string, an object path or (kind `g`) a signature."""
    raw = os.fsencode(text)
    return (data + bytes([len(raw)]) if kind == "g" else _pad(data, 4) + struct.pack("<I", len(raw))) + raw + b"\0"


def _pad(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _next_reply(incoming: io.BufferedIOBase) -> tuple[int, str]:
    """The serial of the next call to be answered, and its error if it has one. Signals are passed over."""
    while start := incoming.read(16):
        order = "<" if start.startswith(b"l") else ">"
        kind, body_size, fields_size = struct.unpack(f"{order}xBxxI4xI", start)
        fields = incoming.read(fields_size + -fields_size % 8)
        body = incoming.read(body_size)
        if kind in (_RETURN, _ERROR):
            error = (body[4:].partition(b"\0")[0].decode(errors="replace") or "refused") if kind == _ERROR else ""
            return _reply_serial(fields, order), error
    raise ConnectionError("the connection was closed")


def _reply_serial(fields: bytes, order: str) -> int:
    """Each field is a code, a type letter between a length and a NUL, then a number or a text."""
    offset = 0
    while True:
        code, kind, number = struct.unpack_from(f"{order}BxcxI", fields, offset)
        if code == _REPLY_SERIAL:
            return int(number)
        offset += {b"u": 8, b"g": 6 + fields[offset + 4]}.get(kind, 9 + number)
        offset += -offset % 8
