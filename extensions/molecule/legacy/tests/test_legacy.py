"""The three founding cases where they happened: cgroup v1, flags, Docker. The tests run in file order."""

from types import SimpleNamespace

import pytest
from lab import faults
from lab.waiting import wait_until
from support.guests import (
    DISRUPT,
    assert_allocatable,
    assert_placed,
    audit,
    errors,
    eventually,
    start_vswitch,
    vswitch,
)

SETUP = "legacy"
DECLARATION = {
    **DISRUPT,
    "coresplit_platform_cores": 1,
    "coresplit_vswitch_cores": 1,
    "coresplit_platform_memory": "650Mi",
    "coresplit_cpu_manager_policy": "none",
    "coresplit_cfs_quota": "disabled",
}
RESERVED_KI = (650 + 100) * 1024
FLOATING = "0-1,4-7"


@pytest.fixture(scope="module")
def faulty(guest):
    guest.write(faults.KUBELET_CONFIG, guest.read(faults.KUBELET_CONFIG) + "cpuCfsQuota: false\n")
    faults.reserve_as_starlingx_did(guest)
    vswitch_pid = start_vswitch(guest, "enable --now")
    # The CPU manager would otherwise still be writing the cpusets that are about to be narrowed.
    wait_until(lambda: "0-7" not in guest.witness().pod_cpus.values(), "the CPU manager to place the pods", interval=2)
    faults.trap_pods_in_cgroup_root(guest)
    return SimpleNamespace(seen=guest.witness(), fingerprint=guest.fingerprint(), vswitch_pid=vswitch_pid)


def test_all_three_faults_are_there_and_the_audit_sees_them(faulty, guest, controller):
    assert set(faulty.seen.pod_cpus.values()) == {"0-1"}
    assert faulty.seen.daemon_cpus["uwsgi"] == "0-7"
    assert_allocatable(guest, 6, RESERVED_KI)
    assert guest.throttled_periods_under_load() > 0
    found = set(errors(audit(controller, DECLARATION)))
    assert found >= {
        "pods-confined-to-platform",
        "daemons-off-platform",
        "cpu-not-reserved",
        "cfs-quota-setting-missing",
    }


def test_converge_mends_them_and_restarts_no_container(faulty, guest, controller):
    controller.run("converge", DECLARATION).succeeded()

    assert_placed(guest, daemons="0-1", pods=FLOATING)
    assert_allocatable(guest, 4, RESERVED_KI)
    assert guest.throttled_periods_under_load() == 0
    seen = guest.witness()
    assert seen.container_pids == faulty.seen.container_pids
    assert [each.pid for each in seen.processes("uwsgi")] == [each.pid for each in faulty.seen.processes("uwsgi")]
    assert vswitch(guest) == (faulty.vswitch_pid, "2")
    assert not guest.host.file(faults.KUBELET_DEFAULTS).contains("system-reserved-cgroup")


def test_a_second_run_changes_nothing(controller):
    assert controller.run("converge", DECLARATION).succeeded().recap.changed == 0


def test_a_new_pod_floats(guest):
    guest.create_pod("newcomer")
    assert guest.witness().pod_cpus["newcomer"] == FLOATING


def test_the_vswitch_gets_its_cpu_again_after_its_own_restart(faulty, guest):
    restarted = start_vswitch(guest, "restart")
    assert vswitch(guest) == (restarted, "2") != (faulty.vswitch_pid, "2")
    assert_placed(guest, daemons="0-1", pods=FLOATING)


def test_with_the_openstack_label_a_new_pod_does_not_float_and_vms_keep_their_cpus(guest, controller):
    guest.run(
        "cd /sys/fs/cgroup/cpuset && mkdir machine.slice && cd machine.slice && echo 0-1 > cpuset.mems && "
        "echo 6-7 > cpuset.cpus && systemd-run --quiet --slice=machine.slice --unit=vm sleep infinity && "
        "systemctl show --value --property MainPID vm > cgroup.procs"
    )
    guest.label({"openstack-compute-node": "enabled"})

    controller.run("converge", {**DECLARATION, "coresplit_allow": []}).succeeded()
    guest.create_pod("beside-vms")

    assert_placed(guest, daemons="0-1", pods="0-1")
    assert guest.witness().cpus_of("vm.service") == "6-7"
    assert_allocatable(guest, 4, RESERVED_KI)


def test_the_split_holds_after_a_reboot(guest):
    guest.delete_pod("newcomer")
    guest.delete_pod("beside-vms")

    guest.reboot()

    eventually(lambda: guest.witness().daemon_cpus.get("uwsgi"), "0-1")
    assert_placed(guest, daemons="0-1", pods="0-1")
    assert vswitch(guest)[1] == "2"
    assert guest.witness().pods["busy"].quotas == (None, None)


def test_reset_undoes_it(faulty, guest, controller):
    controller.run("reset", DISRUPT).succeeded()

    ignored = ("mtime:", "kubelet:", "irq:", "cpuset:", "quota:", "mask:", "file:/run/", "file:/var/lib/kubelet/cpu_")
    assert guest.fingerprint().changes_since(faulty.fingerprint, ignore=ignored) == {}
    seen = guest.witness()
    assert set(seen.daemon_cpus.values()) == {"0-7"}
    assert seen.pods["busy"].quotas == (20000, 20000)
    assert not guest.host.file("/sys/fs/cgroup/cpuset/platform").exists
    assert_allocatable(guest, 6, RESERVED_KI)
