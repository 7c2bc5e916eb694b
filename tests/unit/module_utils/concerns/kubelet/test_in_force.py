"""A file that is newer than the kubelet is never taken for what it runs with."""

import time

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import named
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import kubelet_start, locate
from support.kubelets import CONFIG, EXTRA, HEAD, KubeletHost, kubeadm_files
from support.trees import FakeMachine

AGE = 1000


@pytest.fixture
def written(monkeypatch):
    """Sets how many seconds ago the kubelet's --config was written. Its other files are older than it."""
    monkeypatch.setattr(locate, "age", lambda machine, pid: AGE)

    def set_age(seconds):
        ages = {CONFIG: seconds}
        monkeypatch.setattr(FakeMachine, "modified", lambda self, path: time.time() - ages.get(path, 2 * AGE))

    set_age(2 * AGE)
    return set_age


@pytest.fixture
def host(tree, written):
    return KubeletHost(tree, kubeadm_files('reservedSystemCPUs: "0-1"\ncpuCFSQuota: false\n')).start()


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ('reservedSystemCPUs: "2-3"\ncpuCFSQuota: false\n', {"reserved_cpus": "2-3"}),
        ('reservedSystemCPUs: "0-1"\n', {"cpu_cfs_quota": True}),
        ("topologyManagerPolicy: restricted\n", {"topology_manager_policy": "restricted"}),
    ],
)
@pytest.mark.parametrize("noted", [False, True])
def test_an_edit_with_no_visible_effect_takes_one_restart(host, written, text, asked, noted):
    if noted:
        named("kubelet").wait_at_boot(host.machine)
    host.tree.write(CONFIG, HEAD + text)
    written(10)
    assert host.kubelet.restart_pending

    assert host.run(**asked)["restarted"]

    assert host.kubelet.restart_pending == ()
    assert not host.plan(**asked).pending


def test_a_note_tells_a_touch_from_an_edit_whatever_the_clock_says(host, written):
    named("kubelet").wait_at_boot(host.machine)
    host.tree.write(CONFIG, host.tree.read(CONFIG) + "# Looked at.\n")
    written(10)
    assert host.kubelet.restart_pending == ()

    host.tree.write(CONFIG, host.tree.read(CONFIG).replace("0-1", "2-3"))
    written(2 * AGE)
    assert host.kubelet.restart_pending == (
        f'reservedSystemCPUs in {CONFIG} is "2-3", but the kubelet runs with "0-1"',
    )


def test_a_file_from_the_future_means_that_the_clock_is_not_set_yet(host, written):
    written(-86400)
    assert host.kubelet.restart_pending == ()


def test_what_flags_and_checkpoints_show_takes_no_restart(tree, written):
    host = KubeletHost(tree, kubeadm_files("", "--reserved-cpus=0-1 --system-reserved=memory=1Gi")).start()
    written(10)
    assert not host.plan(reserved_cpus="0-1", reserved_memory="1Gi", cpu_manager_policy="none").pending


@pytest.mark.parametrize("text", ["", "[]", '{"version": 9}', '{"version": 1, "process": [1, 1]}'])
def test_a_note_that_is_damaged_or_another_kubelets_is_passed_over(host, text):
    host.tree.write(kubelet_start.PATH, text)
    assert host.kubelet.restart_pending == ()


def test_a_pending_flag_does_not_hide_a_newer_file(host, written):
    host.tree.write(EXTRA, "KUBELET_EXTRA_ARGS=--healthz-port=10250\n")
    written(10)
    assert host.plan(reserved_cpus="0-1").restarts
