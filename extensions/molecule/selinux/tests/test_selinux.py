"""Debian's SELinux policy, enforcing. The tests share the guest and run in file order."""

import pytest
from lab import pools
from lab.waiting import wait_until
from support.guests import DISRUPT, assert_allocatable, audit, errors, eventually, irqs_outside
from support.pools import PLATFORM, assert_in_pools, leftovers

SETUP = "selinux"
DECLARATION = {**pools.DECLARATION, "coresplit_irq_devices": {"eth0": "4-5"}, "coresplit_cfs_quota": "disabled"}


@pytest.fixture(scope="module", autouse=True)
def _irqbalance(guest):
    guest.run("systemctl enable --now irqbalance")
    assert guest.run("getenforce").stdout == "Enforcing\n"
    eventually(lambda: ":irqbalance_t:" in guest.run("ps -o label= -C irqbalance", check=False).stdout, True)


def assert_split(guest):
    assert_in_pools(guest)
    assert_allocatable(guest, 4)
    assert set(guest.witness().daemon_cpus.values()) == {PLATFORM}
    eventually(lambda: guest.witness().pods["busy"].quotas, (None, None))
    # irqbalance has made its first round once it has slept, and woken, twice.
    rounds = "awk '/^voluntary/ {print $2}' /proc/$(pidof irqbalance)/status"
    first = int(guest.run(rounds).stdout)
    wait_until(lambda: int(guest.run(rounds).stdout) >= first + 2, "irqbalance to balance", interval=2)
    own = guest.run("ls /sys/class/net/eth0/device/../msi_irqs").stdout.split()
    paths = {f"/proc/irq/{number}/smp_affinity_list" for number in own}
    assert {guest.read(path) for path in paths} == {"4-5\n"}
    assert irqs_outside(guest, PLATFORM) == paths


def test_converge_makes_the_split(guest, controller):
    controller.run("converge", DECLARATION).succeeded()

    assert_split(guest)
    assert pools.first_cpus(pools.start(guest, {"kube-system/sys-new": "burstable"})) == {"sys-new": PLATFORM}


def test_it_is_back_after_a_reboot(guest, controller):
    guest.reboot()
    guest.wait_for_boot_service()

    assert guest.run("getenforce").stdout == "Enforcing\n"
    assert_split(guest)
    assert errors(audit(controller)) == {}


def test_reset_leaves_nothing_behind_and_no_wrong_label(guest, controller):
    controller.run("reset", DISRUPT).succeeded()

    assert set(guest.witness().pod_cpus.values()) == {"0-7"}
    assert leftovers(guest) == []
    assert guest.run("restorecon -nv /etc/default/kubelet /etc/default/irqbalance").stdout == ""
