"""A host that an earlier release converged. The tests run in file order, once for each case."""

from types import SimpleNamespace

import pytest
from lab import installs
from lab.waiting import wait_until
from lab.witness import cpu_list, cpus
from support.guests import DISRUPT, MEMORY, assert_allocatable, assert_placed, audit, eventually, start_vswitch

SPLIT = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_vswitch_cores": 1, "coresplit_cfs_quota": "disabled"}
POOLS = {"coresplit_pod_placement": "pools", "coresplit_hugepages": {"2Mi": 64}}
# The release's commit, the set-up and the variables.
CASES = {
    "1.1.0-pools": ("d826ee2", "modern", {**SPLIT, **POOLS}),
    "1.0.0-static": ("1e88346", "modern", {**SPLIT, "coresplit_cpu_manager_policy": "static"}),
    "1.0.0-legacy": ("1e88346", "legacy", {**SPLIT, "coresplit_cpu_manager_policy": "none"}),
}
VSWITCH_CPUS = cpus("2-3")


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(scope="module")
def guests(lab, case):
    return lab.use(case[1])


@pytest.fixture(scope="module")
def old(case, guest, controller, tmp_path_factory):
    commit, _, variables = case
    guest.run("systemctl enable --now irqbalance")
    start_vswitch(guest, "enable --now")
    original = guest.fingerprint()
    release = controller.using(installs.released(tmp_path_factory.mktemp("release"), commit))
    release.run("converge", {**variables, **DISRUPT}).succeeded()
    if "coresplit_hugepages" in variables:
        eventually(lambda: guest.node()["status"]["capacity"]["hugepages-2Mi"], "128Mi")
    guest.wait_for_boot_service()
    if is_static := variables.get("coresplit_cpu_manager_policy") == "static":
        wait_until(lambda: guest.witness().pod_cpus["guaranteed"] not in ("0-7", "0-1,4-7"), "an exclusive CPU")
    seen, facts = guest.witness(), guest.fingerprint()
    return SimpleNamespace(variables=variables, is_static=is_static, original=original, seen=seen, facts=facts)


def test_converge_restarts_nothing_and_moves_pods_only_off_the_vswitch(old, guest, controller):
    controller.run("converge", {**old.variables, "coresplit_allow": []}).succeeded()

    seen = guest.witness()
    assert (seen.kubelet, seen.container_pids) == (old.seen.kubelet, old.seen.container_pids)
    assert seen.pod_cpus == {name: cpu_list(cpus(had) - VSWITCH_CPUS) for name, had in old.seen.pod_cpus.items()}
    assert seen.daemon_cpus == old.seen.daemon_cpus
    # Only the collection's own program, units and record are renewed. irqbalance goes on within the platform CPUs.
    changes = guest.fingerprint().changes_since(old.facts)
    balanced = {key for key, pair in changes.items() if key.startswith("irq:") and set(pair) <= {"0", "1", "0-1"}}
    moved = {key for key in changes if old.is_static and "kubepods" in key}
    assert {key: pair for key, pair in changes.items() if "coresplit" not in key and key not in balanced | moved} == {}


def test_the_audit_then_asks_for_no_converge(old, controller):
    assert [name for name, each in audit(controller).items() if each["severity"] != "info"] == []


def test_reset_restores_the_original(old, guest, controller):
    controller.run("reset", DISRUPT).succeeded()

    ignored = ("mtime:", "kubelet:", "irq:", "file:/run/", "file:/var/lib/kubelet/cpu_manager_state")
    changes = guest.fingerprint().changes_since(old.original, ignore=ignored)
    # The kernel will not empty a populated cpuset, so one that was unset now lists every CPU.
    assert {key: pair for key, pair in changes.items() if pair != (None, "0-7")} == {}
    assert guest.read("/proc/irq/default_smp_affinity") == "ff\n"
    assert_placed(guest, daemons="0-7", pods="0-7")
    assert guest.witness().container_pids == old.seen.container_pids
    assert_allocatable(guest, 8, reserved_ki=100 * 1024)
