"""systemd 247, Python 3.9 and containerd 1.4. The tests share the guest and run in file order."""

from types import SimpleNamespace

import pytest
from lab import pools
from lab.waiting import wait_until
from support.guests import assert_allocatable, audit, errors
from support.pools import APPLICATION, ISOLATED, PLATFORM, assert_in_pools, leftovers

SETUP = "debian-11"
QEMU = "qemu-system-x86_64 -nodefaults -display none -S -m 32 -smp 2 -accel tcg,thread=multi -name debug-threads=on"
OVERHEAD = "/sys/fs/cgroup/kata_overhead"


def vm_cpus(guest):
    machines = guest.witness().processes("qemu-system-x86")
    return {each.cgroup: {thread.cpus for thread in each.threads} for each in machines}


@pytest.fixture(scope="module")
def start(guest):
    """The QoS slice of BestEffort pods is left empty until the pools are on."""
    guest.delete_pod("idle")
    pools.start(guest, {"kube-system/sys-old": "burstable", "ran/du-old": "guaranteed"})
    guest.run(f"systemd-run --unit=appliance {QEMU}")
    guest.run(f"mkdir {OVERHEAD} && (echo 0 > {OVERHEAD}/cgroup.procs && exec {QEMU} -daemonize)")
    wait_until(lambda: len(vm_cpus(guest)) == 2, "both virtual machines")
    return SimpleNamespace(container_pids=guest.witness().container_pids)


def test_running_pods_move_to_their_pools(start, guest, controller):
    controller.run("converge", pools.DECLARATION).succeeded()

    assert_in_pools(guest)
    assert_allocatable(guest, 4)
    assert set(guest.witness().daemon_cpus.values()) == {PLATFORM}
    assert guest.witness().container_pids == start.container_pids


def test_virtual_machines_outside_machine_slice_are_not_taken_for_daemons(guest):
    assert vm_cpus(guest) == {"/kata_overhead": {"0-7"}, "/system.slice/appliance.service": {"0-7"}}


def test_new_pods_start_in_their_pools(guest):
    new = {"kube-system/sys-new": "besteffort", "ran/du-new": "guaranteed", "shop/web": "besteffort"}

    first = pools.first_cpus(pools.start(guest, new))

    assert first == {"sys-new": PLATFORM, "du-new": ISOLATED, "web": APPLICATION}


def test_the_pools_hold_through_a_reload_with_the_watcher_stopped(guest):
    guest.wait_for_boot_service()
    guest.run(f"systemctl stop {pools.WATCHER}; mv /var/lib/coresplit/boot.pyz /root")

    try:
        guest.run("systemctl daemon-reload")
        assert_in_pools(guest)
        guest.restart_kubelet()
        guest.run("systemctl daemon-reload")
        assert_in_pools(guest)
        assert pools.first_cpus(pools.start(guest, {"shop/alone": "burstable"})) == {"alone": APPLICATION}
    finally:
        guest.run(f"mv /root/boot.pyz /var/lib/coresplit; systemctl reset-failed; systemctl start {pools.WATCHER}")


def test_a_second_run_changes_nothing_and_the_audit_passes(controller):
    assert controller.run("converge", pools.DECLARATION).succeeded().recap.changed == 0
    assert errors(audit(controller)) == {}


def test_reset_leaves_nothing_behind(start, guest, controller):
    controller.run("reset", {"coresplit_allow": ["kubelet_restart", "pod_move"]}).succeeded()
    guest.run("systemctl daemon-reload")

    seen = guest.witness()
    assert {*seen.pod_cpus.values(), *seen.daemon_cpus.values()} == {"0-7"}
    assert leftovers(guest) == []
    assert start.container_pids.items() <= seen.container_pids.items()
