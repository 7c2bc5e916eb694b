"""After an undo no cgroup keeps a list that we gave it, however it got it."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpuset
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.kernels import Kernel

BOOT_ID = "/proc/sys/kernel/random/boot_id"
SSH = "/system.slice/ssh.service"
PODMAN = "/machine.slice/libpod-0f0f.scope"
BORN_LATER = [
    "/user.slice/user-1000.slice/user@1000.service",
    "/batch.slice/backup.service",
    "/system.slice/system-getty.slice/getty@tty2.service",
    "/machine.slice/libpod-ab12.scope",
]


@pytest.fixture
def kernel(tree):
    """With an exempt unit installed, so that a drop-in reaches every service."""
    tree.cpus().write(BOOT_ID, "first").write("/usr/lib/systemd/system/ovs-vswitchd.service")
    tree.cgroup("/init.scope").cgroup("/user.slice").cgroup(SSH)
    tree.process(1, "systemd", "0-7", "/init.scope").process(10, "sshd", "0-7", SSH)
    tree.cgroup(PODMAN).process(20, "nginx", "0-7", PODMAN)
    return Kernel(tree)


def confine(kernel, cpus, **entry):
    session = Session(kernel)
    try:
        cpuset.run(session, {"cgroups": [{"workload": "daemons", "cpus": cpus, **entry}]})
    finally:
        session.unlock()


def lists_after_undo(kernel):
    session = Session(kernel)
    session.recording = False
    cpuset.undo(session, observe(kernel), record.load(kernel))
    return {path: str(each.configured) for path, each in observe(kernel).cgroups.cpusets.items() if each.configured}


@pytest.mark.parametrize("then", [[], [("0-3", {})], [("0-3", {}), ("0-5", {})], [("0-1", {"exempt_units": []})]])
def test_units_that_started_under_a_drop_in(tree, kernel, then):
    confine(kernel, "0-1")
    for path in BORN_LATER:
        tree.cgroup(path, {"cpuset.cpus": "0-1"})
    for cpus, entry in then:
        confine(kernel, cpus, **entry)
    lists = lists_after_undo(kernel)
    assert set(lists.values()) == {"0-7"}
    assert set(BORN_LATER) <= set(lists)


def test_a_slice_that_got_our_list_at_boot(tree, kernel):
    confine(kernel, "0-1")
    tree.write(BOOT_ID, "second")
    confine(kernel, "0-3")
    assert set(lists_after_undo(kernel).values()) == {"0-7"}


def test_our_own_list_that_release_1_0_0_took_for_an_original(tree, kernel):
    tree.cgroup("/user.slice", {"cpuset.cpus": "0-3"})
    previous = {"options": {}, "layout": {"platform": "0-1"}, "online": "0-7"}
    entry = {"kind": "cpuset", "target": "/user.slice", "original": "0-1", "ours": "0-3", "boot": "first"}
    tree.write(record.PATH, json.dumps({"version": 1, "applied": None, "previous": previous, "originals": [entry]}))
    assert lists_after_undo(kernel) == {"/user.slice": "0-7"}


def test_a_units_own_list_comes_back_even_where_it_equals_ours(tree, kernel):
    confine(kernel, "0-1")
    for unit, cpus in (("same.service", "0 1"), ("other.service", "4-5")):
        tree.write(f"/etc/systemd/system/{unit}", f"[Service]\nAllowedCPUs={cpus}\n")
        tree.cgroup(f"/system.slice/{unit}", {"cpuset.cpus": "0-1"})
    tree.cgroup("/batch/by-hand", {"cpuset.cpus": "0-1"})
    lists = lists_after_undo(kernel)
    assert (lists["/system.slice/same.service"], lists["/system.slice/other.service"]) == ("0-1", "4-5")
    assert lists["/batch/by-hand"] == "0-1"


def test_a_stopped_service_does_not_get_our_list_at_its_next_start(tree, kernel):
    confine(kernel, "0-1")
    written = "/run/systemd/system.control/ssh.service.d/50-AllowedCPUs.conf"
    tree.write(written, "[Service]\nAllowedCPUs=0-1\n")
    tree.path(f"/sys/fs/cgroup{SSH}").rename(tree.path("/gone"))
    lists_after_undo(kernel)
    assert not kernel.exists(written)


@pytest.mark.parametrize("offline_since", ["converge", "reset"])
def test_offline_and_unplugged_cpus_are_given_too(tree, kernel, offline_since):
    tree.write("/sys/devices/system/cpu/possible", "0-11\n").cgroup("/user.slice", {"cpuset.cpus": "2-5"})
    tree.write("/sys/devices/system/cpu/online", "0-5\n" if offline_since == "converge" else "0-7\n")
    confine(kernel, "0-1")
    tree.write("/sys/devices/system/cpu/online", "0-5\n")
    assert lists_after_undo(kernel) == {"/init.scope": "0-11", SSH: "0-11", PODMAN: "0-11", "/user.slice": "2-5"}


def test_a_v1_container_that_copied_its_parents_list(tree):
    tree.cpus().process(1, "systemd", "0-7", "/init.scope", cpuset="/").write("/lib/systemd/system/docker.service")
    for path in ("/", "/docker"):
        tree.cgroup(path, {"cpuset.cpus": "0-7", "cpuset.mems": "0"}, "cpuset")
    kernel = Kernel(tree)
    confine(kernel, "0-1")
    tree.cgroup("/docker/later", {"cpuset.cpus": "0-1"}, "cpuset")
    confine(kernel, "0-3")
    assert set(lists_after_undo(kernel).values()) == {"0-7"}


def test_pods_that_were_just_given_the_online_cpus_get_the_others_too(tree, kernel):
    confine(kernel, "0-1")
    pod = "/kubepods.slice/kubepods-pod11111111_1111.slice"
    tree.write("/sys/devices/system/cpu/online", "0-5\n").write("/sys/devices/system/cpu/possible", "0-7\n")
    for path in ("/kubepods.slice", pod):
        tree.cgroup(path, {"cpuset.cpus": "0-5"})
    lists = lists_after_undo(kernel)
    assert (lists["/kubepods.slice"], lists[pod]) == ("0-7", "0-7")


def test_a_list_that_only_happens_to_equal_ours_comes_back(tree, kernel):
    tree.cgroup("/batch", {"cpuset.cpus": "0-1"})
    confine(kernel, "0-1")
    session = Session(kernel)
    cpuset.run(session, {"cgroups": [{"path": "/batch", "cpus": "4"}]})
    session.unlock()
    assert lists_after_undo(kernel)["/batch"] == "0-1"
