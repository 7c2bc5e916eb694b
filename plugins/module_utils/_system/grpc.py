# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Just enough gRPC for many small calls on one Unix socket, where only their status matters."""

from __future__ import annotations

import io
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from .._formats import hpack

OK = 0
UNKNOWN = 2
NOT_FOUND = 5
UNIMPLEMENTED = 12

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 8, 9
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_NO_HEADER_TABLE = struct.pack(">HI", 1, 0)  # Then each header can be read without those before it.
_FIRST_WINDOW = 65535
_AT_ONCE = 16  # Each call makes the runtime start a process.
_PATIENCE = 60


@dataclass(frozen=True)
class Status:
    code: int
    message: str = ""


def call_all(path: str, method: str, requests: Sequence[bytes], timeout: float = _PATIENCE) -> list[Status]:
    """Each request's status, in order. OSError is a connection that failed."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        connection.connect(path)
        with connection.makefile("rb") as incoming:
            return _Calls(connection, incoming).run(method, requests)


class _Calls:
    def __init__(self, connection: socket.socket, incoming: io.BufferedIOBase) -> None:
        self._connection = connection
        self._incoming = incoming
        self._window = _FIRST_WINDOW
        self._open: dict[int, bytes] = {}  # The headers so far, by stream.
        self._ending: set[int] = set()
        self._done: dict[int, Status] = {}

    def run(self, method: str, requests: Sequence[bytes]) -> list[Status]:
        pseudo = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
        headers = hpack.encode({**pseudo, "content-type": "application/grpc", "te": "trailers"})
        widening = _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30))
        self._connection.sendall(_PREFACE + _frame(_SETTINGS, 0, 0, _NO_HEADER_TABLE) + widening)
        streams = range(1, 2 * len(requests), 2)
        for stream, request in zip(streams, requests):
            body = struct.pack(">BI", 0, len(request)) + request
            while len(self._open) >= _AT_ONCE or len(body) > self._window:
                self._receive()
            self._open[stream] = b""
            self._window -= len(body)
            start = _frame(_HEADERS, _END_HEADERS, stream, headers)
            self._connection.sendall(start + _frame(_DATA, _END_STREAM, stream, body))
        while self._open:
            self._receive()
        return [self._done[stream] for stream in streams]

    def _receive(self) -> None:
        size, kind, flags, stream = struct.unpack(">IBBI", b"\0" + self._read(9))
        payload = self._read(size)
        if kind in (_SETTINGS, _PING) and not flags & _ACK:
            self._connection.sendall(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
        elif kind == _WINDOW_UPDATE and stream == 0:
            self._window += int.from_bytes(payload, "big")
        elif kind == _RESET and stream in self._open:
            del self._open[stream]
            self._done[stream] = Status(UNKNOWN, f"the call was reset (HTTP/2 error {int.from_bytes(payload, 'big')})")
        elif kind in (_HEADERS, _CONTINUATION) and stream in self._open:
            self._open[stream] += payload
            if flags & _END_STREAM:
                self._ending.add(stream)
            if flags & _END_HEADERS and stream in self._ending:
                self._done[stream] = _status(hpack.decode(self._open.pop(stream)))

    def _read(self, size: int) -> bytes:
        data = self._incoming.read(size)
        if len(data) < size:
            raise ConnectionError("the connection was closed")
        return data


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return struct.pack(">IBBI", len(payload), kind, flags, stream)[1:] + payload


def _status(headers: dict[str, str]) -> Status:
    code = headers.get("grpc-status", "")
    if not code.isdecimal():
        return Status(UNKNOWN, "the answer is not gRPC")
    return Status(int(code), unquote(headers.get("grpc-message", "")))
