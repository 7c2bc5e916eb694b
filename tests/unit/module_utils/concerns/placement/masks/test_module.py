import errno
import itertools
import os
import shutil
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.masks import module as affinity
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import PF_KTHREAD, PF_NO_SETAFFINITY
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._system import affinity as calls
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.cgroups import read_cgroups
from ansible_collections.coresplit.aio.plugins.module_utils._system.lock import Run
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.processes import read_processes
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from support.children import child, masks_of
from support.scheduler import Scheduler

WEB, RUNTIME = "/system.slice/web.service", "/system.slice/containerd.service"
BOOT_ID = "/proc/sys/kernel/random/boot_id"
KERNEL_THREADS = {"kernel_threads": True, "cpus": "0-1"}
FREE = {"state": "floating", "inherited": True}
ALLOWED = tuple(sorted(os.sched_getaffinity(0)))
two_cpus = pytest.mark.skipif(len(ALLOWED) < 2, reason="needs two CPUs")


@pytest.fixture
def kernel(tree, monkeypatch):
    tree.cpus().write(BOOT_ID, "first").cgroup("/init.scope").cgroup(WEB).cgroup(RUNTIME)
    tree.process(1, "systemd", "0-7", "/init.scope", parent=0)
    tree.process(100, "web", "0-7", WEB, threads=[(101, "worker", "0-7"), (102, "logger", "5")])
    scheduler = Scheduler(tree)
    monkeypatch.setattr(calls, "set_masks", scheduler.set_masks)
    return scheduler


def observed(tree):
    machine = tree.machine()
    topology = read_topology(machine)
    cgroups, processes = read_cgroups(machine, topology.online), read_processes(machine, topology.online)
    return Host("", topology, cgroups=cgroups, processes=processes)


def run(machine, params, **options):
    session = Session(machine, **options)
    try:
        return session, affinity.run(session, params)
    finally:
        session.unlock()


def converge(machine, params, **options):
    """Check, apply, check, apply: check mode predicts the run, and the second run has nothing to do."""
    (check, predicted), (session, result) = (run(machine, params, check_mode=mode, **options) for mode in (True, False))
    assert (check.changes, predicted) == (session.changes, result)
    assert not any(run(machine, params, check_mode=mode, **options)[0].changes for mode in (True, False))
    return session, result


def in_a_role(tree, params):
    return converge(tree.machine(), params, run=Run("run", ""))


def undo(tree):
    session = Session(tree.machine())
    session.recording = False
    affinity.undo(session, observed(tree), record.load(session.machine))
    return session


def kernel_thread(tree, pid, name, cpus, flags=0):
    tree.process(pid, name, cpus, parent=2, flags=PF_KTHREAD | flags)


@pytest.mark.parametrize("selector", [{"pids": "100"}, {"units": "web"}, {"cgroups": ["system.slice/"]}])
def test_every_thread_moves_with_one_change_for_each_mask(tree, kernel, selector):
    args = {**selector, "cpus": [0, 1]}
    planned = affinity.plan(tree.machine(), observed(tree), args)
    session, result = converge(tree.machine(), args)
    web = {"pid": 100, "name": "web", "threads": 3, "before": "0-7", "after": "0-1"}
    assert result == {"processes": 1, "moved": 3, "moved_processes": [web], "unmovable": {}}
    assert [(change.before, change.after) for change in session.changes] == [("0-7", "0-1"), ("5", "0-1")]
    assert planned == session.changes
    assert kernel.masks(1, 100, 101, 102) == ["0-7", "0-1", "0-1", "0-1"]
    assert not tree.path("/var").exists()
    assert not tree.path("/run").exists()


