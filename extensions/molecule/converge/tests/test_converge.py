"""One host's way from the three faults to a lasting split. The tests share the guest and run in file order."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import pytest
from lab import faults, installs
from lab.controller import Controller, Run
from lab.guest import Guest, Resources
from lab.waiting import wait_until
from lab.witness import Fingerprint, Observation

PLATFORM = "0-1"
EVERY_CPU = "0-7"
PLATFORM_MEMORY_KI = 512 * 1024
EVICTION_THRESHOLD_KI = 100 * 1024
DECLARATION = {
    "coresplit_platform_cores": 1,
    "coresplit_platform_memory": f"{PLATFORM_MEMORY_KI}Ki",
    "coresplit_cfs_quota": "disabled",
}
FOUNDING_FINDINGS = {
    "pods-confined-to-platform",
    "daemons-off-platform",
    "cpu-not-reserved",
    "memory-not-reserved",
    "cfs-quota-setting-missing",
}
BY_LIST = {"coresplit_platform_cores": None}
# What is wrong in the declaration, and the words that give the value, the cause and the fix.
REFUSALS = {
    "overlap": (
        {**BY_LIST, "coresplit_platform_cpus": "0-3", "coresplit_vswitch_cpus": "2-5"},
        ["coresplit_platform_cpus", "coresplit_vswitch_cpus", "2-3"],
    ),
    "absent CPU": ({**BY_LIST, "coresplit_platform_cpus": "0-1,64-65"}, ["coresplit_platform_cpus", "64-65", "0-7"]),
    "no application CPU": ({"coresplit_platform_cores": 4}, ["coresplit_platform_cores", "application"]),
    "memory above capacity": ({"coresplit_platform_memory": "64Gi"}, ["coresplit_platform_memory", "64Gi"]),
    "half a core": (
        {**BY_LIST, "coresplit_platform_cpus": "0"},
        ["coresplit_platform_cpus", "sibling", "0-1", "coresplit_allow_split_cores"],
    ),
    "static on OpenStack": (
        {"coresplit_cpu_manager_policy": "static", "coresplit_labels": {"openstack-compute-node": "enabled"}},
        ["coresplit_cpu_manager_policy", "static", "openstack-compute-node"],
    ),
    "missing consent": ({"coresplit_allow": []}, ["kubelet_restart", "coresplit_allow"]),
}


@dataclass(frozen=True)
class Before:
    seen: Observation
    fingerprint: Fingerprint


@pytest.fixture(scope="module")
def faulty(guest: Guest) -> Before:
    faults.plant_founding_faults(guest)
    return Before(guest.witness(), guest.fingerprint())


@pytest.fixture(scope="module")
def plan(faulty: Before, controller: Controller) -> Run:
    return controller.run("converge", DECLARATION, check=True).succeeded()


@pytest.fixture(scope="module")
def converged(plan: Run, controller: Controller, tmp_path_factory: pytest.TempPathFactory) -> Run:
    from_tarball = controller.using(installs.from_tarball(tmp_path_factory.mktemp("tarball")))
    return from_tarball.run("converge", DECLARATION).succeeded()


@pytest.fixture(scope="module")
def from_git(controller: Controller, tmp_path_factory: pytest.TempPathFactory) -> Controller:
    return controller.using(installs.from_git(tmp_path_factory.mktemp("git")))


def right_allocatable(guest: Guest) -> Resources:
    return Resources(6, guest.capacity().memory_ki - PLATFORM_MEMORY_KI - EVICTION_THRESHOLD_KI)


def assert_split_holds(guest: Guest, before: Before) -> None:
    seen = guest.witness()
    assert set(seen.pod_cpus.values()) == {EVERY_CPU}, seen.pod_cpus
    assert seen.daemon_cpus == dict.fromkeys(["containerd", "init.scope", "kubelet", "sshd"], PLATFORM)
    assert {name: pod.quotas for name, pod in seen.pods.items()} == dict.fromkeys(seen.pods, (None, None))
    assert before.seen.container_pids.items() <= seen.container_pids.items()


def test_pods_start_trapped_while_daemons_roam(faulty: Before) -> None:
    assert faulty.seen.pod_cpus == dict.fromkeys(["busy", "guaranteed", "idle", "static"], PLATFORM)
    assert set(faulty.seen.daemon_cpus.values()) == {EVERY_CPU}


def test_nothing_starts_reserved(faulty: Before, guest: Guest) -> None:
    assert guest.allocatable() == Resources(8, guest.capacity().memory_ki - EVICTION_THRESHOLD_KI)


def test_busy_pod_starts_throttled_despite_the_misspelt_key(faulty: Before, guest: Guest) -> None:
    assert guest.host.file(faults.KUBELET_CONFIG).contains("cpuCfsQuota: false")
    assert faulty.seen.pods["busy"].quotas == (20000, 20000)
    assert guest.throttled_periods_under_load() > 0


def test_audit_fails_the_faulty_host_and_changes_nothing(faulty: Before, guest: Guest, controller: Controller) -> None:
    audit = controller.run("audit", DECLARATION)

    assert audit.recap.failures == 1, audit.output
    assert {finding for finding in FOUNDING_FINDINGS if finding not in audit.output} == set(), audit.output
    assert guest.fingerprint().changes_since(faulty.fingerprint) == {}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal_explains_itself_and_writes_nothing(
    case: str, faulty: Before, guest: Guest, controller: Controller
) -> None:
    mistake, words = REFUSALS[case]

    run = controller.run("converge", {**DECLARATION, **mistake})

    assert run.recap.failures == 1, run.output
    message = next(str(task.result.get("msg")) for task in reversed(run.tasks) if task.failed)
    assert [word for word in words if word not in message] == [], message
    assert "Traceback" not in run.output
    assert guest.fingerprint().changes_since(faulty.fingerprint) == {}


def test_check_mode_shows_the_plan_and_changes_nothing(faulty: Before, plan: Run, guest: Guest) -> None:
    assert "Layout: platform 0-1; vswitch none; isolated none; application 2-7" in plan.output
    assert "needs kubelet_restart (given)" in plan.output
    assert plan.recap.changed > 0
    assert len(plan.output.splitlines()) <= 120, plan.output
    assert guest.fingerprint().changes_since(faulty.fingerprint) == {}


def test_converge_from_the_tarball_mends_the_host_in_place(faulty: Before, converged: Run, guest: Guest) -> None:
    assert_split_holds(guest, faulty)
    assert guest.host.service("kubelet").is_running


def test_check_mode_predicted_the_real_run(plan: Run, converged: Run) -> None:
    planned = {step["module"] for step in plan.results("_plan")[0]["calls"]}
    changed = {task.action for task in converged.tasks if task.result.get("changed") and task.ran_on_host}

    assert changed == planned


def test_node_shows_exactly_the_planned_allocatable(plan: Run, converged: Run, guest: Guest) -> None:
    planned = Resources(*map(int, re.search(r"Allocatable planned: cpu (\d+), memory (\d+)Ki", plan.output).groups()))
    wait_until(lambda: guest.allocatable().cpu < 8, "the Node to show a reservation")

    node = json.loads(guest.cluster.kubectl("get", "node", guest.name, "--output=json"))

    assert Resources.parse(node["status"]["allocatable"]) == planned == right_allocatable(guest)


def test_busy_pod_is_no_longer_throttled(converged: Run, guest: Guest) -> None:
    assert guest.throttled_periods_under_load() == 0


def test_second_run_changes_nothing_and_costs_one_task(converged: Run, guest: Guest, controller: Controller) -> None:
    before = guest.fingerprint()

    second = controller.run("converge", DECLARATION, arguments=["-vvv"]).succeeded()

    assert second.recap.changed == 0, second.output
    assert re.findall(r"Using module file .*/(\w+)\.py", second.output) == ["cpu_split_info"]
    assert guest.fingerprint().changes_since(before) == {}


def test_split_outlives_a_reload_and_a_kubelet_restart(
    faulty: Before, converged: Run, guest: Guest, controller: Controller
) -> None:
    guest.run("systemctl daemon-reload")
    assert_split_holds(guest, faulty)

    guest.restart_kubelet()

    # The audit comes first, which gives the new kubelet time to undo something.
    controller.run("audit", DECLARATION).succeeded()
    assert_split_holds(guest, faulty)
    assert guest.allocatable() == right_allocatable(guest)


def test_converge_from_git_frees_pods_from_a_narrow_slice(
    faulty: Before, converged: Run, guest: Guest, from_git: Controller
) -> None:
    faults.trap_pods_in_slice(guest)
    trapped = guest.witness()
    assert set(trapped.pod_cpus.values()) == {PLATFORM}

    from_git.run("converge", {**DECLARATION, "coresplit_allow": []}).succeeded()

    assert_split_holds(guest, faulty)
    assert guest.witness().kubelet == trapped.kubelet


def test_converge_frees_pods_from_a_pinned_runtime(
    faulty: Before, converged: Run, guest: Guest, controller: Controller
) -> None:
    faults.trap_pods_by_runtime(guest)
    trapped = guest.witness()
    assert trapped.pods["trapped"].cpus == PLATFORM

    controller.run("converge", {**DECLARATION, "coresplit_allow": []}).succeeded()
    guest.create_pod("newcomer", limits={"cpu": "200m"})

    assert_split_holds(guest, faulty)
    freed = guest.witness()
    assert freed.kubelet == trapped.kubelet
    assert freed.container_pids["trapped/main"] == trapped.container_pids["trapped/main"]
    assert freed.pods["newcomer"].cpus == EVERY_CPU
