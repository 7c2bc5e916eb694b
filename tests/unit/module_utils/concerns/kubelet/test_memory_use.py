"""Less memory for pods is judged by what they use, on a host of 16 GiB."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet import module as reserved
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._engine.capture import capture
from ansible_collections.coresplit.aio.plugins.module_utils._host.memory_use import (
    MemoryUse,
    read_memory_use,
    short_of_free_memory,
    short_under_limit,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._host.roots import open_root
from support.kubelets import KubeletHost, kubeadm_files
from support.pods import PodTree

VERSIONS = pytest.mark.parametrize("version", ["v1", "v2"])


def charge(tree, version, cgroup, held, cache=0, shared=0):
    total, half = held + cache + shared, cache // 2
    if version == "v2":
        stat = f"anon {held}\nfile {cache + shared}\nshmem {shared}\nactive_file {half}\ninactive_file {half}"
        tree.cgroup(cgroup, {"memory.current": total, "memory.stat": stat})
    else:
        stat = f"rss 0\ntotal_rss {held}\ntotal_shmem {shared}\ntotal_active_file {half}\ntotal_inactive_file {half}"
        tree.cgroup(cgroup, {"memory.usage_in_bytes": total, "memory.stat": stat}, "memory")


def host_with(tree, version, flags="", **used):
    """Each pod is (QoS class, held, cache, shared), and has a small limit, so that its request is known to fit."""
    host = KubeletHost(tree, kubeadm_files(extra=flags)).start()
    pods = PodTree(tree, version)
    for name, (qos, *amounts) in used.items():
        charge(tree, version, pods.add(name, qos=qos, memory=MI).cgroup, *amounts)
    charge(tree, version, pods.root, *map(sum, zip(*(amounts for _qos, *amounts in used.values()))))
    return host


def named(host, memory):
    found = reserved.plan(host.machine, observe(host.machine), {"reserved_memory": memory})
    assert ("pod_disruption" in found.needs) == bool(found.affected_pods)
    return [(pod.name, pod.reason) for pod in found.affected_pods]


@VERSIONS
@pytest.mark.parametrize(
    ("amounts", "memory", "harmed"),
    [
        ((6 * GI, 0, 0), "11Gi", True),
        ((0, 0, 6 * GI), "11Gi", True),
        ((4800 * MI, 0, 0), "11Gi", True),  # It fits, but with no margin.
        ((GI, 12 * GI, 0), "11Gi", False),
        ((6 * GI, 0, 0), "4Gi", False),
    ],
)
def test_a_lower_limit_is_judged_by_what_cannot_be_reclaimed(tree, version, amounts, memory, harmed):
    host = host_with(tree, version, web=("Burstable", *amounts))
    assert named(host, memory) == [("web", "may fail")] * harmed


@pytest.mark.parametrize(("web", "names"), [(3 * GI, ["web"]), (100 * MI, ["db", "web"])])
def test_guaranteed_pods_are_named_only_if_the_others_cannot_make_room(tree, web, names):
    host = host_with(tree, "v2", db=("Guaranteed", 6 * GI - web, 0, 0), web=("BestEffort", web, 0, 0))
    assert [name for name, _reason in named(host, "11Gi")] == names


def test_a_kubelet_that_sets_no_limit_kills_no_pod_by_it(tree):
    assert named(host_with(tree, "v2", "--enforce-node-allocatable=none", web=("Burstable", 6 * GI)), "11Gi") == []


def test_a_limit_that_does_not_fall_asks_nothing_of_a_full_host():
    assert short_under_limit(MemoryUse(16 * GI, limit=8 * GI, all_pods=8 * GI, pods=[(None, 0)]), 8 * GI) == []


@VERSIONS
@pytest.mark.parametrize(("taken", "harmed"), [(0, False), (GI, False), (3 * GI - 97 * MI, True)])
def test_huge_pages_must_leave_some_memory_available(tree, version, taken, harmed):
    host = host_with(tree, version, web=("Burstable", GI))
    tree.write("/proc/meminfo", f"MemTotal: {4 << 20} kB\nMemAvailable: {3 << 20} kB\n")
    found = short_of_free_memory(read_memory_use(host.machine, observe(host.machine)), taken)
    cause = "huge pages leave the host 97Mi of available memory, under 256Mi; it uses 1Gi"
    assert list(map(str, found)) == [f"default/web (may fail: {cause})"] * harmed


def test_a_copy_without_the_counters_names_no_pod(tree):
    host = KubeletHost(tree, kubeadm_files()).start()
    PodTree(tree).add("web", memory=MI)
    assert named(host, "11Gi") == []


@VERSIONS
def test_a_capture_keeps_what_pods_use(tree, tmp_path_factory, version):
    host_with(tree, version, web=("Burstable", 6 * GI))
    archive = tmp_path_factory.mktemp("capture") / "edge.tar.gz"
    archive.write_bytes(capture(str(tree.root)))
    machine = open_root(str(archive))
    assert read_memory_use(machine, observe(machine)).all_pods == 6 * GI
