"""The step that runs before the kubelet at boot, on copies of a host that lost power at each point of a change."""

import json
import os
import shutil
import signal

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent import main
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import recovery_unit
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._engine import boot_service, reset
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.locate import JOURNAL
from ansible_collections.coresplit.aio.plugins.module_utils._system import files, program, record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.kubelets import CHECKPOINT, CONFIG, EXTRA, HEAD, UNIT, KubeletHost, cpu_state, kubeadm_files
from support.playbooks import CHECKOUT
from support.pods import PodTree
from support.trees import Tree

STATIC = {"reserved_cpus": "0-1", "cpu_manager_policy": "static", "allow": ["kubelet_restart", "pod_disruption"]}
RELEASE = CHECKOUT / "tests/released/1.0.0"
MEMORY_CHECKPOINT = "/var/lib/kubelet/memory_manager_state"
OUR_UNIT = f"/etc/systemd/system/{recovery_unit.NAME}"
# In each, a change takes two files.
LAYOUTS = {
    "kubeadm": kubeadm_files("cpuManagerPolicyOptions: {}\n"),
    "unit": {
        UNIT: f"[Service]\nExecStart=/usr/bin/kubelet --config={CONFIG}.own --cpu-manager-policy=none\n",
        f"{CONFIG}.own": HEAD + 'reservedSystemCPUs: "0"\n',
    },
}


def started(tree, layout="kubeadm"):
    tree.cgroup("/").path("/run/systemd/system").mkdir(parents=True)
    return KubeletHost(tree, LAYOUTS[layout]).start()


def power_off(tree):
    for path in (*tree.path("/proc").glob("[0-9]*"), tree.path("/run/coresplit")):
        shutil.rmtree(path, ignore_errors=True)
    return KubeletHost(tree, {})


def boot(host):
    return main.run(host.machine, ["recover"])


def settings_and_record(host):
    kept = {path: text for path, text in host.files().items() if path not in (CHECKPOINT, OUR_UNIT, program.PATH)}
    return kept, record.load(host.machine)


@pytest.fixture
def cuts(tmp_path, monkeypatch):
    """Gives the copies of a tree that were taken in the middle of each write, and after each, during a call."""

    def during(tree, call):
        folder = tmp_path / f"cuts-{len(list(tmp_path.glob('cuts-*')))}"
        folder.mkdir()

        def copy():
            shutil.copytree(tree.root, folder / f"{len(os.listdir(folder)):03}" / "root", symlinks=True)

        def put(*arguments, put=files.put, **options):
            put(*arguments, **options)
            copy()

        def replace(*arguments, replace=os.replace, **options):
            copy()
            replace(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(files, "put", put)
            patch.setattr(os, "replace", replace)
            call()
        return [power_off(Tree(each / "root")) for each in sorted(folder.iterdir())]

    return during


def outcome(host, **states):
    """Boot, see that the kubelet takes its checkpoint, and name the state that the host is wholly in."""
    if host.tree.path(JOURNAL).exists():
        assert host.tree.path(OUR_UNIT).exists()
        assert host.tree.path(program.PATH).exists()
    elif not host.tree.path(OUR_UNIT).exists():  # Cut while it was being installed, so it does not run.
        for draft in host.tree.root.rglob(".*.coresplit-new"):
            assert draft.name[1:].startswith(("coresplit-", "boot.pyz"))
            draft.unlink()
    if host.tree.path(OUR_UNIT).exists():
        assert boot(host) == 0
    seen = settings_and_record(host)
    policy = host.start().kubelet.running.cpu_policy
    assert json.loads(host.tree.read(CHECKPOINT))["policyName"] == policy
    assert seen in states.values()
    return next(name for name, state in states.items() if state == seen)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("undoing", [False, True], ids=["change", "reset"])
def test_a_cut_at_any_write_ends_wholly_old_or_wholly_new(tree, cuts, layout, undoing):
    host = started(tree, layout)
    if undoing:
        host.run(**STATIC)
    old = settings_and_record(host)

    def undo():
        host.undo(recording=True)

    copies = cuts(tree, undo if undoing else lambda: host.run(**STATIC))

    new = settings_and_record(host)
    assert old != new
    assert len(copies) >= 8
    assert [outcome(copy, old=old, new=new) for copy in copies] == ["old"] * (len(copies) - 1) + ["new"]


def test_a_cut_at_any_write_of_a_rollback_ends_wholly_old(tree, cuts):
    host = started(tree, "unit")
    host.run(reserved_cpus="1")
    old = settings_and_record(host)
    host.on_start = lambda settings: (
        tree.write(CHECKPOINT, cpu_state()) and "exits" if settings.cpu_policy == "static" else None
    )

    def fail():
        with pytest.raises(Failure, match="stable on its old settings"):
            host.run(**STATIC)

    assert {outcome(copy, old=old) for copy in cuts(tree, fail)} == {"old"}


def interrupt(host):
    host.on_start = lambda settings: os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(Failure, match="was killed"):
        host.run(**STATIC)
    host.on_start, host.state_when_down = lambda settings: None, "failed"


def test_a_cut_at_any_write_of_the_boot_step_ends_wholly_old(tree, cuts):
    host = started(tree, "unit")
    old = settings_and_record(host)
    interrupt(host)
    assert {outcome(copy, old=old) for copy in cuts(tree, lambda: boot(power_off(tree)))} == {"old"}


def test_a_cut_at_any_write_of_a_run_that_takes_up_another_ends_wholly_old_or_new(tree, cuts):
    host = started(tree, "unit")
    old = settings_and_record(host)
    interrupt(host)
    copies = cuts(tree, lambda: host.run(**{**STATIC, "reserved_cpus": "0-3"}))
    assert {outcome(copy, old=old, new=settings_and_record(host)) for copy in copies} == {"old", "new"}


@pytest.mark.parametrize(("layout", "commands"), [("unit", ["systemctl daemon-reload"]), ("kubeadm", [])])
def test_systemd_reloads_only_for_a_unit_that_was_put_back(tree, layout, commands):
    interrupt(started(tree, layout))
    host = power_off(tree)
    boot(host)
    assert host.commands == commands


def test_a_journal_of_version_1_is_undone(tree, capsys):
    host = power_off(started(tree).tree)
    text = (RELEASE / "kubelet-journal.json").read_text()
    written = json.loads(text)
    tree.write(JOURNAL, text).write(EXTRA, written["after"][EXTRA]).write(CHECKPOINT, cpu_state())
    tree.write(record.PATH, (RELEASE / "state-beside-journal.json").read_text())

    assert boot(host) == 0

    assert (tree.read(EXTRA), tree.read(CHECKPOINT)) == (written["before"][EXTRA], written["checkpoints"][CHECKPOINT])
    assert host.machine.entries(record.FOLDER) == []
    assert f"Undid a kubelet change that was interrupted. Put back: {EXTRA}." in capsys.readouterr().out


def memory_state(total):
    table = {"memory": {"total": total, "systemReserved": 100 << 20}}
    return json.dumps({"policyName": "Static", "machineState": {"0": {"memoryMap": table}}})


@pytest.fixture
def booting(tree):
    """Under both static policies, with checkpoints that fit."""
    settings = (
        'cpuManagerPolicy: static\nreservedSystemCPUs: "0"\nmemoryManagerPolicy: Static\n'
        "reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]\n"
    )
    host = KubeletHost(tree.cgroup("/"), kubeadm_files(settings))
    shutil.rmtree(tree.path("/sys/devices/system/node/node1"))
    tree.cpus(nodes=1).write("/sys/devices/system/node/node0/meminfo", "Node 0 MemTotal: 16777216 kB\n")
    tree.write(CHECKPOINT, cpu_state("static", "0-6", abc="7")).write(MEMORY_CHECKPOINT, memory_state(16 << 30))
    return host


def test_checkpoints_that_fit_are_left(booting, capsys):
    before = booting.files()
    assert (boot(booting), booting.files(), capsys.readouterr().out) == (0, before, "")


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (MEMORY_CHECKPOINT, memory_state((16 << 30) - 4096), "memory has changed"),
        (MEMORY_CHECKPOINT, "", "it is corrupt"),
        (CHECKPOINT, cpu_state("static", "0-15"), "it covers CPUs 0-15"),
        (CHECKPOINT, cpu_state("none", ""), "it is for policy"),
    ],
)
def test_a_checkpoint_that_would_be_rejected_is_cleared_and_logged(booting, capsys, path, text, reason):
    others = {name: data for name, data in booting.files().items() if name != path}
    booting.tree.write(path, text)
    assert (boot(booting), booting.files()) == (0, others)
    (line,) = capsys.readouterr().out.splitlines()
    assert all(words in line for words in (path, reason, "It was cleared"))


