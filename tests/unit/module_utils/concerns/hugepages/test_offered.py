"""The kubelet is restarted whenever it started before the counts changed, whichever witness there is."""

import time
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.hugepages import module
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.hugepages.concern import Hugepages
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._engine.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._host.apiserver import NODE_SNAPSHOT, node_snapshot
from ansible_collections.coresplit.aio.plugins.module_utils._host.pages import kernel
from ansible_collections.coresplit.aio.plugins.module_utils._host.pages.offered import offered
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import CONFIG, audit, capture, kubeadm
from support.low_latency import FLAGS, RIGHT, PageKernel, call, host, pool, set_pages


@pytest.fixture(autouse=True)
def _unbounded(tree):
    """As a real kubelet 1.34 leaves the pods' cgroup."""
    tree.cgroup(host(tree).root, {"hugetlb.2MB.max": "max", "hugetlb.1GB.max": "max"})


def restarts(root, pages):
    return any(step["stage"] == "kubelet" for step in audit(root, **RIGHT, hugepages=pages)["steps"])


def node(small=0, big=0, by_size=True, millicores=6000):
    pages = {"hugepages-2Mi": small * 2 * MI, "hugepages-1Gi": big * GI}
    memory = 15 * GI - 100 * MI - sum(pages.values())
    return Node("edge-0", {}, True, millicores, memory, (), allocatable=pages if by_size else {})


@pytest.mark.parametrize(("had", "wanted"), [(0, 64), (64, 0), (64, 32)])
def test_with_no_witness_in_this_run_and_in_a_later_one(tree, tmp_path_factory, had, wanted):
    set_pages(tree, 0, "2M", had)
    pages, archive = {"2Mi": {0: wanted}}, tmp_path_factory.mktemp("capture") / "host.tar.gz"
    assert not restarts(tree.root, {"2Mi": {0: had}})
    assert restarts(tree.root, pages)

    call(module.run, PageKernel(tree), {"pages": pages})
    archive.write_bytes(capture(tree.root))
    assert restarts(tree.root, pages)
    assert restarts(archive, pages)

    tree.path("/proc/700").rename(tree.path("/proc/701"))
    command = ["/usr/bin/kubelet", f"--config={CONFIG}", *FLAGS.split()]
    tree.process(701, "kubelet", "0-1", "/system.slice/kubelet.service", command=command)
    assert not restarts(tree.root, pages)


def test_counts_that_have_come_back_need_no_restart(tree):
    for count in (8, 0):
        call(module.run, PageKernel(tree), {"pages": {"2Mi": count}})
    assert not restarts(tree.root, {"2Mi": 0})


@pytest.mark.parametrize(
    ("shown", "behind"),
    [
        (node(512), False),
        (node(), True),
        (node(big=1), True),
        (node(by_size=False), True),
        (node(512, by_size=False), False),
    ],
)
def test_the_node_shows_pages_that_someone_else_changed(tree, shown, behind):
    set_pages(tree, 0, "2M", 512)
    tree.write(NODE_SNAPSHOT, node_snapshot(shown))
    assert restarts(tree.root, {"2Mi": {0: 512}}) == behind
    assert ("allocatable-differs" in audit(tree.root, **RIGHT)["findings"]) == behind


def test_a_difference_in_cpus_is_a_finding_too(tree):
    tree.write(NODE_SNAPSHOT, node_snapshot(node(millicores=4000)))
    finding = audit(tree.root, **RIGHT)["findings"]["allocatable-differs"]
    assert finding["evidence"] == ["The Node offers 4 CPUs, and pods have 6"]


@pytest.mark.parametrize(("later", "pages"), [(-5, 64), (5, 0)])
def test_a_node_counts_only_once_this_kubelet_has_updated_it(tree, later, pages):
    set_pages(tree, 0, "2M", 64)
    machine, now = tree.machine(), time.time()
    found = observe(machine)
    found = replace(found, kubelet=replace(found.kubelet, started_at=now), node=replace(node(), heartbeat=now + later))
    assert offered(machine, found, kernel.read_pools(machine))[2 * MI] == pages


def test_surplus_pages_cause_no_restart(tree):
    set_pages(tree, 0, "2M", 70)
    tree.write(f"{pool(0, '2M')}/surplus_hugepages", "6\n").write(NODE_SNAPSHOT, node_snapshot(node(68)))
    assert not restarts(tree.root, {"2Mi": {0: 64}})


def test_pages_go_only_where_there_is_memory_beside_the_reservation(tree):
    with pytest.raises(Refusal, match="on NUMA node 0, which has 8192Mi, and 3072Mi is reserved there"):
        audit(tree.root, **{**RIGHT, "platform_memory": {0: "3Gi"}}, hugepages={"1Gi": {0: 6}})

    tree.write("/sys/devices/system/node/node0/meminfo", "Node 0 MemTotal: 0 kB\n")
    for pages in (8, {0: 0, 1: 8}):
        assert call(module.run, PageKernel(tree), {"pages": {"2Mi": pages}})[0]["pages"] == {"2Mi": {"1": 8}}
    with pytest.raises(Refusal, match="node 0, which has no memory here"):
        call(module.run, PageKernel(tree), {"pages": {"2Mi": {0: 1}}})


def test_going_back_knows_the_counts_that_the_host_had(tree):
    set_pages(tree, 0, "2M", 5)
    set_pages(tree, 1, "2M", 3)
    machine, pages = PageKernel(tree), {"2Mi": {"0": 9, "1": 3}}
    call(module.run, machine, {"pages": pages})
    state = replace(record.load(machine), applied=Applied({"hugepages": pages}, {}, CpuSet(range(8))))
    assert Hugepages().earlier_values(observe(machine), state) == {"hugepages": {"2Mi": {"0": 5, "1": 3}}}


def test_pages_crowd_out_reserved_memory_only_where_the_same_run_moves_it(tree):
    static = "memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 0, limits: {memory: 1124Mi}}]\n"
    kubeadm(tree, FLAGS, static)
    pages = {"1Gi": {0: 7}}
    with pytest.raises(Refusal, match="1124Mi is reserved there"):
        call(module.run, PageKernel(tree), {"pages": pages})
    with pytest.raises(Refusal, match="1124Mi is reserved there"):
        audit(tree.root, **RIGHT, hugepages=pages, only=["hugepages"])

    step = next(step for step in audit(tree.root, **RIGHT, hugepages=pages)["steps"] if step["stage"] == "kubelet")
    assert "--reserved-memory=0:memory=1Gi\n--reserved-memory=1:memory=100Mi\n" in step["diff"][0]["after"]
