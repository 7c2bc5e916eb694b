"""Pod pools through the slower changes. The tests share the guest and run in file order."""

import pytest
from lab import pools
from support.guests import audit, errors, eventually
from support.pools import ISOLATED, PLATFORM, assert_exclusive_and_shared, leftovers

STRICT = {**pools.DECLARATION, "coresplit_cpu_manager_policy": "static", "coresplit_strict_reservation": True}
RESIZED = {**STRICT, "coresplit_platform_cores": 2}


@pytest.fixture(autouse=True)
def _show_watcher_log(guest):
    yield
    print("\n".join(pools.watcher_log(guest)))


@pytest.fixture(scope="module")
def container_pids(guest):
    pools.start(guest, {"kube-system/sys-old": "guaranteed", "ran/du-old": "besteffort"})
    return guest.witness().container_pids


def test_pools_under_strict_reservation(container_pids, guest, controller):
    controller.run("converge", STRICT).succeeded()
    new = {"kube-system/sys-new": "besteffort", "ran/du-static": "static", "shop/web": "guaranteed"}

    first = pools.first_cpus(pools.start(guest, new))

    assert_exclusive_and_shared(guest, {"guaranteed"})
    assert first == {"sys-new": PLATFORM, "du-static": ISOLATED, "web": guest.witness().pod_cpus["idle"]}
    assert container_pids.items() <= guest.witness().container_pids.items()


def test_a_larger_platform_takes_the_pools_with_it(container_pids, guest, controller):
    controller.run("converge", RESIZED).succeeded()

    assert_exclusive_and_shared(guest, {"guaranteed"}, platform="0-3", application="4-5")
    assert guest.witness().cpus_of(pools.WATCHER) == "0-3"
    assert container_pids.items() <= guest.witness().container_pids.items()


def test_the_pools_are_back_after_a_reboot_with_no_ansible_run(guest, controller):
    guest.reboot()

    assert_exclusive_and_shared(guest, {"guaranteed"}, platform="0-3", application="4-5")
    first = pools.first_cpus(pools.reports(guest, ["sys-old", "du-old", "du-static"]))
    assert first == {"sys-old": "0-3", "du-old": ISOLATED, "du-static": ISOLATED}
    guest.wait_for_boot_service()
    assert errors(audit(controller)) == {}


def test_going_back_to_floating_leaves_nothing_behind(guest, controller):
    floating = {"coresplit_pod_placement": "floating", "coresplit_cpu_manager_policy": "none", "coresplit_watch": False}
    before = guest.witness().container_pids

    controller.run("converge", {**RESIZED, **floating, "coresplit_strict_reservation": False}).succeeded()
    guest.run("systemctl daemon-reload")

    assert leftovers(guest) == []
    assert pools.first_cpus(pools.start(guest, {"kube-system/sys-last": "burstable"})) == {"sys-last": "0-5"}
    eventually(lambda: set(guest.witness().pod_cpus.values()), {"0-5"})
    assert before.items() <= guest.witness().container_pids.items()
