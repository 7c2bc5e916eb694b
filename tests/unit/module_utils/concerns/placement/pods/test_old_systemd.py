"""Before systemd 252, the slices that our drop-ins match are ordinary units."""

import posixpath
import shutil

import pytest
from support.kernels import V2
from support.slices import CONTROL, TRANSIENT, Slices, run_cpusets

POOLS = {"workload": "pods", "cpus": "2-5", "pools": {"kube-system": "0-1", "ran/du-*": "6-7"}}
BEST_EFFORT = "/kubepods.slice/kubepods-besteffort.slice"


@pytest.fixture
def slices(tree):
    return Slices(tree, old_systemd=True)


@pytest.mark.parametrize("qos", ["Guaranteed", "Burstable", "BestEffort"])
def test_pods_from_before_and_since_keep_their_pools_through_a_reload(slices, qos):
    before = slices.add("kube-system/old", qos)
    run_cpusets(slices, POOLS)
    since = [slices.add(title, qos) for title in ("kube-system/new", "ran/du-0", "shop/web")]
    run_cpusets(slices, POOLS)

    slices.realise_all()

    assert [slices.effective(pod.cgroups["app"]) for pod in (before, *since)] == ["0-1", "0-1", "6-7", "2-5"]


def test_a_pod_is_placed_before_its_first_container_starts(slices):
    run_cpusets(slices, POOLS)
    pod = slices.add("kube-system/new", containers={})
    run_cpusets(slices, POOLS)
    assert slices.effective(pod.cgroup) == "0-1"


def test_a_class_that_has_had_no_pod_since_boot_is_limited(slices):
    run_cpusets(slices, {"workload": "pods", "cpus": "0-5"})
    slices.pods.cgroup(BEST_EFFORT)
    slices.make_slice(BEST_EFFORT, active=False)
    run_cpusets(slices, {"workload": "pods", "cpus": "0-5"})
    assert slices.effective(BEST_EFFORT) == "0-5"


def test_a_transient_slice_is_never_started(slices):
    unit = posixpath.basename(slices.add("kube-system/dns").cgroup)
    slices.tree.write(f"{TRANSIENT}/{unit}")
    run_cpusets(slices, POOLS)
    assert [command[1] for command in slices.commands if unit in command][:1] == ["set-property"]


def test_what_systemd_saved_for_a_pod_that_ended_is_removed(slices):
    run_cpusets(slices, POOLS)
    ended, running = slices.add("kube-system/etcd", static=True), slices.add("kube-system/dns")
    run_cpusets(slices, POOLS)
    shutil.rmtree(slices.tree.path(V2 + ended.cgroup))
    slices.tree.write(f"{CONTROL}/batch-nightly.slice.d/50-CPUWeight.conf")

    run_cpusets(slices, {**POOLS, "cpus": "2-4"})

    assert slices.folders(CONTROL) == ["batch-nightly.slice.d", f"{posixpath.basename(running.cgroup)}.d"]
