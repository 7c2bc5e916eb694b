"""Pod pools through the slower changes. The tests share the guest and run in file order."""

import pytest
from lab import pools
from lab.waiting import wait_until
from support.guests import audit, errors, eventually
from support.pools import ISOLATED, PLATFORM, assert_exclusive_and_shared, leftovers

STRICT = {**pools.DECLARATION, "coresplit_cpu_manager_policy": "static", "coresplit_strict_reservation": True}
RESIZED = {**STRICT, "coresplit_platform_cores": 2}
# The share of its time that a busy daemon spends running, rather than waiting for a CPU.
DAEMONS_SHARE = """systemd-run --expand-environment=no --quiet --pipe --wait sh -c '
    read -r start _ </proc/uptime
    while read -r now _ </proc/uptime && [ $((${now%.*} - ${start%.*})) -lt 5 ]; do :; done
    cat /proc/$$/schedstat'"""


@pytest.fixture(autouse=True)
def _show_watcher_log(guest):
    yield
    print("\n".join(pools.watcher_log(guest)))


@pytest.fixture(scope="module")
def container_pids(guest):
    pools.start(guest, {"kube-system/sys-old": "guaranteed", "ran/du-old": "besteffort"})
    return guest.witness().container_pids


def daemons_share(guest):
    with pools.working(guest, "hogs"):
        running, waiting = map(int, guest.run(DAEMONS_SHARE).stdout.split()[:2])
    return running / (running + waiting)


def test_pools_under_strict_reservation(container_pids, guest, controller):
    controller.run("converge", STRICT).succeeded()
    new = {"kube-system/sys-new": "besteffort", "ran/du-static": "static", "shop/web": "guaranteed"}

    first = pools.first_cpus(pools.start(guest, new))

    assert_exclusive_and_shared(guest, {"guaranteed"})
    assert first == {"sys-new": PLATFORM, "du-static": ISOLATED, "web": guest.witness().pod_cpus["idle"]}
    assert container_pids.items() <= guest.witness().container_pids.items()


def test_busy_platform_pods_do_not_starve_the_daemons_of_a_large_host(guest, controller):
    pools.start(guest, {"kube-system/hogs": "burstable"}, pools.stopped_workers(4))
    guest.run("systemctl set-property --runtime kubepods.slice CPUWeight=2422")  # As with 62 allocatable CPUs.
    before = daemons_share(guest)

    entry = {"workload": "pods", "cpus": "2-5", "pools": {"kube-system": PLATFORM, "ran/du-*": ISOLATED}}
    assert controller.module("cgroup_cpuset", {"cgroups": [entry]})["changed"]

    after = daemons_share(guest)
    print(f"A busy daemon ran for {before:.0%} of its time before, and {after:.0%} after.")
    assert guest.run("cat /sys/fs/cgroup/{system,user}.slice/cpu.weight").stdout.split() == ["1211", "1211"]
    assert before < 0.2 < after
    pools.delete(guest, ["kube-system/hogs"])
    wait_until(lambda: "hogs" not in guest.witness().pods, interval=2)


def test_a_larger_platform_takes_the_pools_with_it(container_pids, guest, controller):
    controller.run("converge", RESIZED).succeeded()

    assert_exclusive_and_shared(guest, {"guaranteed"}, platform="0-3", application="4-5")
    assert guest.witness().cpus_of(pools.WATCHER) == "0-3"
    assert guest.read("/sys/fs/cgroup/system.slice/cpu.weight") == "100\n"  # The kubelet has set its own again.
    assert container_pids.items() <= guest.witness().container_pids.items()


def test_the_pools_are_back_after_a_reboot_with_no_ansible_run(guest, controller):
    guest.reboot()

    assert_exclusive_and_shared(guest, {"guaranteed"}, platform="0-3", application="4-5")
    first = pools.first_cpus(pools.reports(guest, ["sys-old", "du-old", "du-static"]))
    assert first == {"sys-old": "0-3", "du-old": ISOLATED, "du-static": ISOLATED}
    guest.wait_for_boot_service()
    assert errors(audit(controller)) == {}


def test_going_back_to_floating_leaves_nothing_behind(guest, controller):
    floating = {"coresplit_pod_placement": "floating", "coresplit_cpu_manager_policy": "none"}
    before = guest.witness().container_pids

    controller.run("converge", {**RESIZED, **floating, "coresplit_strict_reservation": False}).succeeded()
    guest.run("systemctl daemon-reload")

    assert leftovers(guest) == []
    assert pools.first_cpus(pools.start(guest, {"kube-system/sys-last": "burstable"})) == {"sys-last": "0-5"}
    eventually(lambda: set(guest.witness().pod_cpus.values()), {"0-5"})
    assert before.items() <= guest.witness().container_pids.items()
