"""A host that release 1.0.0 converged. The tests run in file order, once on each guest."""

from types import SimpleNamespace

import pytest
from lab import installs
from lab.waiting import wait_until
from support.guests import DISRUPT, MEMORY, assert_allocatable, assert_placed, audit, start_vswitch

RELEASE_1_0_0 = "1e88346"
SPLIT = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_vswitch_cores": 1, "coresplit_cfs_quota": "disabled"}
POLICY = {"modern": "static", "legacy": "none"}


@pytest.fixture(scope="module", params=POLICY)
def setup(request):
    return request.param


@pytest.fixture(scope="module")
def guests(lab, setup):
    return lab.use(setup)


@pytest.fixture(scope="module")
def old(setup, guest, controller, tmp_path_factory):
    guest.run("systemctl enable --now irqbalance")
    start_vswitch(guest, "enable --now")
    original = guest.fingerprint()
    release = controller.using(installs.released(tmp_path_factory.mktemp("release"), RELEASE_1_0_0))
    variables = {**SPLIT, "coresplit_cpu_manager_policy": POLICY[setup]}
    release.run("converge", {**variables, **DISRUPT}).succeeded()
    guest.wait_for_boot_service()
    if POLICY[setup] == "static":
        wait_until(lambda: guest.witness().pod_cpus["guaranteed"] not in ("0-7", "0-1,4-7"), "an exclusive CPU")
    return SimpleNamespace(variables=variables, original=original, seen=guest.witness(), facts=guest.fingerprint())


def test_converge_restarts_nothing_and_moves_nothing(old, guest, controller):
    controller.run("converge", {**old.variables, "coresplit_allow": []}).succeeded()

    seen = guest.witness()
    assert (seen.kubelet, seen.container_pids) == (old.seen.kubelet, old.seen.container_pids)
    assert (seen.pod_cpus, seen.daemon_cpus) == (old.seen.pod_cpus, old.seen.daemon_cpus)
    # Only the collection's own program, units and record are renewed. irqbalance goes on within the platform CPUs.
    changes = guest.fingerprint().changes_since(old.facts)
    balanced = {key for key, pair in changes.items() if key.startswith("irq:") and set(pair) <= {"0", "1", "0-1"}}
    assert {key: pair for key, pair in changes.items() if "coresplit" not in key and key not in balanced} == {}


def test_the_audit_then_asks_for_no_converge(old, setup, controller):
    # Without strict reservation, the static policy lets shared pods onto the vswitch's CPUs.
    expected = {"pods-on-vswitch": "warning"} if POLICY[setup] == "static" else {}
    assert {
        name: each["severity"] for name, each in audit(controller).items() if each["severity"] != "info"
    } == expected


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
