"""A stand-in for a container runtime, on a Unix socket of a test's own."""

import contextlib
import socketserver
import struct
import threading


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.005,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def protobuf_fields(data):
    data, fields = list(data), {}

    def varint():
        byte = data.pop(0)
        return byte if byte < 0x80 else byte - 0x80 + (varint() << 7)

    while data:
        key, value = varint(), varint()
        if key & 7 == 2:
            fields[key >> 3], data[:value] = bytes(data[:value]), []
        else:
            fields[key >> 3] = value - (1 << 64) if value >> 63 else value
    return fields


class Runtime(socketserver.UnixStreamServer):
    """Serves UpdateContainerResources. `update(id, fields)` returns None, or a status code and message."""

    def __init__(self, path, update=lambda container, fields: None, version="v1", gather=1):
        """No call is answered until `gather` of them are open."""
        super().__init__(str(path), _RuntimeHandler)
        self.update, self.version, self.gather = update, version, gather
        self.calls, self.connections, self.pongs = [], 0, []


class _RuntimeHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        assert self.rfile.read(24) == b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        self.wfile.write(frame(4, 0, 0) + frame(6, 0, 0, b"12345678"))
        headers, answers, window, used = {}, [], 65535, 0
        while start := self.rfile.read(9):
            kind, _, stream = struct.unpack(">BBI", start[3:])
            payload = self.rfile.read(int.from_bytes(start[:3], "big"))
            if kind == 1:
                headers[stream] = payload
            elif kind == 6:
                self.server.pongs.append(payload)
            elif kind == 0:
                used += len(payload)
                assert used <= window
                if window - used < 4096:
                    window += 65535
                    self.wfile.write(frame(8, 0, 0, struct.pack(">I", 65535)))
                answers.append(self._answer(stream, headers[stream], payload[5:]))
            if len(answers) >= self.server.gather:
                self.wfile.write(b"".join(reversed(answers)))
                answers.clear()

    def _answer(self, stream, headers, request):
        status = (12, "unknown service")
        if f"/runtime.{self.server.version}.RuntimeService/UpdateContainerResources".encode() in headers:
            fields = protobuf_fields(request)
            self.server.calls.append((fields[1].decode(), protobuf_fields(fields[2])))
            status = self.server.update(*self.server.calls[-1])
        if status == "reset":
            return frame(3, 0, stream, struct.pack(">I", 2))
        code, message = status or (0, "")
        texts = (("grpc-status", str(code)), ("grpc-message", message))
        trailers = "".join(f"@{len(name):c}{name}{len(value):c}{value}" for name, value in texts).encode()
        if code:
            return frame(1, 1, stream, b"\x88" + trailers[:5]) + frame(9, 4, stream, trailers[5:])
        return frame(1, 4, stream, b"\x88") + frame(0, 0, stream, bytes(5)) + frame(1, 5, stream, trailers)
