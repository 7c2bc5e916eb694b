"""A walk through every transition on one running host. The tests share the guest and run in file order."""

import time
from types import SimpleNamespace

import pytest
from lab.waiting import wait_until
from lab.witness import cpu_list, cpus
from support.guests import (
    DISRUPT,
    MEMORY,
    assert_allocatable,
    assert_placed,
    audit,
    errors,
    eventually,
    failure,
    irqs_outside,
    start_vswitch,
    vswitch,
)

FIRST = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_vswitch_cores": 1}
LIMITED = {"busy": (20000, 20000), "guaranteed": (100000, 100000)}
UNLIMITED = dict.fromkeys(LIMITED, (None, None))


@pytest.fixture(scope="module")
def start(guest):
    guest.run("systemctl enable --now irqbalance")
    vswitch_pid = start_vswitch(guest, "enable --now")
    return SimpleNamespace(
        vswitch_pid=vswitch_pid, container_pids=guest.witness().container_pids, fingerprint=guest.fingerprint()
    )


@pytest.fixture
def converge(start, guest, controller):
    """Change only the given variables; then the audit, with none, must agree, and no container has restarted."""

    def step(variables):
        controller.run("converge", variables).succeeded()
        assert errors(audit(controller)) == {}
        assert start.container_pids.items() <= guest.witness().container_pids.items()

    return step


def quotas(guest):
    pods = guest.witness().pods
    return {name: pods[name].quotas for name in LIMITED}


def assert_static(guest, pool):
    """The Guaranteed pod has one application CPU to itself, and the others share the rest of `pool`."""
    wait_until(lambda: len(cpus(guest.witness().pod_cpus["guaranteed"])) == 1, "an exclusive CPU")
    own = guest.witness().pod_cpus["guaranteed"]
    shared = cpu_list(cpus(pool) - cpus(own))
    assert own in ("6", "7")
    eventually(lambda: guest.witness().pod_cpus, {"guaranteed": own, "busy": shared, "idle": shared, "static": shared})


def test_the_platform_may_not_take_a_poll_threads_cpu(start, controller):
    message = failure(controller.run("converge", {"coresplit_platform_cpus": "0-3"}))
    assert 'takes CPU 2, which is held by the pinned poll thread "pmd-c02/id:1"' in message


def test_adding_a_vswitch_core_keeps_pods_off_it_and_the_vswitch_on_it(start, guest, converge):
    assert irqs_outside(guest, "0-1")
    converge(FIRST)
    start.converged_at = time.monotonic()
    assert_placed(guest, daemons="0-1", pods="0-1,4-7")
    assert_allocatable(guest, 4)
    assert vswitch(guest) == (start.vswitch_pid, "2")


def test_the_vswitch_gets_its_cpu_again_after_its_own_restart(start, guest):
    restarted = start_vswitch(guest, "restart")
    assert vswitch(guest) == (restarted, "2") != (start.vswitch_pid, "2")


def test_pods_stay_off_the_vswitch_core_across_a_kubelet_restart(guest):
    guest.restart_kubelet()
    assert set(guest.witness().pod_cpus.values()) == {"0-1,4-7"}


def test_a_pod_that_would_be_failed_is_named_and_needs_consent(guest, controller):
    guest.create_pod("large", limits={"cpu": "2", "memory": "32Mi"})
    assert guest.witness().pod_cpus["large"] == "0-1,4-7"
    before = guest.fingerprint()

    plan = controller.run("converge", {"coresplit_platform_cores": 2}, check=True)
    refused = controller.run("converge", {"coresplit_platform_cores": 2})

    assert "large (will not fit" in plan.output
    assert "pod_disruption" in failure(refused)
    assert guest.fingerprint().changes_since(before, ignore=("irq:",)) == {}
    guest.delete_pod("large")


def test_irqs_are_still_on_the_platform_a_minute_later_and_a_second_run_changes_nothing(start, guest, controller):
    # irqbalance goes round every 10 seconds, and shows no sign of having done so.
    wait_until(lambda: time.monotonic() - start.converged_at > 60, "six rounds of irqbalance")
    assert guest.host.service("irqbalance").is_running
    assert irqs_outside(guest, "0-1") == set()
    assert controller.run("converge", FIRST).succeeded().recap.changed == 0