def test_no_checkpoint_is_cleared_under_a_container(booting, capsys):
    PodTree(booting.tree.write(CHECKPOINT, "{")).add("web")
    assert (boot(booting), booting.tree.read(CHECKPOINT)) == (1, "{")
    assert "containers may be running" in capsys.readouterr().out


def test_nothing_is_touched_under_a_running_kubelet(tree):
    host = started(tree)
    interrupt(host)
    before = host.start().files()
    assert (boot(host), host.files()) == (0, before)


def test_a_corrupt_journal_does_not_keep_a_checkpoint_from_being_cleared(booting, capsys):
    booting.tree.write(JOURNAL, "{").write(CHECKPOINT, "{")
    assert (boot(booting), booting.tree.path(CHECKPOINT).exists()) == (1, False)
    assert f"{JOURNAL} is corrupt" in capsys.readouterr().out


def test_the_unit_waits_for_what_the_kubelet_waits_for(tree):
    waits = "After=containerd.service pages.service\nRequiresMountsFor=/data\n"
    tree.write("/etc/systemd/system/node.service", f"[Unit]\n{waits}After=disk@%i.service\nRequires=a.service\n")
    assert f"\n{waits}Before=node.service\n" in recovery_unit.unit(tree.machine(), "node.service").text


def test_the_module_alone_installs_it_as_check_mode_predicts_and_reset_removes_it(tree):
    host = started(tree)
    before = host.files()
    host.run(check_mode=True, **STATIC)
    predicted = host.session.changes

    host.run(**STATIC)

    assert host.session.changes == predicted
    assert {OUR_UNIT, program.PATH} <= {change.target for change in predicted} & host.files().keys()
    assert host.commands[0] == f"systemctl reenable {recovery_unit.NAME}"
    reset.run(Session(host.machine), {})
    assert host.files() == before


def test_a_converge_of_other_areas_leaves_it(tree):
    host = started(tree)
    host.run(**STATIC)
    machine = host.machine
    machine.live, machine.locate = True, host.machine.locate
    assert boot_service.pending_changes(machine, []) == []


def test_a_first_change_that_is_rolled_back_leaves_nothing_installed(tree):
    host = started(tree)
    before = host.files()
    host.on_start = lambda settings: "exits" if settings.cpu_policy == "static" else None
    with pytest.raises(Failure, match="rolled back"):
        host.run(**STATIC)
    assert (host.files(), host.session.changes) == (before, [])
