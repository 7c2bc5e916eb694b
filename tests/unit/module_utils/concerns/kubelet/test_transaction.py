import errno
import os
import signal
import time

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import stability
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.locate import JOURNAL
from ansible_collections.coresplit.aio.plugins.module_utils._system import files, lock, record
from support.kubelets import CHECKPOINT, CONFIG, EXTRA, KubeletHost, cpu_state, kubeadm_files

STATIC = {"reserved_cpus": "0-1", "cpu_manager_policy": "static"}


@pytest.fixture
def host(tree):
    return KubeletHost(tree, {**kubeadm_files(), "/etc/systemd/system/coresplit.service": ""}).start()


def when_static(trouble):
    return lambda settings: trouble() if settings.cpu_policy == "static" else None


def test_one_restart_with_the_checkpoint_cleared_while_it_is_down(host):
    host.tree.path(EXTRA).chmod(0o640)
    result = host.run(**STATIC)
    actions = [command.split()[1] for command in host.commands if "show" not in command]
    assert actions == ["stop", "reset-failed", "start", "restart"]
    assert host.commands[-1].endswith("coresplit.service")
    assert (result["restarted"], result["cleared_checkpoints"]) == (True, [CHECKPOINT])
    assert host.tree.path(EXTRA).stat().st_mode & 0o777 == 0o640
    assert not host.tree.path(JOURNAL).exists()


def test_check_mode_predicts_the_run(host):
    before = host.tree.snapshot()
    predicted, changes = host.run(check_mode=True, **STATIC), host.session.changes
    assert (host.tree.snapshot(), host.commands) == (before, [])
    assert (host.run(**STATIC), host.session.changes) == (predicted, changes)


def test_a_second_run_does_nothing(host):
    host.run(**STATIC)
    before = host.tree.snapshot(), host.commands
    host.run(**STATIC, allow=[])
    assert (host.tree.snapshot(), host.commands, host.session.changes) == (*before, [])


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("exits", "it exited as soon as it started"), ("hangs", "after 1 seconds, it had not written checkpoints")],
)
def test_an_unstable_kubelet_is_rolled_back(host, trouble, cause):
    host.run(reserved_cpus="0")
    before = host.files(), record.load(host.machine)
    host.on_start = when_static(lambda: trouble)
    with pytest.raises(Failure, match=f"(?s){cause}.*rolled back, and the kubelet is stable.*no such luck") as failure:
        host.run(**STATIC, timeout=1)
    assert (host.files(), record.load(host.machine)) == before
    assert (failure.value.details, host.session.changes) == ({"rolled_back": True, "restarted": True}, [])
    assert str(host.kubelet.running.reserved_cpus) == "0"


def test_a_crash_after_a_healthy_start_is_rolled_back_at_once(host, monkeypatch):
    def healthy_then_gone(machine, kubelet):
        if kubelet.settings.cpu_policy == "static":
            host.stop()
        return True

    monkeypatch.setattr(stability, "is_healthy", healthy_then_gone)
    with pytest.raises(Failure, match=r"exited soon after it started .* rolled back"):
        host.run(**STATIC)


def test_a_stale_memory_limit_is_not_success(host):
    host.tree.write("/sys/fs/cgroup/kubepods.slice/memory.max", 16 << 30)
    with pytest.raises(Failure, match="cgroup still left 0 of memory reserved"):
        host.run(reserved_memory="1Gi", timeout=1)


def test_a_failed_rollback_says_so(host):
    host.on_start = lambda settings: "exits"
    with pytest.raises(Failure, match="not stable on those either"):
        host.run(**STATIC)


@pytest.mark.parametrize("damage", ["", "{", '{"policyName": "none", "entries": 1}'])
def test_a_corrupt_checkpoint_is_cleared(host, damage):
    host.stop().tree.write(CHECKPOINT, damage)
    assert host.run()["cleared_checkpoints"] == [CHECKPOINT]
    assert host.kubelet.cpu_checkpoint.policy == "none"


def test_a_rollback_does_not_bring_a_corrupt_checkpoint_back(host):
    host.tree.write(CHECKPOINT, "{")
    host.on_start = when_static(lambda: "exits")
    with pytest.raises(Failure, match="stable on its old settings"):
        host.run(**STATIC)
    assert host.tree.read(CHECKPOINT) == cpu_state("none", "")


