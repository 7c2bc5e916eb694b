import gzip

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import CONSENTS
from ansible_collections.coresplit.aio.plugins.module_utils._engine import captured_reset, reset
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import capture
from support.kubelets import EXTRA, KubeletHost, kubeadm_files
from support.playbooks import CHECKOUT
from support.pods import PodTree


def planned_from_capture(tree, tmp_path_factory):
    path = tmp_path_factory.mktemp("captures") / "host.tar.gz"
    path.write_bytes(capture(tree.root))
    return captured_reset.run(str(path), {}), gzip.decompress(path.read_bytes())


def test_a_capture_gives_the_hosts_own_plan_and_none_of_its_original_files(tree, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.stability.HOLD_SECONDS", 0
    )
    host = KubeletHost(tree, {**kubeadm_files(), EXTRA: "KUBELET_EXTRA_ARGS=--reserved-cpus=0 --token=hunter2\n"})
    PodTree(tree)
    host.start()
    host.run(reserved_cpus="0-1", allow=list(CONSENTS))

    result, content = planned_from_capture(tree, tmp_path_factory)

    assert result["steps"] == reset.run(Session(tree.machine(), check_mode=True), {})["steps"]
    assert result["steps"][0]["needs"] == ["kubelet_restart"]
    assert "hunter2" in tree.read(record.PATH)
    assert b"hunter2" not in content


def test_a_corrupt_record_is_captured_and_refuses_only_the_reset(tree, tmp_path_factory):
    tree.cpus().memory().write(record.PATH, "{")

    with pytest.raises(Refusal, match="is corrupt"):
        planned_from_capture(tree, tmp_path_factory)


def test_a_host_that_was_never_changed_has_no_step():
    assert captured_reset.run(str(CHECKOUT / "tests/preview/controller-0.tar.gz"), {})["steps"] == []


def test_an_older_capture_says_what_it_cannot_tell():
    (step,) = captured_reset.run(str(CHECKOUT / "tests/released/1.1.0/capture.tar.gz"), {})["steps"]

    assert "Capture the host again" in step["warnings"][0]