def test_growing_the_platform_moves_no_vswitch(guest, converge):
    converge({"coresplit_platform_cores": 2})
    assert_placed(guest, daemons="0-1,4-5", pods="0-1,4-7")
    assert_allocatable(guest, 2)
    assert vswitch(guest)[1] == "2"


def test_shrinking_it_for_an_isolated_core_under_the_static_policy(guest, converge):
    converge(
        {
            "coresplit_platform_cores": 1,
            "coresplit_isolated_cores": 1,
            "coresplit_cpu_manager_policy": "static",
            "coresplit_cfs_quota": "exclusive_exempt",
        }
    )
    assert_static(guest, pool="0-1,6-7")
    assert set(guest.witness().daemon_cpus.values()) == {"0-1"}
    assert_allocatable(guest, 2)
    assert quotas(guest) == {**LIMITED, "guaranteed": (None, None)}


def test_strict_reservation_on_and_quota_off(guest, converge):
    converge({**DISRUPT, "coresplit_strict_reservation": True, "coresplit_cfs_quota": "disabled"})
    assert_static(guest, pool="6-7")
    assert quotas(guest) == UNLIMITED


def test_strict_reservation_off_and_lifted_quota_outlives_the_cpu_managers_update(guest, converge):
    converge({**DISRUPT, "coresplit_strict_reservation": False})
    assert_static(guest, pool="0-1,6-7")
    assert quotas(guest) == UNLIMITED


def test_the_openstack_label_means_none_and_puts_pods_on_the_platform(guest, converge):
    guest.label({"openstack-compute-node": "enabled"})
    converge({**DISRUPT, "coresplit_cfs_quota": "enabled"})
    assert_placed(guest, daemons="0-1", pods="0-1")
    assert_allocatable(guest, 2)
    assert quotas(guest) == LIMITED


def test_taking_the_label_off_needs_no_restart_and_leaves_allocatable(guest, converge):
    guest.label({"openstack-compute-node": None})
    converge({"coresplit_allow": []})
    assert_placed(guest, daemons="0-1", pods="0-1,6-7")
    assert_allocatable(guest, 2)


def test_reset_to_previous_goes_back_one_declaration(guest, controller):
    controller.run("reset", {"coresplit_reset_to": "previous"}).succeeded()
    assert_placed(guest, daemons="0-1", pods="0-1")


def test_reset_leaves_the_host_as_it_was(start, guest, controller):
    controller.run("reset").succeeded()

    changes = guest.fingerprint().changes_since(start.fingerprint, ignore=("mtime:", "kubelet:", "irq:", "file:/run/"))
    # The kernel will not empty a populated cpuset, so one that was unset now lists every CPU.
    assert {key: pair for key, pair in changes.items() if pair != (None, "0-7")} == {}
    assert guest.read("/proc/irq/default_smp_affinity") == "ff\n"
    assert_placed(guest, daemons="0-7", pods="0-7")
    assert guest.witness().container_pids == start.container_pids
    assert_allocatable(guest, 8, reserved_ki=100 * 1024)


def test_the_split_holds_after_a_reboot_with_no_ansible_run(start, guest, controller):
    controller.run("converge", FIRST).succeeded()

    guest.reboot()

    assert_placed(guest, daemons="0-1", pods="0-1,4-7")
    eventually(lambda: irqs_outside(guest, "0-1"), set())
    assert vswitch(guest)[1] == "2"
    assert_allocatable(guest, 4)


def test_the_boot_service_confines_nothing_once_the_cpus_have_changed(guest):
    guest.wait_for_boot_service()
    guest.run(
        "echo 0 > /sys/devices/system/cpu/cpu7/online && systemctl set-property --runtime init.scope AllowedCPUs=0-6"
    )

    guest.run("systemctl start --wait coresplit")

    assert "Cpus_allowed_list:\t0-6\n" in guest.read("/proc/1/status")
    assert 'online CPUs changed from "0-7" to "0-6"' in guest.run("journalctl --identifier coresplit").stdout