def test_units_follow_systemd_s_hierarchy_on_v1(tree, kernel):
    tree.process(200, "cron", "0-7", "/system.slice/cron.service", cpuset="/")
    assert converge(tree.machine(), {"units": ["cron.service"], "cpus": 3})[1]["moved"] == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"cpus": "0"}, "No selector was given"),
        ({"cpus": "0", "pids": [], "names": [""], "units": "", "cgroups": [" "], "exclude": ["a"]}, "No selector"),
        ({"pids": 100}, "pinned needs cpus"),
        ({"pids": 100, "cpus": ""}, "is empty"),
        ({"pids": 100, "cpus": "7-9"}, 'CPU 8-9, which is offline or absent. Choose from "0-7"'),
        ({"pids": 100, "cpus": 0, "state": "floating"}, "contradicts"),
        ({"pids": "-1", "cpus": "0"}, 'pids "-1"'),
        ({"inherited": True, "cpus": "0"}, "Set state: floating"),
        ({"pids": 100, "state": "floating", "trapped_on": "0-1"}, "Set inherited: true"),
        ({**FREE, "trapped_on": "platform"}, 'trapped_on "platform"'),
        ({"pids": [1, 100], "cpus": "0"}, '"systemd".*cgroup_cpuset'),
        ({"units": "system.slice", "cpus": "0"}, '"containerd".*exclude'),
    ],
)
def test_refusals_write_nothing(tree, kernel, params, message):
    tree.process(10, "containerd", "0-7", RUNTIME)
    with pytest.raises(Refusal, match=message):
        run(tree.machine(), params)
    assert not kernel.requests


@pytest.mark.parametrize("pattern", ["10", "containerd.service", "containerd-shim-runc-v2", "contain*"])
def test_exclude(tree, kernel, pattern):
    tree.process(10, "containerd-shim", "0-7", RUNTIME)
    run(tree.machine(), {"units": "system.slice", "exclude": [pattern], "cpus": "0"})
    assert set(kernel.requests) == {100, 101, 102}


def test_a_request_is_cut_down_to_the_cpuset(tree, kernel):
    tree.cgroup(WEB, {"cpuset.cpus": "4-7"}).process(100, "web", "4-7", WEB)
    assert converge(tree.machine(), {"pids": 100, "cpus": "0-5"})[0].changes[0].after == "4-5"
    session, result = converge(tree.machine(), {"pids": 100, "cpus": "0-1"})
    assert (session.changes, result["unmovable"]) == ([], {"outside_cpuset": 1})


def test_broad_selectors_spare_poll_threads_and_vms(tree, kernel):
    tree.process(200, "ovs-vswitchd", "0-7", WEB, threads=[(201, "pmd-c03/id:8", "3")])
    tree.cgroup("/machine.slice").process(300, "qemu", "0-7", "/machine.slice", threads=[(301, "CPU 0/KVM", "6")])
    result = converge(tree.machine(), {"cgroups": ["/"], "exclude": [1], "cpus": "0-1"})[1]
    assert result["unmovable"] == {"poll_thread": 1, "vm": 2}
    assert kernel.masks(200, 201, 300, 301) == ["0-1", "3", "0-7", "6"]


def test_kernel_threads(tree, kernel):
    for pid, name, cpus in [(2, "kthreadd", "0-7"), (3, "kswapd1", "4-7"), (4, "kcompactd1", "4-7"), (5, "irq/9", "6")]:
        kernel_thread(tree, pid, name, cpus)
    kernel_thread(tree, 6, "ksoftirqd/5", "5", PF_NO_SETAFFINITY)
    kernel_thread(tree, 7, "sugov:0", "0-7")
    fields = tree.read("/proc/7/stat").split()
    tree.write("/proc/7/stat", " ".join([*fields[:40], "6", *fields[41:]]))
    kernel_thread(tree, 8, "khugepaged", "0-7")
    result = converge(tree.machine(), KERNEL_THREADS)[1]
    assert result["unmovable"] == {"bound": 1, "deadline": 1, "irq_thread": 1, "node_bound": 2}
    assert kernel.requests == {2: "0-1", 8: "0-1"}
    assert affinity.plan(tree.machine(), observed(tree), KERNEL_THREADS) == []


def test_a_thread_that_refuses_or_reverts_is_no_change_and_is_not_recorded(tree, kernel):
    kernel.refusals, kernel.ignored = {100: "not_permitted", 101: "deadline"}, {102}
    session, result = run(tree.machine(), {"pids": 100, "cpus": "0"}, run=Run("run", ""))
    assert result == {
        "processes": 1,
        "moved": 0,
        "moved_processes": [],
        "unmovable": {"deadline": 1, "not_kept": 1, "not_permitted": 1},
    }
    assert (session.changes, record.load(session.machine).originals) == ([], {})


