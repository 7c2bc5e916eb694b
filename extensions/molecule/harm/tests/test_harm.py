"""Pods that a change would harm. The tests share the guest and run in file order."""

import re

import pytest
from lab import faults
from lab.credentials import API_ADDRESS_IN_GUEST
from lab.waiting import wait_until
from support.guests import DISRUPT, MEMORY, assert_allocatable, failure

SPLIT = {**MEMORY, "coresplit_platform_cores": 1}
# dd fills its buffer, and then waits for ever on the pipe.
HOLD_MEMORY = ("sh", "-c", "busybox dd if=/dev/zero bs=1200M count=1 | sleep 2147483647")


@pytest.fixture(scope="module", autouse=True)
def _converged(controller):
    controller.run("converge", SPLIT).succeeded()


@pytest.fixture
def hungry(guest):
    """A pod that uses far more memory than it requests."""
    guest.create_pod("hungry", requests={"memory": "16Mi"}, command=HOLD_MEMORY)
    usage = f"/sys/fs/cgroup{guest.witness().pods['hungry'].cgroup}/memory.current"
    wait_until(lambda: int(guest.read(usage)) > 1200 << 20, "the pod to fill its memory")
    yield
    guest.delete_pod("hungry")


def after_the_plan(run):
    return run.output.partition("Run the steps")[2]


@pytest.mark.usefixtures("hungry")
@pytest.mark.parametrize("name", ["platform_memory", "hugepages"])
def test_memory_that_a_pod_uses_is_not_taken_without_consent(guest, controller, name):
    available_mi = int(re.search(r"MemAvailable: +(\d+)", guest.read("/proc/meminfo"))[1]) // 1024
    value = {"platform_memory": "3000Mi", "hugepages": {"2Mi": (available_mi - 150) // 2}}[name]
    before = guest.fingerprint()

    run = controller.run("converge", {**SPLIT, f"coresplit_{name}": value})

    print(guest.run("grep -h -e oom_kill -e MemAvailable /proc/vmstat /proc/meminfo").stdout)
    assert "oom_kill 0\n" in guest.read("/proc/vmstat")
    assert re.search("pod_disruption.*controller-0/hungry", failure(run))
    assert guest.fingerprint().changes_since(before, ignore=("irq:",)) == {}


def test_a_run_with_no_variables_keeps_a_large_reservation(fresh_guest, controller):
    guest = fresh_guest
    guest.write(faults.KUBELET_CONFIG, guest.read(faults.KUBELET_CONFIG) + "systemReserved: {memory: 1500Mi}\n")
    guest.restart_kubelet()

    controller.run("converge").succeeded()

    assert_allocatable(guest, 6, reserved_ki=1600 * 1024)


def test_a_narrow_run_says_what_is_still_wrong(guest, controller):
    guest.run("rm /etc/systemd/system/user.slice.d/*coresplit* && systemctl daemon-reload")
    faults.trap_pods_in_slice(guest)

    run = controller.run("converge", arguments=["--tags", "daemons"])

    guest.run("systemctl set-property --runtime kubepods.slice AllowedCPUs=0-7")
    assert "pods-confined-to-platform" in after_the_plan(run), run.output
    assert not re.search("Result for controller-0: converged", run.output), run.output


def test_a_pod_that_was_failed_with_consent_is_named_afterwards(guest, controller):
    guest.create_pod("large", requests={"cpu": "4"})

    run = controller.run("converge", {**DISRUPT, "coresplit_platform_cores": 2}).succeeded()

    assert guest.wait_for_pod("large", "Failed")["status"]["reason"] == "OutOfcpu"
    assert "controller-0/large" in after_the_plan(run), run.output
    guest.delete_pod("large")


def test_a_pod_whose_selector_no_longer_matches_is_foretold(guest, controller):
    guest.label({"tier": "edge"})
    manifest = {**guest.pod("idle"), "metadata": {"name": "picky"}, "status": {}}
    manifest["spec"]["nodeSelector"] = {"tier": "edge"}
    guest.submit_pod(manifest)
    guest.wait_for_pod("picky")
    guest.label({"tier": None})

    assert "controller-0/picky" in failure(controller.run("converge", {"coresplit_platform_cores": 1}))

    guest.restart_kubelet()
    assert guest.wait_for_pod("picky", "Failed")["status"]["reason"] == "NodeAffinity"
    guest.delete_pod("picky")


def test_a_pod_that_dies_unforetold_fails_the_host(guest, controller):
    hook = "/etc/systemd/system/kubelet.service.d/kill.conf"
    guest.write(hook, f"[Service]\nExecStopPost=-/bin/kill -KILL {guest.witness().container_pids['idle/main']}\n")
    guest.run("systemctl daemon-reload")

    run = controller.run("converge", {"coresplit_platform_cores": 1})

    guest.run(f"rm {hook} && systemctl daemon-reload")
    assert "controller-0/idle" in failure(run)


def test_a_pod_that_survives_was_not_said_to_fail_for_certain(guest, controller):
    policies = {"coresplit_cpu_manager_policy": "static", "coresplit_topology_manager_policy": "single-numa-node"}
    guest.run(f"ip route add unreachable {API_ADDRESS_IN_GUEST}")

    plan = controller.run("converge", policies, check=True).succeeded().output

    guest.run(f"ip route delete unreachable {API_ADDRESS_IN_GUEST}")
    before = guest.witness().container_pids
    controller.run("converge", {**policies, **DISRUPT}).succeeded()
    assert guest.witness().container_pids == before
    assert "controller-0/guaranteed" in plan
    assert not re.search(r"\(will (not fit|fail)", plan), plan
