import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._system import cgroups


def read(tree):
    return cgroups.read_cgroups(tree.machine(), CpuSet(range(8)))


def test_no_tree(tree):
    assert read(tree) is None


def test_v2_takes_the_kernels_word_or_else_inherits(tree):
    tree.cgroup("a.slice", {"cpuset.cpus": "0-3"}).cgroup("a.slice/off").cgroup("a.slice/apart", {"cpuset.cpus": "6"})
    found = read(tree.cgroup("b.slice", {"cpuset.cpus": "", "cpuset.cpus.effective": "0-5"}))
    assert (found.version, found.driver) == ("v2", None)
    assert [(path, str(cpuset.effective)) for path, cpuset in found.cpusets.items()] == [
        *[("/", "0-7"), ("/a.slice", "0-3"), ("/a.slice/apart", "0-3"), ("/a.slice/off", "0-3"), ("/b.slice", "0-5")]
    ]


@pytest.mark.parametrize(
    ("hierarchy", "root", "version", "driver"),
    [
        ("", "/kubepods.slice", "v2", "systemd"),
        ("", "/k8sinfra.slice/k8sinfra-kubepods.slice", "v2", "systemd"),
        ("cpuset", "/k8s-infra/kubepods", "v1", "cgroupfs"),
        ("cpu,cpuacct", "/kubepods.slice", "v1", "systemd"),
    ],
)
def test_the_pods_root_tells_the_driver(tree, hierarchy, root, version, driver):
    found = read(tree.cgroup(f"{root}/pod1/kubepods", hierarchy=hierarchy))
    assert (found.version, found.driver, found.pod_roots) == (version, driver, (root,))


def test_hybrid_keeps_its_controllers_on_v1(tree):
    machine = tree.cgroup("", hierarchy="unified").cgroup("", hierarchy="cpu").machine()
    assert (cgroups.version(machine), cgroups.mount(machine, "cpu")) == ("hybrid", "/sys/fs/cgroup/cpu")
