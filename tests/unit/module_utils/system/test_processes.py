import os
import shutil
import subprocess

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import Thread
from ansible_collections.coresplit.aio.plugins.module_utils._system.affinity import find_pids, set_masks
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.processes import read_processes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.children import child

cpus = CpuSet.parse
ONLINE = cpus("0-7")
one_tree = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def read(tree):
    return read_processes(tree.machine(), ONLINE)


def test_a_tree_without_proc_is_unknown(tree):
    assert read(tree) is None


def test_threads_are_grouped_by_online_mask_and_only_pinned_ones_are_named(tree):
    threads = [(11, "handler", "0-63"), (12, "pmd-c03", "3"), (13, "revalidator", "0-1")]
    (process,) = read(tree.process(10, "ovs-vswitchd", "0-7", "/system.slice/ovs.service", threads=threads))
    assert process.masks == {ONLINE: (10, 11), cpus("3"): (12,), cpus("0-1"): (13,)}
    assert process.pinned == (Thread(12, "pmd-c03", cpus("3")), Thread(13, "revalidator", cpus("0-1")))
    assert (process.parent, process.started, process.units) == (1, 1010, ["system.slice", "ovs.service"])


@pytest.mark.parametrize(
    ("text", "cgroup", "cpuset"),
    [
        ("0::/init.scope\n", "/init.scope", "/init.scope"),
        ("5:cpuset:/platform\n1:name=systemd:/a.service\n0::/b.service\n", "/a.service", "/platform"),
        ("3:cpu,cpuset:/docker/1\n", "/docker/1", "/docker/1"),
        ("0::/kubepods-pod1.slice:cri-containerd:2\n", *["/kubepods-pod1.slice:cri-containerd:2"] * 2),
        ("", "", ""),
    ],
)
def test_cgroups(tree, text, cgroup, cpuset):
    (process,) = read(tree.process(10, "a", "0-7").write("/proc/10/cgroup", text))
    assert (process.cgroup, process.cpuset) == (cgroup, cpuset)


def test_a_sosreport_has_no_task_folders(tree):
    shutil.rmtree(tree.process(10, "java", "2-3", threads=[(11, "gc", "2")]).path("/proc/10/task"))
    assert read(tree)[0].masks == {cpus("2-3"): (10,)}


def test_a_status_file_is_enough(tree):
    tree.write("/proc/9/status", "Name:\tksoftirqd/1\nPPid:\t2\nCpus_allowed:\t00000000,00000002\n")
    tree.write("/proc/10/task/10/status", "Name:\ttwo\\nlines\nCpus_allowed_list:\t0-1\n")
    tree.write("/proc/11/status", "Name:\tgone\nState:\tZ (zombie)\nCpus_allowed_list:\t0-1\n")
    softirq, daemon = read(tree)
    assert (softirq.is_kernel_thread, softirq.is_bound, softirq.cpus) == (True, True, cpus("1"))
    assert (daemon.name, daemon.is_kernel_thread, daemon.cpus) == ("two\nlines", False, cpus("0-1"))


def test_threads_that_outlive_the_main_one_are_kept(tree):
    tree.process(10, "a", "0-7", threads=[(11, "b", "0-7")])
    tree.write("/proc/10/stat", tree.read("/proc/10/stat").replace(") S", ") Z"))
    assert read(tree)[0].masks == {ONLINE: (11,)}


@one_tree
@given(st.text(st.sampled_from("a ()\n\r:\\é0"), max_size=15))
def test_any_name_survives(tree, name):
    (process,) = read(tree.process(10, name, "0-7", threads=[(11, name, "3")]))
    assert (process.name, process.pinned[0].name, process.started) == (name, name, 1010)


@one_tree
@given(st.sampled_from(["stat", "status", "cgroup", "comm", "task/10/status"]), st.binary(max_size=40), st.booleans())
def test_garbled_files_raise_nothing(tree, name, data, keyed):
    tree.process(10, "a", "0-7").write("/proc/10/stat")
    assert read(tree.write(f"/proc/10/{name}", b"Cpus_allowed_list:\t" * keyed + data)) is not None


def test_a_tree_never_reaches_the_live_machine(tree, monkeypatch):
    for call in ("sched_getaffinity", "sched_setaffinity"):
        monkeypatch.delattr(os, call)
    assert read(tree.process(10, "a", "5"))[0].cpus == cpus("5")
    assert set_masks(tree.machine(), [10], None) == {10: "not_permitted"}
    assert find_pids(tree.machine(), ["*"], []) == (set(), set())


def test_a_live_process_with_an_odd_name():
    with child(threads=3, name=b"a) (\n\xff") as pid:
        (process,) = read_processes(Machine(), ONLINE, only={pid})
    assert (process.name, process.parent) == ("a) (\n\udcff", os.getpid())
    assert {mask: len(tids) for mask, tids in process.masks.items()} == {CpuSet(os.sched_getaffinity(0)): 3}


def test_a_live_zombie_is_skipped():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert read_processes(Machine(), ONLINE, only={process.pid}) == ()
