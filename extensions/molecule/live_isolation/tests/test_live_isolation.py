import json
from functools import partial
from types import SimpleNamespace

import pytest
from lab import partitions, pools
from lab.waiting import wait_until
from lab.witness import cpus
from support.guests import eventually

DECLARATION = {
    **pools.DECLARATION,
    "coresplit_isolated_pods": {"ran/du-*": "6", "ran/ru-*": "7"},
    "coresplit_live_isolation": ["isolated"],
}
STATIC = {**DECLARATION, "coresplit_cpu_manager_policy": "static", "coresplit_live_isolation": "isolated,application"}
FIRST = {"du-old": "isolated 6"}
CLASSES = ("besteffort", "burstable", "guaranteed")
ROUNDS = 20
soon = partial(eventually, timeout=45)


@pytest.fixture(autouse=True)
def _show_evidence(guest):
    yield
    print(*pools.watcher_log(guest)[-40:], *partitions.files(guest).items(), sep="\n")


def kernel_masks(guest):
    """Of the threads that the kernel keeps on a NUMA node, of their parent, and of the workqueues."""
    script = """for pid in $(pgrep '^(kswapd|kcompactd|kthreadd)'); do
        echo $(cat /proc/$pid/comm) $(grep Cpus_allowed_list /proc/$pid/status | cut -f2); done"""
    masks = {name: cpus(mask) for name, mask in map(str.split, guest.run(script).stdout.splitlines())}
    workqueues = int(guest.read("/sys/devices/virtual/workqueue/cpumask"), 16)
    return {**masks, "workqueues": frozenset(cpu for cpu in range(8) if workqueues >> cpu & 1)}


def assert_no_kernel_warning(guest):
    assert guest.run("dmesg | grep -A12 'WARNING.*cpuset'", check=False).stdout == ""


def assert_nothing_to_do(controller):
    info = controller.module("cpu_split_info")
    troubles = [each for each in info["findings"] if each["severity"] == "error" or "partition" in each["id"]]
    assert (info["steps"], troubles) == ([], [])


@pytest.fixture(scope="module")
def start(guest, controller):
    """The pod is Guaranteed, and so beside the QoS slices. Those have every CPU, as after any floating split."""
    pools.start(guest, {"ran/du-old": "guaranteed"})
    for level in CLASSES[:2]:
        guest.run(f"systemctl set-property --runtime kubepods-{level}.slice AllowedCPUs=0-7")
    before = SimpleNamespace(pids=guest.witness().container_pids, masks=kernel_masks(guest), boot=guest.boot_id())
    before.output = controller.run("converge", DECLARATION).succeeded().output
    return before


def test_a_running_pod_gets_a_partition_with_no_restart(start, guest):
    seen = guest.witness()

    assert partitions.by_pod(guest) == FIRST
    assert (guest.read("/sys/fs/cgroup/cpuset.cpus.isolated"), partitions.unbalanced_cpus(guest)) == ("6\n", {6})
    assert (seen.container_pids, seen.pod_cpus["du-old"], guest.boot_id()) == (start.pids, "6", start.boot)
    assert "do not pin then stay on one CPU" in " ".join(start.output.split())


def test_kernel_threads_keep_their_places(start, guest):
    on_platform = dict.fromkeys(("kthreadd", "workqueues"), cpus("0-1"))

    assert kernel_masks(guest) == {**{name: mask - {6} for name, mask in start.masks.items()}, **on_platform}


def test_a_measurement_finds_the_owner_and_no_stranger_in_the_partition(start, controller):
    result = controller.module("cpu_usage_info", {"seconds": 5})

    assert {each["cpu"]: each["owner"] for each in result["dedicated_cpus"]} == {6: "ran/du-old", 7: None}
    assert [each for each in result["disturbances"] if each["cpu"] == 6 and each["kind"] in ("task", "pod")] == []


def test_new_pods_of_each_class_get_one_and_a_pod_that_ends_never_blocks_the_next(start, guest):
    last = []
    for number in range(ROUNDS):
        # The next pod comes while the last is still there. Two of a class in a row are side by side.
        name, qos = f"ru-{number}", CLASSES[(number + 1) // 2 % 3]
        pools.submit(guest, f"ran/{name}", qos)
        pools.delete(guest, last)
        last = [f"ran/{name}"]

        soon(lambda: partitions.by_pod(guest), {**FIRST, name: "isolated 7"})

        if number in (0, 1, 3):
            assert pools.first_cpus(pools.reports(guest, [name])) == {name: "7"}
    assert partitions.unbalanced_cpus(guest) == {6, 7}
    assert_no_kernel_warning(guest)


def test_a_pod_that_ends_leaves_no_list_with_its_cpu(start, guest):
    pools.delete(guest, [f"ran/{name}" for name in partitions.by_pod(guest) if name.startswith("ru-")])

    soon(lambda: [path for path, text in partitions.files(guest).items() if "7" in text], [])
    assert kernel_masks(guest)["kswapd1"] == start.masks["kswapd1"] - {6}


def test_it_outlasts_a_reload_and_restarts_with_no_help(start, guest):
    guest.run(f"systemctl stop {pools.WATCHER}; mv /var/lib/coresplit/boot.pyz /root")
    try:
        guest.run("systemctl daemon-reload")
        guest.restart_kubelet()

        assert partitions.by_pod(guest) == FIRST
    finally:
        guest.run(f"mv /root/boot.pyz /var/lib/coresplit; systemctl reset-failed; systemctl start {pools.WATCHER}")


def test_a_restarted_watcher_keeps_it_mends_it_and_still_confines_a_new_scope(start, guest):
    guest.run("systemd-run --scope --unit=adhoc sleep 2147483647 </dev/null >/dev/null 2>&1 &")
    wait_until(lambda: "Confined /system.slice/adhoc.scope to CPUs 0-1." in pools.watcher_log(guest), timeout=45)
    assert partitions.by_pod(guest) == FIRST

    pod = guest.witness().pods["du-old"].cgroup
    guest.run(f"systemctl stop adhoc.scope; echo member > /sys/fs/cgroup{pod}/cpuset.cpus.partition")

    soon(lambda: partitions.by_pod(guest), FIRST)


def with_exclusive(guest):
    (containers,) = json.loads(guest.read("/var/lib/kubelet/cpu_manager_state"))["entries"].values()
    return {**FIRST, "guaranteed": f"isolated {containers['main']}"}


def test_a_container_with_exclusive_cpus_gets_one_across_the_kubelets_change(start, guest, controller):
    controller.run("converge", STATIC).succeeded()

    assert partitions.by_pod(guest) == with_exclusive(guest)
    assert guest.witness().container_pids == start.pids
    assert_no_kernel_warning(guest)


def test_they_are_back_after_a_reboot_with_no_ansible_run(start, guest, controller):
    guest.reboot()

    soon(lambda: partitions.by_pod(guest), with_exclusive(guest))
    guest.wait_for_boot_service()
    assert_nothing_to_do(controller)


def test_reset_leaves_no_partition_or_exclusive_list(start, guest, controller):
    pids = guest.witness().container_pids

    controller.run("reset", {"coresplit_allow": DECLARATION["coresplit_allow"]}).succeeded()

    seen = guest.witness()
    assert (partitions.files(guest), partitions.unbalanced_cpus(guest)) == ({}, set())
    assert (seen.container_pids, set(seen.pod_cpus.values())) == (pids, {"0-7"})
    assert guest.run("find /etc /run /var/lib -maxdepth 4 -name '*coresplit*'", check=False).stdout == ""
    assert kernel_masks(guest) == start.masks
    assert_no_kernel_warning(guest)
