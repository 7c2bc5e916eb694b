from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.masks.moves import decide, read_request
from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import Cgroups, Cpuset
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.masks import inherited_masks
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Container, Pod
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import Process, Thread
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Topology
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host

cpus = CpuSet.parse
ONLINE = cpus("0-7")
SYSTEM, PAUSE, APP = "/system.slice", "/kubepods/pod1/pause", "/kubepods/pod1/app"


def process(pid, name, cgroup, *masks, pinned=()):
    """Its threads' ids count up from its own."""
    groups = {cpus(mask): (pid + index,) for index, mask in enumerate(masks)}
    return Process(pid, name, cgroup, cgroup, groups, pinned)


def host(*processes, system="0-7", app="0-7", exclusive="", isolated=""):
    cpusets = {SYSTEM: system, PAUSE: "0-7", APP: app, f"{APP}/container": app}
    cgroups = Cgroups("v2", None, ("/kubepods",), {path: Cpuset(NO_CPUS, cpus(each)) for path, each in cpusets.items()})
    containers = (
        Container("1", "", PAUSE, ONLINE, sandbox=True),
        Container("2", "app", APP, cpus(app), exclusive=cpus(exclusive)),
    )
    pod = Pod("1", "default", "web", "Guaranteed", "/kubepods/pod1", ONLINE, containers=containers)
    return Host("", Topology(ONLINE, ONLINE, (), {}, cpus(isolated)), cgroups=cgroups, processes=processes, pods=(pod,))


def inherited(seen):
    found = inherited_masks(seen.processes, seen.pods, seen.cgroups, seen.topology.boot_isolated)
    return {tid: each.pod and each.pod.name for each in found for tid in each.tids}


def test_a_pinned_runtime_and_all_that_it_started():
    seen = host(
        process(1, "systemd", SYSTEM, "0-7"),
        process(10, "containerd", SYSTEM, "0-1"),
        process(20, "containerd-shim", SYSTEM, "0-1"),
        process(30, "sshd", SYSTEM, "0-1"),
        process(40, "pause", PAUSE, "0-1"),
        process(50, "nginx", f"{APP}/container", "0-1", "4-5"),
    )
    assert inherited(seen) == {10: None, 20: None, 40: "web", 50: "web"}


def test_a_pod_that_pins_itself_where_the_runtime_is_confined_keeps_its_pin():
    runtime, app = process(10, "containerd", SYSTEM, "0-1"), process(50, "nginx", APP, "0-1")
    assert inherited(host(runtime, process(40, "pause", PAUSE, "0-7"), app, system="0-1")) == {}


def test_the_sandbox_mask_is_seen_through_the_container_cpuset():
    seen = host(process(40, "pause", PAUSE, "0-2"), process(50, "nginx", APP, "2", "3"), app="2-3")
    assert inherited(seen) == {40: "web", 50: "web"}


def test_without_a_sandbox_process_the_runtime_is_the_witness():
    seen = host(process(10, "crio", SYSTEM, "0-1"), process(50, "nginx", APP, "0-1", "6"), system="0-1")
    assert inherited(seen) == {50: "web"}


def test_a_runtime_inside_a_pod_is_the_pod_s_own():
    assert inherited(host(process(40, "pause", PAUSE, "0-7"), process(50, "dockerd", APP, "2-3"))) == {}


def test_a_poll_thread_never_counts():
    app = process(50, "testpmd", APP, "0", pinned=(Thread(50, "lcore-worker-0", cpus("0")),))
    assert inherited(host(process(40, "pause", PAUSE, "0"), app)) == {40: "web"}


@pytest.mark.parametrize(("mask", "expected"), [("0-5", {}), ("0-1", {1: None})])
def test_isolcpus_is_not_a_pin(mask, expected):
    assert inherited(host(process(1, "systemd", SYSTEM, mask), isolated="6-7")) == expected


def test_unread_parts_show_nothing():
    assert inherited_masks([process(1, "systemd", SYSTEM, "0")], None, None) == []


@pytest.mark.parametrize(
    ("selector", "moved", "unmovable"),
    [({"cgroups": ["/kubepods"]}, [], {50: "exclusive_cpus"}), ({"pids": 50}, [(50,)], {})],
)
def test_only_a_pid_selects_exclusive_cpus(selector, moved, unmovable):
    seen = host(process(50, "db", APP, "2-3"), app="2-3", exclusive="2-3")
    decision = decide(read_request({**selector, "cpus": "2"}, ONLINE), seen)
    assert ([move.tids for move in decision.moves], decision.unmovable) == (moved, unmovable)


@pytest.mark.parametrize(
    ("processes", "app", "freed"),
    [
        ([process(50, "nginx", APP, "0-1")], "0-7", {50}),
        ([process(50, "sh", APP, "0-1"), replace(process(60, "nginx", APP, "0-1"), parent=50)], "0-7", {50, 60}),
        ([process(50, "nginx", APP, "0-1"), process(60, "probe", APP, "0-7")], "0-7", {50}),
        ([process(50, "nginx", f"{APP}/container", "1")], "1-7", {50}),
        ([process(50, "sh", APP, "0-7"), replace(process(60, "logger", APP, "0-1"), parent=50)], "0-7", set()),
        ([process(50, "du", APP, "0-1", "4")], "0-7", set()),
        ([process(50, "du", APP, "0")], "0-7", set()),
        ([process(50, "du", APP, "0-2")], "0-7", set()),
    ],
    ids=["alone", "with a child", "beside an exec", "cut by its cpuset", "one child", "one thread", "fewer", "more"],
)
def test_only_a_container_that_is_wholly_on_the_trap_is_freed(processes, app, freed):
    seen = host(process(10, "containerd", SYSTEM, "0-7"), process(40, "pause", PAUSE, "0-7"), *processes, app=app)

    def moved(**more):
        request = read_request({"state": "floating", "inherited": True, **more}, ONLINE)
        return {move.process.pid for move in decide(request, seen).moves}

    assert (moved(trapped_on="0-1"), moved()) == (freed, set())
