"""What is checked before a kubelet is stopped: its runtime, its unit, and the paths that the operator gave."""

import json
import socket

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import preflight
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.paths import SAVED_PATHS
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from support.daemons import Runtime, serving
from support.kubelets import EXTRA, HEAD, KubeletHost, kubeadm_files

UNITS = "/etc/systemd/system"


@pytest.fixture
def endpoint(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(preflight, "has_no_unit", lambda machine, kubelet: False)
    return str(tmp_path_factory.mktemp("cri") / "s")


def check(endpoint, pid=7):
    kubelet = Kubelet("plain", None, pid, "kubelet.service", Settings(), None, runtime_endpoint=f"unix://{endpoint}")
    preflight.check_restart(Machine(), kubelet)


def test_a_frozen_runtime_is_refused(endpoint, monkeypatch):
    monkeypatch.setattr(preflight, "RUNTIME_SECONDS", 0.1)
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind(endpoint)
        frozen.listen()
        with pytest.raises(Refusal, match=rf"runtime at {endpoint} does not answer \(timed out\)"):
            check(endpoint)


def test_a_stopped_runtime_is_refused_unless_the_kubelet_is_down_too(endpoint):
    check(endpoint, pid=None)
    with pytest.raises(Refusal, match=r"does not answer \(No such file"):
        check(endpoint)


def test_any_answer_of_the_runtime_will_do(endpoint):
    with serving(Runtime(endpoint, version="v1alpha2")) as runtime:
        check(endpoint)
    assert runtime.connections == 1


@pytest.fixture
def host(tree):
    tree.path("/run/systemd/system").mkdir(parents=True)
    return KubeletHost(tree, {**kubeadm_files(), f"{UNITS}/other.service": "[Service]\nExecStart=/bin/true\n"}).start()


def in_unit(host, unit):
    host.tree.write(f"/proc/{host.kubelet.pid}/cgroup", f"0::/system.slice/{unit}\n")


@pytest.mark.parametrize("running", [True, False])
@pytest.mark.parametrize("service", ["node-agent.service", "masked.service", "only-a-drop-in.service"])
def test_a_service_that_does_not_exist_is_refused(host, running, service):
    host.tree.write(f"{UNITS}/only-a-drop-in.service.d/a.conf", "[Service]\nNice=1\n")
    host.tree.path(f"{UNITS}/masked.service").symlink_to("/dev/null")
    host.state_when_down = "inactive"
    before = (host if running else host.stop()).tree.snapshot()
    with pytest.raises(Refusal, match=f'service "{service}" does not exist'):
        host.run(reserved_cpus="0", service=service)
    assert (host.tree.snapshot(), host.commands) == (before, [])


def test_another_programs_service_is_refused_and_an_alias_is_not(host):
    in_unit(host, "kubelet.service")
    with pytest.raises(Refusal, match=r"does not run the kubelet: its process is in kubelet\.service"):
        host.run(reserved_cpus="0", service="other")
    host.tree.path(f"{UNITS}/node.service").symlink_to("/usr/lib/systemd/system/kubelet.service")
    assert not host.run(service="node")["restarted"]


def test_a_config_file_that_does_not_exist_is_refused(host):
    with pytest.raises(Refusal, match=r'config_file "/opt/typo\.yaml" does not exist'):
        host.run(reserved_cpus="0", config_file="/opt/typo.yaml")


@pytest.mark.parametrize(
    "stale", [{"service": "node-agent.service"}, {"service": "other.service"}, {"config_file": "/opt/gone.yaml"}]
)
def test_a_stale_saved_path_blocks_neither_a_change_nor_its_undo(host, stale):
    host.tree.write(SAVED_PATHS, json.dumps({"version": 1, **stale}))
    in_unit(host, "kubelet.service")
    host.run(reserved_cpus="0")
    in_unit(host, "kubelet.service")
    host.undo()
    assert host.starts == ["systemctl restart -- kubelet.service"] * 2
    assert host.tree.read(EXTRA) == kubeadm_files()[EXTRA]


@pytest.mark.parametrize("gone", [[f"{UNITS}/node.service"], [f"{UNITS}/node.service", "/opt/node.yaml"]])
def test_an_undo_puts_the_files_back_where_the_kubelet_can_no_longer_be_restarted(tree, gone):
    tree.path("/run/systemd/system").mkdir(parents=True)
    files = {"/opt/node.yaml": HEAD, f"{UNITS}/node.service": "[Service]\nExecStart=/opt/start-node\n"}
    host = KubeletHost(tree, files, command=["/opt/kubelet", "--config=/opt/node.yaml"]).start()
    host.run(reserved_cpus="0", service="node", config_file="/opt/node.yaml")
    for path in gone:
        tree.path(path).unlink()
    with pytest.raises(Refusal):
        host.run(reserved_cpus="0-1")

    host.undo(recording=True)

    assert (host.machine.read("/opt/node.yaml"), len(host.starts)) == (None if "/opt/node.yaml" in gone else HEAD, 1)
    assert not tree.path(SAVED_PATHS).exists()
    assert SAVED_PATHS not in [entry.target for entry in record.load(host.machine).originals.values()]
    assert "it was not restarted" in host.session.warnings[-1]