@pytest.mark.parametrize("full", [JOURNAL, record.PATH, EXTRA])
def test_a_full_disk_changes_nothing(host, monkeypatch, full):
    replace = files._replace

    def replace_unless_full(path, *arguments):
        if path.endswith(full):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(path, *arguments)

    monkeypatch.setattr(files, "_replace", replace_unless_full)
    before = host.files()
    with pytest.raises(Failure, match=f"{full} could not be written: No space"):
        host.run(**STATIC)
    assert (host.files(), host.starts, host.session.changes) == (before, [], [])
    assert record.load(host.machine) == record.Record()


def test_the_change_finishes_when_its_caller_is_killed(host):
    caller = os.fork()
    if caller == 0:
        try:
            myself = os.getpid()
            host.on_start = lambda settings: os.kill(myself, signal.SIGKILL)
            host.run(**STATIC)
        finally:
            os._exit(0)
    assert os.WIFSIGNALED(os.waitpid(caller, 0)[1])
    deadline = time.monotonic() + 30
    while host.tree.path(JOURNAL).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not host.plan(**STATIC).pending


@pytest.fixture
def interrupted(host):
    """The worker dies with the files written and the kubelet stopped."""
    host.before = host.files()
    host.on_start = lambda settings: os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(Failure, match="was killed"):
        host.run(**STATIC)
    host.on_start, host.state_when_down = lambda settings: None, "inactive"
    return host


@pytest.mark.parametrize(("args", "policy"), [(STATIC, "static"), ({}, "none")])
def test_the_next_run_recovers(interrupted, args, policy):
    assert interrupted.plan(**args).pending
    assert interrupted.run(**args)["restarted"]
    assert (interrupted.kubelet.running.cpu_policy, len(interrupted.starts)) == (policy, 2)
    interrupted.undo()
    assert interrupted.files() == interrupted.before


def test_an_undo_recovers(interrupted):
    interrupted.undo()
    assert (interrupted.files(), interrupted.kubelet.running.cpu_policy) == (interrupted.before, "none")


@pytest.mark.parametrize(("text", "words"), [("{", "is corrupt"), ('{"version": 9}', "from a newer release")])
def test_an_unreadable_journal_is_refused(host, text, words):
    host.tree.write(JOURNAL, text)
    with pytest.raises(Refusal, match=words):
        host.run(**STATIC)


def test_a_second_run_at_once_is_refused(host, monkeypatch):
    monkeypatch.setattr(lock, "_RUN_PATIENCE", 0)
    before, held = host.files(), lock.acquire(host.machine, None, "PID 5")
    with pytest.raises(Refusal, match="Another run"):
        host.run(**STATIC)
    os.close(held)
    assert host.files() == before


def edit(host, old, new):
    host.tree.write(EXTRA, host.tree.read(EXTRA).replace(old, new))


def test_undo_leaves_what_others_have_changed(host):
    host.run(**STATIC, reserved_memory="1Gi", cpu_cfs_quota=False)
    edit(host, "--reserved-cpus=0-1", "--v=4 --reserved-cpus=0-3")
    edit(host, "memory=1Gi", "memory=1024Mi,pid=9")
    host.undo()
    assert host.tree.read(EXTRA) == "# Ours.\nKUBELET_EXTRA_ARGS=--v=4 --reserved-cpus=0-3 --system-reserved=pid=9\n"
    assert [warning.split(" was")[0] for warning in host.session.warnings] == [f"reservedSystemCPUs in {EXTRA}"]


def test_undo_keeps_an_edit_made_between_two_runs(host):
    host.run(reserved_cpus="0")
    edit(host, "# Ours.", "HTTP_PROXY=proxy")
    host.run(reserved_cpus="0-1")
    host.undo()
    assert host.tree.read(EXTRA) == "HTTP_PROXY=proxy\nKUBELET_EXTRA_ARGS=\n"


def test_undo_needs_the_same_consents(host):
    host.run(**STATIC)
    host.tree.write(CHECKPOINT, cpu_state("static", "0-6", abc="7"))
    with pytest.raises(Refusal, match="pod_move"):
        host.undo(allow=["kubelet_restart"])


def test_undo_of_an_edit_that_no_longer_matters_restarts_nothing(host):
    host.run(reserved_cpus="0")
    host.tree.write(CONFIG, host.tree.read(CONFIG) + 'reservedSystemCPUs: "0"\n')
    host.undo(allow=[])
    assert (host.tree.read(EXTRA), len(host.starts)) == (kubeadm_files()[EXTRA], 1)