@pytest.mark.parametrize(
    ("selector", "moved", "labels"),
    [({"units": "web"}, 4, ["web (PID 100)", "cgi (PID 200)"]), ({"pids": 100}, 3, ["web (PID 100)"])],
)
def test_tasks_that_end_and_start_during_the_sweep(tree, kernel, selector, moved, labels):
    def churn():
        kernel.after_call = lambda: None
        shutil.rmtree(tree.path("/proc/100/task/102"))
        tree.write("/proc/100/task/103/status", "Cpus_allowed_list:\t0-7\n").process(200, "cgi", "0-7", WEB)

    kernel.after_call = churn
    session, result = run(tree.machine(), {**selector, "cpus": "0-1"})
    assert sum(each["threads"] for each in result.pop("moved_processes")) == moved
    assert result == {"processes": len(labels), "moved": moved, "unmovable": {"exited": 1}}
    assert [change.label for change in session.changes] == labels
    assert kernel.masks(100, 101, 103) == ["0-1"] * 3


def test_a_sweep_by_pid_is_cut_down_by_a_cpuset_further_up(tree, kernel):
    tree.cgroup("/system.slice", {"cpuset.cpus": "4-7"}).process(100, "web", "4-7", WEB)
    assert converge(tree.machine(), {"pids": 100, "cpus": "0-5"})[0].changes[0].after == "4-5"


def test_a_sweep_that_never_catches_up_ends_with_a_warning(tree, kernel):
    pids = itertools.count(200)
    kernel.after_call = lambda: tree.process(next(pids), "cgi", "0-7", WEB)
    assert "still appearing" in run(tree.machine(), {"units": "web", "cpus": "0-1"})[0].warnings[0]


@pytest.mark.parametrize(("selector", "warning"), [({"pids": [100, 101]}, "PID 101."), ({"units": "x"}, "match no")])
def test_a_selector_that_finds_nothing_warns(tree, kernel, selector, warning):
    assert warning in run(tree.machine(), {**selector, "cpus": "0"})[0].warnings[0]


def test_inherited_frees_pods_and_pins_that_hide_inside_a_cpuset(tree, kernel):
    pod = "/kubepods/besteffort/pod" + "a" * 32
    pause, app = f"{pod}/{'1' * 64}", f"{pod}/{'2' * 64}"
    tree.cgroup(RUNTIME, {"cpuset.cpus": "0-1"}).process(10, "containerd", "0-1", RUNTIME)
    tree.write(f"/var/log/containers/web_default_app-{'2' * 64}.log")
    tree.cgroup(pause).process(40, "pause", "0-1", pause)
    tree.cgroup(app).process(50, "nginx", "0-1", app, threads=[(51, "own pin", "4")])

    def fork():
        kernel.after_call = lambda: None
        tree.process(60, "late", "0-1", app)

    kernel.after_call = fork
    session, _ = run(tree.machine(), FREE)
    assert [change.label for change in session.changes] == ["pause (PID 40)", "nginx (PID 50)", "late (PID 60)"]
    assert kernel.requests == dict.fromkeys([1, 10, 40, 50, 60])
    assert kernel.masks(10, 50, 51, 60) == ["0-1", "0-7", "4", "0-7"]
    assert not run(tree.machine(), FREE)[0].changes


def test_undo_gives_each_thread_its_first_mask(tree, kernel):
    in_a_role(tree, {"pids": 100, "cpus": "0-1"})
    in_a_role(tree, {"pids": 100, "cpus": "2-3"})
    assert not undo(tree).warnings
    assert kernel.requests == {100: None, 101: None, 102: "5"}
    assert not undo(tree).changes


def test_undo_pins_a_freed_runtime_again(tree, kernel):
    tree.process(10, "containerd", "0-1", RUNTIME)
    in_a_role(tree, FREE)
    assert kernel.masks(10) == ["0-7"]
    undo(tree)
    assert kernel.masks(1, 10) == ["0-7", "0-1"]


