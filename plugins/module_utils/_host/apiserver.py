# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The API server's view of this node: optional evidence, read with the kubelet's own kubeconfig."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from .._core.errors import MALFORMED, Failure, Refusal, quoted
from .._core.pods import Node, PodSpec
from .._core.quantity import MI, parse_bytes, parse_millicores
from .._system.kubeconfig import Access, read_access, tls_context
from .._system.machine import Machine
from .kubelet.podspec import parse_pod, parse_status
from .kubelet.state import Kubelet

if TYPE_CHECKING:
    from http.client import HTTPConnection

NODE_SNAPSHOT = "/coresplit/node.json"

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 10
_LARGEST_ANSWER = 64 * MI
_FINISHED = ("Succeeded", "Failed")


def read_node(machine: Machine, kubelet: Kubelet | None, pods: bool = True) -> Node:
    if not machine.live:
        return _read_snapshot(machine)
    if kubelet is None or not kubelet.kubeconfig:
        raise Failure("the kubelet has no kubeconfig")
    try:
        access = read_access(machine, kubelet.kubeconfig)
        return _ask(access, kubelet.node_name or os.uname().nodename.lower(), pods)
    except Refusal as error:
        raise Failure(str(error)) from None


def node_snapshot(node: Node) -> str:
    """What a capture keeps in place of the API server: names, labels and figures."""
    kept = {name: value for name, value in asdict(node).items() if name != "statuses"}  # Only a live run needs those.
    return json.dumps(kept, sort_keys=True)


def _ask(access: Access, name: str, pods: bool) -> Node:
    from http.client import HTTPException
    from urllib.parse import quote

    name = quote(name, safe="")
    try:
        with contextlib.closing(_connect(access)) as connection:
            answer = _get(connection, access, f"nodes/{name}?")
            node = _node(answer)
            # The Node is worth having even where its pods are not to be had.
            with contextlib.suppress(Failure, Refusal, OSError, HTTPException, *MALFORMED):
                if pods:
                    listed = _get(connection, access, f"pods?fieldSelector=spec.nodeName%3D{name}&")
                    return _with_pods(node, answer, listed)
            return node
    except OSError as error:
        raise Failure(f"the API server {quoted(access.server)} cannot be reached: {error}") from None
    except (HTTPException, *MALFORMED) as error:  # Only the type: the text may quote the token.
        raise Failure(f"the API server {quoted(access.server)} gave no Node ({type(error).__name__})") from None


def _connect(access: Access) -> HTTPConnection:
    """One connection for all requests. Unlike urllib, it uses no proxy and follows no redirect."""
    import socket
    from http.client import HTTPConnection
    from urllib.parse import urlsplit

    url = urlsplit(access.server)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise Failure(f"the kubeconfig's server {quoted(access.server)} is not an HTTP or HTTPS address")
    context = tls_context(access) if url.scheme == "https" else None
    connection = HTTPConnection(url.hostname, url.port or (443 if context else 80))
    connection.auto_open = 0  # It would reconnect without TLS.
    plain = socket.create_connection((connection.host, connection.port), _CONNECT_SECONDS)
    connection.sock = (
        context.wrap_socket(plain, server_hostname=access.server_name or url.hostname) if context else plain
    )
    connection.sock.settimeout(_ANSWER_SECONDS)
    return connection


def _get(connection: HTTPConnection, access: Access, query: str) -> Any:
    from urllib.parse import urlsplit

    url = urlsplit(access.server)
    headers = {"Accept": "application/json", "User-Agent": "coresplit"}
    if access.token and url.scheme == "https":
        headers["Authorization"] = f"Bearer {access.token}"
    # Version 0 is answered from the server's cache, which spares etcd a scan of every pod in the cluster.
    connection.request("GET", f"{url.path.rstrip('/')}/api/v1/{query}resourceVersion=0", headers=headers)
    with connection.getresponse() as response:
        if response.status != 200:
            raise Failure(f"the API server answered {response.status} {response.reason} for {query.partition('?')[0]}")
        return json.loads(response.read(_LARGEST_ANSWER))


def _node(data: Mapping[str, Any]) -> Node:
    status = data.get("status") or {}
    allocatable = status.get("allocatable") or {}
    return Node(
        name=data["metadata"]["name"],
        labels=data["metadata"].get("labels") or {},
        ready=any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions") or ()),
        allocatable_millicores=parse_millicores(allocatable.get("cpu", 0), "The Node's allocatable CPU"),
        allocatable_memory=parse_bytes(allocatable.get("memory", 0), "The Node's allocatable memory"),
        pods=None,
        allocatable=_other_resources(allocatable),
        capacity=_other_resources(status.get("capacity") or {}),
        heartbeat=_heartbeat(status.get("conditions") or ()),
    )


def _heartbeat(conditions: Iterable[Mapping[str, Any]]) -> float:
    times = [each.get("lastHeartbeatTime") for each in conditions if each["type"] == "Ready"]
    with contextlib.suppress(IndexError, ValueError):
        return datetime.fromisoformat(str(times[0]).replace("Z", "+00:00")).timestamp()
    return 0


def _other_resources(quantities: Mapping[str, Any]) -> dict[str, int]:
    """A device plugin's odd quantity must not cost us the Node."""
    amounts = {}
    for name in quantities.keys() - {"cpu", "memory"}:
        with contextlib.suppress(Refusal):
            amounts[name] = parse_bytes(quantities[name], name)
    return amounts


def _with_pods(node: Node, answer: Mapping[str, Any], listed: Mapping[str, Any]) -> Node:
    items = listed["items"] or ()
    specs = tuple(parse_pod(pod, answer) for pod in items if pod.get("status", {}).get("phase") not in _FINISHED)
    return replace(node, pods=specs, statuses=dict(map(parse_status, items)))


def _read_snapshot(machine: Machine) -> Node:
    text = machine.read(NODE_SNAPSHOT)
    if text is None:
        raise Failure("this copy of the host holds no Node")
    try:
        data = json.loads(text)
        return Node(
            name=str(data["name"]),
            labels={key: str(value) for key, value in data["labels"].items()},
            ready=bool(data["ready"]),
            allocatable_millicores=int(data["allocatable_millicores"]),
            allocatable_memory=int(data["allocatable_memory"]),
            pods=None if data["pods"] is None else tuple(_stored_spec(PodSpec(**each)) for each in data["pods"]),
            allocatable={name: int(amount) for name, amount in data.get("allocatable", {}).items()},
            capacity={name: int(amount) for name, amount in data.get("capacity", {}).items()},
        )
    except MALFORMED as error:
        raise Failure(f"{NODE_SNAPSHOT} is corrupt ({type(error).__name__})") from None


def _stored_spec(spec: PodSpec) -> PodSpec:
    """A capture comes from elsewhere, so its types are checked before anything computes with them."""
    texts = (spec.uid, spec.namespace, spec.name, spec.created, spec.mismatch)
    figures = (spec.millicores, spec.memory, spec.pod_cpu_limit, *spec.cpu_limits.values())
    spec = replace(spec, ephemeral_storage=int(spec.ephemeral_storage))
    if not all(isinstance(text, str) for text in texts) or not all(isinstance(each or 0, int) for each in figures):
        raise TypeError
    devices = None if spec.devices is None else tuple(map(str, spec.devices))
    return replace(spec, static=bool(spec.static), critical=bool(spec.critical), devices=devices)
