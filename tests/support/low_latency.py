"""A tree with huge pages and NICs, laid out as Linux 6.12 does, and a kubelet that has counted the pages."""

from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

from support.cases import kubeadm
from support.pods import PodTree
from support.trees import FakeMachine

SIZES = {"2M": 2048, "1G": 1048576}
FLAGS = "--reserved-cpus=0-1 --system-reserved=memory=1Gi"
RIGHT = {"platform_cpus": "0-1", "platform_memory": "1Gi", "manage": ["kubelet"]}


def pool(node, size):
    return f"/sys/devices/system/node/node{node}/hugepages/hugepages-{SIZES[size]}kB"


def set_pages(tree, node, size, count, in_use=0):
    tree.write(f"{pool(node, size)}/nr_hugepages", f"{count}\n").write(f"{pool(node, size)}/surplus_hugepages", "0\n")
    tree.write(f"{pool(node, size)}/free_hugepages", f"{count - in_use}\n")
    total = sum(int(file.read_text()) for file in tree.root.glob(f"sys/devices/**/*-{SIZES[size]}kB/nr_hugepages"))
    tree.write(f"/sys/kernel/mm/hugepages/hugepages-{SIZES[size]}kB/nr_hugepages", f"{total}\n")


def counts(tree, size):
    return [int(tree.read(f"{pool(node, size)}/nr_hugepages")) for node in (0, 1)]


def host(tree):
    """16 GiB on two nodes, with no pages yet. Returns its pods."""
    pods = PodTree(tree.cpus().memory())
    tree.write("/proc/meminfo", f"MemTotal:       {16 << 20} kB\nMemAvailable:   {14 << 20} kB\n")
    for node in (0, 1):
        tree.write(f"/sys/devices/system/node/node{node}/meminfo", f"Node {node} MemTotal:       {8 << 20} kB\n")
        for size in SIZES:
            set_pages(tree, node, size, 0)
    tree.cgroup(pods.root, {"hugetlb.2MB.max": 0, "hugetlb.1GB.max": 0})
    tree.write("/proc/sys/kernel/osrelease", "6.12.48+deb13-amd64\n").write(
        "/proc/sys/kernel/random/boot_id", "first\n"
    )
    nic(tree, "ens1f0", "0000:18:00.0", 0)
    nic(tree, "ens2f0", "0000:af:00.0", 1, irqs=(40, 41))
    kubeadm(tree, FLAGS)
    return pods


def nic(tree, name, address, node, irqs=()):
    folder = f"/sys/devices/pci0000:00/{address}"
    tree.write(f"{folder}/numa_node", f"{node}\n")
    for number in irqs:
        tree.write(f"{folder}/msi_irqs/{number}", "msix\n")
        tree.write(f"/proc/irq/{number}/smp_affinity_list", "0-7\n").path(f"/proc/irq/{number}/mlx5_comp0").mkdir()
    for link in (f"/sys/bus/pci/devices/{address}", f"/sys/class/net/{name}/device"):
        tree.path(link).parent.mkdir(parents=True, exist_ok=True)
        tree.path(link).symlink_to(f"../../../devices/pci0000:00/{address}")


class PageKernel(FakeMachine):
    """It takes any count, and finds at most `most` pages on a node."""

    def __init__(self, tree, most=None, respond=lambda command: b""):
        super().__init__(tree.root, respond)
        self.tree, self.most = tree, most or {}

    def set_value(self, path, value):
        for node in (0, 1):
            for size in SIZES:
                if path == f"{pool(node, size)}/nr_hugepages":
                    return set_pages(self.tree, node, size, min(int(value), self.most.get((node, size), int(value))))
        return super().set_value(path, value)


def call(run, machine, params, check=False):
    """A module's result, with its session."""
    session = Session(machine, check_mode=check)
    try:
        return run(session, params), session
    finally:
        session.unlock()
