import base64
import json
import re
import ssl
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node, PodSpec, PodStatus
from ansible_collections.coresplit.aio.plugins.module_utils._host.apiserver import (
    NODE_SNAPSHOT,
    node_snapshot,
    read_node,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.daemons import serving

NODE = {
    "metadata": {"name": "node-1", "labels": {"a": "b"}, "annotations": {"note": "secret"}},
    "status": {"allocatable": {"cpu": "7500m", "memory": "2Ki"}, "conditions": [{"type": "Ready", "status": "True"}]},
}
APP = {"name": "app", "env": [{"name": "KEY", "value": "secret"}], "resources": {"limits": {"cpu": "1"}}}
PODS = [
    {"metadata": {"name": phase, "uid": "1-2"}, "spec": {"containers": [APP]}, "status": {"phase": phase}}
    for phase in ("Running", "Succeeded", "Failed")
]
SPEC = PodSpec("1-2", "default", "Running", False, 1000, 0, {"app": 1000}, 1000, devices=())
EXPECTED = Node("node-1", {"a": "b"}, True, 7500, 2048, (SPEC,))
OLD_KEYS = re.findall(
    r"\w+",
    """name labels ready allocatable_millicores allocatable_memory pods uid namespace static millicores memory
    cpu_limits pod_cpu_limit created critical estimated devices""",
)


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "api")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2000, 1, 1), datetime(2200, 1, 1))
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("api")]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.sign(key, hashes.SHA256()).public_bytes(pem), private


CERTIFICATE, KEY = self_signed()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"], bool(self.connection.getpeercert())))
        status, answer = self.server.answers["pods" if "/pods" in self.path else "node"]
        body = json.dumps(answer).encode()
        self.wfile.write(f"HTTP/1.1 {status} X\r\nLocation: /\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "both.pem").write_bytes(CERTIFICATE + KEY)
    (tmp_path / "token").write_text("t0ken\n")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "both.pem")
    context.load_verify_locations(cadata=CERTIFICATE.decode())
    context.verify_mode = ssl.CERT_OPTIONAL
    server = TCPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.seen, server.answers = [], {"node": (200, NODE), "pods": (200, {"items": PODS})}
    with serving(server):
        yield server


@pytest.fixture
def ask(server, tmp_path):
    def ask(user=None, cluster=(), pods=True):
        address = f"https://127.0.0.1:{server.server_address[1]}"
        cluster = {"server": address, "tls-server-name": "api", "certificate-authority": "both.pem", **dict(cluster)}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        path = tmp_path / "kubeconfig"
        path.write_text(json.dumps(config))
        kubelet = Kubelet("kubeadm", None, None, "", Settings(), None, kubeconfig=str(path), node_name="node-1")
        return read_node(Machine(), kubelet, pods)

    return ask


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("user", "proof"),
    [
        ({"client-certificate": "both.pem", "client-key": "both.pem"}, (None, True)),
        ({"client-certificate-data": encoded(CERTIFICATE), "client-key-data": encoded(KEY)}, (None, True)),
        ({"token": "t0ken"}, ("Bearer t0ken", False)),
        ({"tokenFile": "token"}, ("Bearer t0ken", False)),
    ],
)
def test_each_way_of_signing_in(server, ask, user, proof):
    assert ask(user) == replace(EXPECTED, statuses={"1-2": PodStatus("Failed")})
    assert server.seen == [
        ("/api/v1/nodes/node-1?resourceVersion=0", *proof),
        ("/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-1&resourceVersion=0", *proof),
    ]


def test_pods_are_optional(server, ask):
    assert (ask(pods=False).pods, len(server.seen)) == (None, 1)
    server.answers["pods"] = (403, {})
    assert ask().pods is None


@pytest.mark.parametrize(("answer", "reason"), [((302, {}), "302"), ((404, {}), "404"), ((200, []), "gave no Node")])
def test_a_bad_answer_is_a_failure_and_no_redirect_is_followed(server, ask, answer, reason):
    server.answers["node"] = answer
    with pytest.raises(Failure, match=reason):
        ask()
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("user", "cluster", "reason"),
    [
        ({"token": "t0ken"}, {"certificate-authority-data": encoded(self_signed()[0])}, "certificate verify failed"),
        ({"token": "t0ken"}, {"tls-server-name": "other"}, "certificate verify failed"),
        ({"token": "t0ken\nx"}, {}, "gave no Node"),
        ({"client-key": "absent.pem"}, {}, "does not exist"),
        ({"exec": {"command": "plugin"}}, {}, "never run"),
        ({}, {"server": "nonsense"}, "not an HTTP or HTTPS address"),
        ("text", {}, "not a kubeconfig"),
    ],
)
def test_nothing_is_sent_with_a_bad_kubeconfig(server, ask, user, cluster, reason):
    with pytest.raises(Failure, match=reason) as failure:
        ask(user, cluster)
    assert not server.seen
    assert "t0ken" not in str(failure.value)


def test_a_snapshot_stands_in_for_the_server_and_holds_no_secret(ask, tree):
    snapshot = node_snapshot(ask())
    assert "secret" not in snapshot
    assert read_node(tree.write(NODE_SNAPSHOT, snapshot).machine(), None) == EXPECTED


@pytest.mark.parametrize("text", ["", "[]", node_snapshot(EXPECTED).replace("1000", '"x"')])
def test_a_corrupt_snapshot_is_a_failure(tree, text):
    with pytest.raises(Failure, match="corrupt"):
        read_node(tree.write(NODE_SNAPSHOT, text).machine(), None)


def test_the_nodes_other_resources_and_heartbeat_are_read(server, ask, tree):
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": "1970-01-02T00:00:01Z"}
    figures = {"cpu": "8", "pods": "110", "hugepages-2Mi": "4Mi", "x.io/odd": "many"}
    server.answers["node"] = (
        200,
        {**NODE, "status": {"allocatable": figures, "capacity": figures, "conditions": [ready]}},
    )
    node = ask()
    stored = read_node(tree.write(NODE_SNAPSHOT, node_snapshot(node)).machine(), None)
    assert node.heartbeat == 86401
    assert node.allocatable == stored.capacity == {"pods": 110, "hugepages-2Mi": 4 << 20}


def test_a_snapshot_of_release_1_1_0_opens(tree):
    data = {name: value for name, value in json.loads(node_snapshot(EXPECTED)).items() if name in OLD_KEYS}
    data["pods"] = [{name: value for name, value in pod.items() if name in OLD_KEYS} for pod in data["pods"]]
    assert read_node(tree.write(NODE_SNAPSHOT, json.dumps(data)).machine(), None) == EXPECTED
