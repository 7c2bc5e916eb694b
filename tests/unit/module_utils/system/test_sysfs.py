import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_memory, read_online, read_topology

CPUS, NODES = "/sys/devices/system/cpu", "/sys/devices/system/node"


def cores(tree):
    return [(core.node, str(core.cpus)) for core in read_topology(tree.machine()).cores]


def test_hex_only_masks_and_sparse_ids(tree):
    tree.write(f"{CPUS}/online", "0,2,32,34\n")
    for cpu, mask in {0: "1,00000001", 32: "1,00000001", 2: "4,00000004", 34: "4,00000004"}.items():
        tree.write(f"{CPUS}/cpu{cpu}/topology/thread_siblings", mask)
    tree.write(f"{NODES}/node10/cpumap", "1,00000001").write(f"{NODES}/node2/cpumap", "4,00000004")
    assert cores(tree) == [(2, "2,34"), (10, "0,32")]


def test_no_numa_folder_is_one_node(tree):
    assert cores(tree.cpus(4, nodes=0)) == [(0, "0-1"), (0, "2-3")]


def test_hybrid_cores_and_cpus_in_no_node(tree):
    tree.cpus(4, nodes=0).write(f"{NODES}/node0/cpulist", "1-3").write(f"{NODES}/node1/cpulist", "\n")
    tree.write(f"{CPUS}/cpu0/topology/thread_siblings_list", "0")
    assert cores(tree) == [(0, "1"), (0, "2-3"), (None, "0")]
    assert read_topology(tree.machine()).nodes_with_cpus == [0]


def test_offline_cpus_are_present_and_in_no_core(tree):
    tree.cpus(4).write(f"{CPUS}/online", "0,2-3").write(f"{CPUS}/isolated", "1-2")
    topology = read_topology(tree.machine())
    assert (str(topology.present), str(topology.boot_isolated)) == ("0-3", "2")
    assert cores(tree) == [(0, "0"), (1, "2-3")]


def test_without_a_list_each_cpu_tells_whether_it_is_online(tree):
    tree.cpus(4).write(f"{CPUS}/cpu3/online", "0\n").path(f"{CPUS}/online").unlink()
    assert str(read_online(tree.machine())) == "0-2"


def test_a_tree_that_is_no_host(tree):
    assert read_memory(tree.machine()) is None
    with pytest.raises(Refusal, match="no online CPU"):
        read_topology(tree.machine())


@pytest.mark.parametrize(
    "contents",
    [
        {"/proc/meminfo": "MemTotal: 8388608 kB", "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": 1024},
        {"/proc/meminfo": "MemTotal: 8388608 kB\nHugetlb: 2097152 kB"},
        {"/proc/meminfo": "MemTotal: 8388608 kB\nHugePages_Total: 2\nHugepagesize: 1048576 kB"},
        {
            f"{NODES}/node0/meminfo": "Node 0 MemTotal: 8388608 kB",
            f"{NODES}/node0/hugepages/hugepages-1048576kB/nr_hugepages": 2,
        },
    ],
)
def test_memory_comes_from_whatever_is_there(tree, contents):
    for path, text in contents.items():
        tree.write(path, text)
    memory = read_memory(tree.machine())
    assert (memory.total, memory.hugepages) == (8 * GI, 2 * GI)
