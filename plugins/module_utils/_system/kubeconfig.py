# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where the kubelet's kubeconfig says that the API server is, and how to be known to it."""

from __future__ import annotations

import binascii
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._core.errors import Failure, quoted
from .._formats import document
from .machine import Machine

if TYPE_CHECKING:
    import ssl


@dataclass(frozen=True)
class Access:
    server: str
    server_name: str  # The name on its certificate, where that is not the one in `server`.
    verify: bool
    authority: bytes
    identity: bytes = field(repr=False)  # The client's certificate and key.
    token: str = field(repr=False)


def read_access(machine: Machine, path: str) -> Access:
    text = machine.read(path)
    if text is None:
        raise Failure(f"the kubeconfig {path} does not exist")
    config = document.parse(text, path)

    def content(section: Mapping[str, Any], key: str) -> bytes:
        if section.get(f"{key}-data"):
            return binascii.a2b_base64(section[f"{key}-data"])
        if not section.get(key):
            return b""
        data = machine.read_bytes(posixpath.join(posixpath.dirname(path), section[key]))
        if data is None:
            raise Failure(f"{path} has the {key} {quoted(section[key])}, which does not exist")
        return data

    try:
        context = _named(config, "context", config.get("current-context"))
        cluster, user = (_named(config, kind, context.get(kind)) for kind in ("cluster", "user"))
        identity = (content(user, "client-certificate") + b"\n" + content(user, "client-key")).strip()
        token = (content(user, "tokenFile").decode() or user.get("token") or "").strip()
        if not identity and not token and (user.get("exec") or user.get("auth-provider")):
            raise Failure(f"{path} signs in through a plugin, and those are never run")
        return Access(
            server=str(cluster["server"]),
            server_name=str(cluster.get("tls-server-name") or ""),
            verify=cluster.get("insecure-skip-tls-verify") is not True,
            authority=content(cluster, "certificate-authority"),
            identity=identity,
            token=token,
        )
    except (KeyError, TypeError, AttributeError, ValueError):
        raise Failure(f"{path} is not a kubeconfig with a server in its current context") from None


def tls_context(access: Access) -> ssl.SSLContext:
    import ssl
    import tempfile

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not access.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif access.authority:
        context.load_verify_locations(cadata=access.authority.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if access.identity:
        # OpenSSL takes a key only from a file. This one is in memory and has no name, so no copy is left behind.
        with tempfile.TemporaryFile(dir="/dev/shm", buffering=0) as file:  # Portable Pythons lack memfd_create.
            file.write(access.identity)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    return context


def _named(config: Mapping[str, Any], kind: str, name: object) -> Mapping[str, Any]:
    return next((each[kind] or {} for each in config.get(f"{kind}s") or () if each["name"] == name), {})
