import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Bandwidth, Node, PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import CpuCheckpoint, Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._host.pods import read_pod_specs, read_pods
from ansible_collections.coresplit.aio.plugins.module_utils._system.cgroups import read_cgroups
from support.pods import PodTree


def kubelet(settings=None, **more):
    return Kubelet("kubeadm", (1, 34, 3), None, "kubelet.service", Settings(settings or {}), None, **more)


def read(tree, kubelet=None):
    machine = tree.machine()
    return read_pods(machine, read_cgroups(machine, CpuSet(range(8))), kubelet)


def workers(pod):
    return [container for container in pod.containers if not container.sandbox]


@pytest.mark.parametrize("version", ["v1", "hybrid", "v2"])
@pytest.mark.parametrize("driver", ["systemd", "cgroupfs"])
@pytest.mark.parametrize(("runtime", "root"), [("containerd", "k8s-infra"), ("crio", ""), ("docker", "")])
def test_every_layout(tree, version, driver, runtime, root):
    pods = PodTree(tree, version, driver, runtime, root=root)
    app = {"quota": 20000, "period": 50000, "periods": 9, "throttled": 4, "cpus": "0-1"}
    built = pods.add("a-web", "shop", containers={"my-app": app}, quota=40000)
    pods.add("b", "shop", "Guaranteed", static=True)
    pods.add("c", "shop", "BestEffort")

    web, *_ = found = read(tree)

    assert [(pod.title, pod.qos, pod.static) for pod in found] == [
        ("shop/a-web", "Burstable", False),
        ("shop/b", "Guaranteed", True),
        ("shop/c", "BestEffort", False),
    ]
    assert (web.uid, web.cgroup, str(web.cpus), web.bandwidth.quota_us) == (built.uid, built.cgroup, "0-7", 40000)
    assert len(web.containers) == 2
    assert [(each.id, each.name, each.cgroup, str(each.cpus), each.bandwidth) for each in workers(web)] == [
        (built.ids["my-app"], "my-app", built.cgroups["my-app"], "0-1", Bandwidth(20000, 50000, 9, 4, 4000))
    ]


def test_a_tree_with_only_the_cpu_hierarchy_and_no_logs(tree):
    slices = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod"
    for number in range(21):
        tree.cgroup(f"{slices}{number}_a.slice", {"cpu.cfs_quota_us": 100000 if number == 7 else -1}, "cpu,cpuacct")
    pods = read(tree)
    assert len(pods) == 21
    assert [(pod.title, pod.cpus, pod.bandwidth) for pod in pods if pod.bandwidth.quota_us] == [
        ("7-a", NO_CPUS, Bandwidth(100000))
    ]


def test_two_pod_roots_but_not_a_cluster_inside_a_pod(tree):
    outer = PodTree(tree, "v2", "cgroupfs", root="k8sinfra").add("a")
    PodTree(tree, "v2", "cgroupfs", root="k8sinfra_stx").add("b")
    tree.cgroup(outer.cgroups["app"] + "/kubepods/burstable/pod1-2")
    assert [pod.name for pod in read(tree)] == ["a", "b"]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_nested_cgroup_speaks_for_its_container(tree, version):
    pods = PodTree(tree, version, runtime="crio")
    scope = pods.add("web").cgroups["app"]
    pods.cgroup(f"{scope}/container", cpus="2", quota=5000)
    assert [(each.cgroup, str(each.cpus), each.bandwidth.quota_us) for each in workers(read(tree)[0])] == [
        (scope, "2", 5000)
    ]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_container_under_containerds_own_service(tree, version):
    pods = PodTree(tree, version)
    unit = pods.add("web", containers={}).cgroup.rpartition("/")[2]
    pods.cgroup(f"/system.slice/containerd.service/{unit}:cri-containerd:abc", quota=5000)
    assert [(each.id, each.bandwidth.quota_us) for each in read(tree)[0].containers] == [("abc", 5000)]


def test_the_runtimes_list_finds_a_sandbox_before_any_log_exists(tree):
    pods = PodTree(tree)
    pods.cgroup(pods.add("web", containers={}).cgroup + "/cri-containerd-abc.scope")
    tree.write("/run/containerd/io.containerd.grpc.v1.cri/sandboxes/abc/shm")
    assert [each.sandbox for each in read(tree)[0].containers] == [True]


def test_a_log_name_that_was_cut_still_names_its_container(tree):
    PodTree(tree).add("w" * 200)
    assert "app" in [each.name for each in workers(read(tree)[0])]


def test_exclusive_cpus_by_name_or_else_by_cpuset(tree):
    built = PodTree(tree).add("db", qos="Guaranteed", containers={"db": {"cpus": "2-3"}, "side": {}})
    assignments = {built.uid: {"db": CpuSet([2, 3]), "init": CpuSet([4])}}
    holder = kubelet(cpu_checkpoint=CpuCheckpoint("", "static", assignments=assignments))
    for _ in range(2):
        (pod,) = read(tree, holder)
        assert {each.id: str(each.exclusive) for each in pod.containers if each.exclusive} == {built.ids["db"]: "2-3"}
        assert str(pod.exclusive) == "2-4"
        for log in tree.path("/var/log/containers").iterdir():
            log.unlink()


def test_an_unlimited_cgroup_costs_one_read(tree, monkeypatch):
    PodTree(tree).add("web")
    machine, paths = tree.machine(), []
    cgroups = read_cgroups(machine, CpuSet(range(8)))
    monkeypatch.setattr(machine, "read_bytes", paths.append)
    read_pods(machine, cgroups, None)
    assert len(paths) == 3


@pytest.mark.parametrize(("version", "millicores"), [("v1", 250), ("v2", 258)])
def test_specs_come_from_the_best_source(tree, version, millicores):
    pods = PodTree(tree, version)
    listed = PodSpec(pods.add("listed").uid, "default", "listed", False, 7, 7)
    pods.add("etcd-node-1", "kube-system", static=True)
    pods.add("sure", qos="Guaranteed", millicores=1000, quota=100000, memory=4096)
    pods.add("vague", millicores=250)
    pods.add("idle", qos="BestEffort")
    pods.add("leftover", containers={})
    for name, cpu in (("etcd", "100m"), ("etcd-node", "9")):
        containers = [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]
        manifest = {"metadata": {"name": name, "namespace": "kube-system"}, "spec": {"containers": containers}}
        tree.write(f"/manifests/{name}.json", json.dumps(manifest))
    tree.write("/manifests/broken.yaml", "{")
    holder = kubelet({"staticPodPath": "/manifests"}, node_name="node-1")

    specs = read_pod_specs(tree.machine(), read(tree), Node("node-1", {}, True, 0, 0, (listed,)), holder)

    assert {spec.name: (spec.millicores, spec.memory, spec.static, spec.estimated) for spec in specs} == {
        "listed": (7, 7, False, False),
        "etcd-node-1": (100, 0, True, False),
        "sure": (1000, 4096, False, True),
        "vague": (millicores, None, False, True),
        "idle": (0, 0, False, True),
    }
