"""Secrets are planted beside every setting that is read or edited, and looked for in all that leaves the host."""

import gzip
import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import as_diff
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import SplitError
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import CONSENTS
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit, capture
from support.kubelets import CONFIG, EXTRA, HEAD, UNIT, KubeletHost, kubeadm_files

SECRET = "hunter2"
URL = f"https://me:{SECRET}@proxy.invalid"
K3S = "/etc/rancher/k3s/config.yaml"
K3S_UNIT = "/etc/systemd/system/k3s.service"
HOSTS = {
    "an environment file": {
        **kubeadm_files(),
        EXTRA: f"HTTPS_PROXY={URL}\nKUBELET_EXTRA_ARGS=--reserved-cpus=0 --token={SECRET}\n",
    },
    "an open quote": {**kubeadm_files(), EXTRA: f'KUBELET_EXTRA_ARGS="--token={SECRET}\n'},
    "a BOM": {**kubeadm_files(), EXTRA: f"\ufeffKUBELET_EXTRA_ARGS=--token={SECRET}\n"},
    "the kubelet's file": kubeadm_files(f"staticPodURLHeader: {{Authorization: [{SECRET}]}}  # {SECRET}\n"),
    "a wrong type": kubeadm_files(f"staticPodURLHeader: {SECRET}\nmaxPods: {SECRET}\n"),
    "a malformed value": kubeadm_files(f"kubeReserved: {SECRET}\n"),
    "malformed YAML": {**kubeadm_files(), CONFIG: f"{HEAD}a: [{SECRET}\nb: : {SECRET}\n"},
    "a unit": {
        UNIT: f'[Service]\nEnvironment="KEY={SECRET}" "A=--reserved-cpus=0"\nExecStart=/opt/kubelet $A --key={SECRET}\n'
    },
    "k3s's file": {K3S_UNIT: "", K3S: f"token: {SECRET}\ndatastore-endpoint: {URL}\nkubelet-arg: [reserved-cpus=0]\n"},
    "k3s's malformed list": {K3S_UNIT: "", K3S: f"kubelet-arg:\n  token: {SECRET}\n"},
    "k3s's command": {
        K3S: "",
        K3S_UNIT: f"[Service]\nExecStart=/usr/local/bin/k3s server --token {SECRET} --kubelet-arg=reserved-cpus=0\n",
    },
}


def outputs(host):
    """Each result with its diff and warnings, or the message in its place."""

    def change(**options):
        result = host.run(reserved_cpus="0-1", allow=list(CONSENTS), **options)
        return result, as_diff(host.session.changes), host.session.warnings

    def undo():
        session = Session(host.machine, check_mode=True)
        return reset.run(session, {}), as_diff(session.changes), session.warnings

    for call in (
        lambda: audit(host.tree.root, plan=False, platform_cpus="0-1"),
        lambda: audit(host.tree.root, platform_cpus="0-1"),
        lambda: gzip.decompress(capture(host.tree.root)).decode(errors="replace"),
        lambda: change(check_mode=True),
        change,
        undo,
    ):
        try:
            yield json.dumps(call())
        except SplitError as error:
            yield f"{error} {error.details}"


@pytest.mark.parametrize("place", HOSTS)
def test_a_secret_stays_on_the_host(tree, place, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.stability.HOLD_SECONDS", 0
    )
    host = KubeletHost(tree, HOSTS[place], "k3s-server" if K3S in HOSTS[place] else "kubelet")
    host.state_when_down = "inactive"
    if not any(word in place for word in ("malformed", "open")):  # No kubelet starts on those.
        host.start()

    said = list(outputs(host))

    assert any(SECRET.encode() in content for content in tree.snapshot().values())
    assert "layout" in said[0]
    assert [text[max(text.find(SECRET) - 200, 0) :][:220] for text in said if SECRET in text] == []