def test_undo_leaves_a_later_pin_and_says_so(tree, kernel):
    in_a_role(tree, {"pids": 100, "cpus": "0-1"})
    kernel.pin(101, "6")
    assert "web (PID 100)" in undo(tree).warnings[0]
    assert kernel.masks(100, 101, 102) == ["0-7", "6", "5"]


@pytest.mark.parametrize(("path", "old", "new"), [(BOOT_ID, "first", "second"), ("/proc/100/stat", "1100", "9999")])
def test_undo_leaves_another_process_with_the_same_pid(tree, kernel, path, old, new):
    in_a_role(tree, {"pids": 100, "cpus": "0-1"})
    assert not undo(tree.write(path, tree.read(path).replace(old, new))).changes


def test_undo_floats_kernel_threads_born_under_a_pinned_kthreadd(tree, kernel):
    for pid, name, cpus in [(2, "kthreadd", "0-7"), (3, "khugepaged", "0-7"), (4, "napi/eth0", "6")]:
        kernel_thread(tree, pid, name, cpus)
    in_a_role(tree, KERNEL_THREADS)
    kernel_thread(tree, 5, "jbd2/vda", "0-1")
    in_a_role(tree, {**KERNEL_THREADS, "cpus": "0-3"})
    kernel_thread(tree, 6, "jbd2/vdb", "0-3")
    kernel_thread(tree, 7, "kswapd0", "0-3")
    undo(tree)
    assert kernel.requests == {2: None, 3: None, 4: "6", 5: None, 6: None}


@two_cpus
def test_a_live_child_is_pinned_by_name_and_floated():
    name = f"pin me {os.urandom(4).hex()}"
    with child(threads=5, name=name.encode()) as pid, child() as bystander:
        assert converge(Machine(), {"names": [name], "cpus": ALLOWED[-1]})[1]["moved"] == 5
        assert (masks_of(pid), masks_of(bystander)) == ({ALLOWED[-1:]}, {ALLOWED})
        converge(Machine(), {"pids": pid, "state": "floating"})
        assert all(set(mask) >= set(ALLOWED) for mask in masks_of(pid))


@two_cpus
def test_a_live_child_that_keeps_starting_threads():
    with child(threads=5, churn=True) as pid:
        run(Machine(), {"pids": pid, "cpus": ALLOWED[0]})
        assert masks_of(pid) == {ALLOWED[:1]}


@two_cpus
def test_another_user_s_process_is_no_change_in_either_mode(monkeypatch):
    class Unprivileged(Machine):
        def read(self, path):
            return "CapEff:\t0000000000000000\n" if path == "/proc/self/status" else super().read(path)

    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    with child(threads=2) as pid:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        monkeypatch.setattr(os, "sched_setaffinity", refuse)
        session, result = converge(Unprivileged(), {"pids": pid, "cpus": ALLOWED[0]})
    assert (session.changes, result["unmovable"]) == ([], {"not_permitted": 2})


def test_users_are_found_by_name_or_id_and_an_unknown_one_is_refused(monkeypatch):
    class Listed:
        def __init__(self, pid):
            self.real = {10: 0, 20: 1000, 30: 1001}[pid]

        def uids(self):
            return self

    monkeypatch.setattr("psutil.pids", lambda: [10, 20, 30])
    monkeypatch.setattr("psutil.Process", Listed)
    assert calls.find_pids(Machine(), [], ["root", "1000"]) == (set(), {10, 20})
    with pytest.raises(Refusal, match='"no such user", which is no user'):
        calls.find_pids(Machine(), [], ["no such user"])


def test_a_missing_psutil_is_named_with_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    with pytest.raises(Refusal, match="Install python3-psutil"):
        calls.find_pids(Machine(), ["nothing"], [])


def test_the_list_of_moved_processes_is_bounded_and_has_no_command_line(tree, kernel):
    for pid in range(1000, 1101):
        tree.process(pid, "job", "0-7", "/batch.slice").write(f"/proc/{pid}/cmdline", "job\0--token=secret\0")
    result = run(tree.machine(), {"units": ["batch.slice"], "cpus": 0}, check_mode=True)[1]
    assert (result["moved"], [each["pid"] for each in result["moved_processes"]]) == (101, list(range(1000, 1100)))
    assert "secret" not in str(result)
