"""An administrator's view of the lab's API server."""

from __future__ import annotations

import http.client
import json
import ssl
from http import HTTPStatus
from pathlib import Path
from typing import Any

from lab.binaries import control_plane_programs
from lab.commands import run
from lab.credentials import credentials
from lab.errors import LabError

Json = dict[str, Any]


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.kubeconfig = folder / "kubeconfig"

    @staticmethod
    def write_kubeconfig(folder: Path, port: int) -> None:
        admin, authority = str(credentials() / "admin.pem"), str(credentials() / "ca.crt")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"client-certificate": admin, "client-key": admin}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        Cluster(folder).kubeconfig.write_text(json.dumps(config))

    def kubectl(self, *arguments: str) -> str:
        program = control_plane_programs() / "kubectl"
        return run(program, f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.kubeconfig}.cache", *arguments)

    def is_ready(self) -> bool:
        try:
            return self._exchange("GET", "/readyz")[0] == HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False

    def get(self, path: str) -> Json | None:
        """Return an object under /api/v1, or None if there is none."""
        status, text = self._exchange("GET", f"/api/v1/{path}")
        return None if status == HTTPStatus.NOT_FOUND else _decode(f"GET {path}", status, text)

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        return _decode(f"{method} {path}", *self._exchange(method, f"/api/v1/{path}", body))

    def _exchange(self, method: str, path: str, body: Json | None = None) -> tuple[int, str]:
        # Read each time: every reset brings a new port.
        server = json.loads(self.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        context = ssl.create_default_context(cafile=credentials() / "ca.crt")
        context.load_cert_chain(credentials() / "admin.pem")
        connection = http.client.HTTPSConnection(server.removeprefix("https://"), context=context, timeout=60)
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            connection.request(method, path, json.dumps(body) if body else None, {"Content-Type": content_type})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()


def _decode(request: str, status: int, text: str) -> Json:
    if status >= HTTPStatus.BAD_REQUEST:
        raise LabError(f"{request} gave {status}: {text}")
    document: Json = json.loads(text)
    return document
