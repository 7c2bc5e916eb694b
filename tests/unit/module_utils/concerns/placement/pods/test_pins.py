"""What someone chose for a pod is left alone, or is named and needs consent."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns import registry
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.concern import PlanContext
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit, capture, kubeadm
from support.kernels import V1, V2, Kernel
from support.kubelets import CHECKPOINT
from support.pods import PodTree
from support.slices import Slices, run_cpusets

PLAIN = {"platform_cpus": "0-1", "platform_memory": "2Gi"}
SWITCH = {**PLAIN, "vswitch_cpus": "6-7"}
STATIC = {**SWITCH, "cpu_manager_policy": "static"}
REGISTRATION = "/var/lib/kubelet/plugins_registry/dra.cpu-reg.sock"


class Node:
    """A host whose kubelet already has the settings that `options` declare."""

    def __init__(self, tree, version, options=PLAIN, flags=""):
        self.tree, self.options, self.unified = tree.memory(), options, version == "v2"
        if self.unified:
            self.kernel = Slices(tree)
            self.pods = self.kernel.pods
        else:
            tree.cpus().cgroup("/", {"cpuset.cpus": "0-7", "cpuset.mems": 0}, "cpuset")
            self.kernel, self.pods = Kernel(tree), PodTree(tree, version, "cgroupfs")
        reserved = "0-1" if options == PLAIN else "0-1,6-7"
        policy = options.get("cpu_manager_policy", "none")
        kubeadm(tree, f"--reserved-cpus={reserved} --system-reserved=memory=2Gi --cpu-manager-policy={policy} {flags}")
        if policy == "static":
            self.checkpoint("0-7")

    def add(self, title, cpus=None, qos="Burstable"):
        namespace, name = title.split("/")
        return self.pods.add(name, namespace, qos, {"app": {"cpus": cpus}})

    def run(self, pod, name, mask, threads=(), pid=3000):
        cgroup = pod.cgroups["app"]
        self.tree.process(pid, name, mask, cgroup, cpuset=None if self.unified else cgroup, threads=threads)

    def checkpoint(self, shared, entries=None):
        self.tree.write(CHECKPOINT, json.dumps({"policyName": "static", "defaultCpuSet": shared, "entries": entries}))

    def step(self, **more):
        steps = audit(self.tree.root, **{**self.options, **more})["steps"]
        return next((step for step in steps if step["stage"] == "pods"), None)

    def findings(self, **more):
        return audit(self.tree.root, **{**self.options, **more}, plan=False)["findings"]

    def converge(self, **more):
        run_cpusets(self.kernel, *self.step(**more)["args"]["cgroups"])

    def boot(self):
        host, concern = observe(self.kernel), registry.named("pods")
        declaration = registry.declare(registry.read_options(self.options), host)
        context = PlanContext(self.kernel, host, declaration, host.lay_out(declaration), ["pods"], at_boot=True)
        for step in concern.plan(context):
            run_cpusets(self.kernel, *step.args["cgroups"])

    def reset(self):
        session = Session(self.kernel)
        session.recording = False
        cpusets.undo(session, observe(self.kernel), record.load(self.kernel))


def details(step):
    return {pod["name"]: pod["detail"] for pod in step["affected_pods"]}


@pytest.fixture(params=["v1", "v2"])
def version(request):
    return request.param


def test_a_containers_cpuset_is_widened_only_with_consent(tree, version):
    node = Node(tree, version)
    du = node.add("ran/du-0", "4-5")
    node.add("shop/web")

    step = node.step()

    assert details(step) == {"du-0": "container app is pinned to CPUs 4-5; the pod goes to CPUs 0-7"}
    assert step["needs"] == ["pod_move"]
    node.converge()
    assert node.kernel.cpus(du.cgroups["app"]) == "0-7"


def test_a_container_on_exactly_the_platform_cpus_is_named_and_freed_with_no_consent(tree, version):
    node = Node(tree, version)
    node.add("shop/web", "0-1")
    assert (details(node.step()), node.step()["needs"]) == ({"web": "to CPUs 0-7"}, [])


@pytest.mark.parametrize("policy", ["none", "static"])
@pytest.mark.parametrize(("cpus", "asks"), [("0-5,7", False), ("1-5", True)])
def test_a_shared_pool_that_the_static_policy_left_behind_is_no_pin(tree, policy, cpus, asks):
    node = Node(tree, "v2")
    web = node.add("shop/web")
    node.converge(labels={"openstack-compute-node": "enabled"})
    tree.write(f"/sys/fs/cgroup{web.cgroups['app']}/cpuset.cpus", cpus)

    steps = audit(tree.root, **PLAIN, cpu_manager_policy=policy)["steps"]

    assert any("pod_move" in step["needs"] for step in steps) == asks


def test_a_list_that_is_wider_than_the_pods_does_not_outlast_a_reset(tree):
    node = Node(tree, "v2")
    web = node.add("shop/web", "0-5,7")
    node.converge(labels={"openstack-compute-node": "enabled"})
    node.reset()
    assert node.kernel.cpus(web.cgroups["app"]) == "0-7"


def test_a_platform_pod_keeps_a_cpuset_of_the_platform_cpus(tree, version):
    node = Node(tree, version)
    etcd, web = node.add("kube-system/etcd", "0-1"), node.add("shop/web", "0-1")
    node.converge()
    assert [node.kernel.cpus(pod.cgroups["app"]) for pod in (etcd, web)] == ["0-1", "0-7"]
    assert node.step() is None


@pytest.mark.parametrize("program", ["dracpu", "nri-resource-po", None])
@pytest.mark.parametrize("cpus", ["4-5", "0-1"])
def test_another_writers_cpusets_are_left_and_are_no_trouble(tree, version, program, cpus, tmp_path):
    node = Node(tree, version)
    node.add("ran/du-0", cpus)
    if program:
        node.run(node.add("kube-system/driver"), program, "0-7")
    else:
        tree.write(REGISTRATION)

    assert node.step() is None
    assert not {"pod-cpus-differ", "pods-confined-to-platform"} & set(node.findings())
    (tmp_path / "capture.tar.gz").write_bytes(capture(tree.root))
    assert audit(tmp_path / "capture.tar.gz", **PLAIN)["findings"]["cpusets-left-alone"]["severity"] == "info"


def test_another_writers_container_that_would_lose_a_cpu_needs_consent(tree, version):
    node = Node(tree.write(REGISTRATION), version, SWITCH)
    kept, cut = node.add("ran/kept", "2-3"), node.add("ran/cut", "5-6")

    step = node.step()

    assert step["needs"] == ["pod_move"]
    assert [name for name, detail in details(step).items() if "pinned" in detail] == ["cut"]
    node.converge()
    assert [node.kernel.cpus(pod.cgroups["app"]) for pod in (kept, cut)] == ["2-3", "5-6" if node.unified else "5"]


def test_the_boot_service_and_reset_leave_a_containers_cpuset(tree, version):
    node = Node(tree, version, SWITCH)
    du, web = node.add("ran/du-0", "4-5"), node.add("shop/web", qos="Guaranteed")

    node.boot()
    assert (node.kernel.cpus(du.cgroups["app"]), node.kernel.cpus(web.cgroup)) == ("4-5", "0-5")
    node.reset()
    assert (node.kernel.cpus(du.cgroups["app"]), node.kernel.cpus(web.cgroup)) == ("4-5", "0-7")


@pytest.mark.parametrize("below", ["/housekeeping", "/container/housekeeping", "/container/a/b"])
def test_a_cpuset_inside_a_container_is_its_own(tree, version, below):
    node = Node(tree, version, SWITCH)
    container = node.add("vms/launcher").cgroups["app"]
    for depth in range(2, below.count("/") + 1):
        node.pods.cgroup(container + "/".join(below.split("/")[:depth]))
    node.pods.cgroup(container + below, "5")

    assert node.step()["needs"] == []
    node.converge()
    node.reset()
    assert node.kernel.cpus(container + below) == "5"
    node.pods.cgroup(container + below, "7")
    assert "is pinned to CPUs 7" in details(node.step())["launcher"]


@pytest.mark.parametrize(("mask", "needs"), [("6", ["pod_move"]), ("5-6", ["pod_move"]), ("4", []), ("0-7", [])])
def test_a_thread_that_would_lose_a_pinned_cpu_needs_consent(tree, version, mask, needs):
    node = Node(tree, version, SWITCH)
    node.run(node.add("ran/du-0"), "du", "0-7", [(3001, "l1-worker", mask)])
    step = node.step()
    assert step["needs"] == needs
    assert (f"thread l1-worker of du is pinned to CPUs {mask};" in details(step)["du-0"]) == bool(needs)


def test_a_mask_that_the_runtime_handed_on_is_no_pin(tree):
    node = Node(tree, "v2", SWITCH)
    tree.cgroup("/system.slice/containerd.service").process(60, "containerd", "6-7", "/system.slice/containerd.service")
    node.run(node.add("shop/web"), "nginx", "6-7")
    assert node.step()["needs"] == []


def test_a_switch_in_a_pod_is_told_how_to_keep_its_cpus_and_that_works(tree):
    node = Node(tree, "v2", {**SWITCH, "pod_placement": "pools"})
    switch, dns = node.add("kube-system/ovs-1"), node.add("kube-system/dns")
    node.run(switch, "ovs-vswitchd", "0-7", [(3001, "pmd-c06/id:8", "6"), (3002, "pmd-c07/id:9", "7")])
    (warning,) = node.step()["warnings"]
    assert warning.endswith('isolated_pods: {"kube-system/ovs-1": "6-7"}.')

    given = {"isolated_pods": {"kube-system/ovs-*": "6-7"}}
    assert (node.step(**given)["warnings"], details(node.step(**given))["ovs-1"]) == ([], "to CPUs 0-1,6-7")
    node.converge(**given)
    assert [node.kernel.effective(pod.cgroups["app"]) for pod in (switch, dns)] == ["0-1,6-7", "0-1"]
    assert not {"pod-outside-pool", "pod-matches-two-pools", "pods-on-vswitch"} & set(node.findings(**given))


def test_the_plan_says_that_isolated_pods_needs_pools(tree, version):
    node = Node(tree, version, {**PLAIN, "isolated_cpus": "6-7", "isolated_pods": ["ran/du-*"]})
    node.add("ran/du-0")
    (warning,) = node.step()["warnings"]
    assert "every pod is kept off isolated CPUs 6-7, even those that match ran/du-*" in warning


def test_under_static_shared_pods_are_kept_off_the_vswitch_and_exclusive_ones_stay(tree):
    node = Node(tree, "v2", STATIC)
    web, whole = node.add("shop/web", "0-3,6-7"), node.add("ran/whole", "4-5", "Guaranteed")
    node.checkpoint("0-3,6-7", {whole.uid: {"app": "4-5"}})
    assert node.findings()["pods-on-vswitch"]["severity"] == "error"
    assert (details(node.step()), node.step()["needs"]) == ({"web": "to CPUs 0-5"}, [])

    node.converge()

    later = node.kernel.add("shop/later", "Guaranteed")
    assert [node.kernel.effective(pod.cgroups["app"]) for pod in (web, whole, later)] == ["0-3", "4-5", "0-5"]
    assert node.kernel.cpus(web.cgroups["app"]) == "0-3,6-7"
    assert (node.step(), "pods-on-vswitch" in node.findings()) == (None, False)


def test_under_static_a_restart_lifts_the_limit_only_for_cpus_that_the_kubelet_gains(tree):
    node = Node(tree, "v2", STATIC)
    node.add("shop/web", "0-7")
    node.converge()

    def planned(**options):
        steps = audit(tree.root, **{**STATIC, **options})["steps"]
        return {
            step["stage"]: step["args"]["cgroups"][0]["cpus"] for step in steps if step["stage"] in ("widen", "pods")
        }

    assert planned(platform_memory="3Gi") == {}
    assert planned(vswitch_cpus="4-5") == {"widen": "0-7", "pods": "0-3,6-7"}


def test_pins_that_a_restarted_kubelet_would_undo_are_named(tree, version):
    node = Node(tree, version, STATIC)
    node.run(node.add("kube-system/ovs-1"), "ovs-vswitchd", "0-7", [(3001, "pmd-c06/id:8", "6")])
    node.add("shop/web")

    step = node.step(strict_reservation=True)

    pinned = "thread pmd-c06/id:8 of ovs-vswitchd is pinned to CPUs 6; the kubelet will choose among CPUs 2-5"
    assert (details(step), step["needs"], len(step["warnings"])) == ({"ovs-1": pinned}, ["pod_move"], 1)


def test_the_static_policy_writes_over_another_writers_cpusets_only_with_consent(tree, version):
    node = Node(tree.write(REGISTRATION), version)
    node.add("ran/du-0", "4-5")
    step = node.step(cpu_manager_policy="static")
    assert (list(details(step)), step["needs"]) == (["du-0"], ["pod_move"])


def test_under_static_the_boot_service_keeps_a_limit_and_never_begins_one(tree):
    node = Node(tree, "v2", STATIC)
    web = node.add("shop/web", "0-7")
    node.boot()
    assert node.kernel.effective(web.cgroups["app"]) == "0-7"
    node.converge()
    node.boot()
    assert node.kernel.effective(web.cgroups["app"]) == "0-5"


def test_under_static_on_v1_it_is_an_error_that_strict_reservation_mends(tree):
    node = Node(tree, "v1", STATIC)
    node.add("shop/web")
    finding = node.findings()["pods-on-vswitch"]
    assert (node.step(), finding["severity"], "strict_reservation" in finding["fix"]) == (None, "error", True)


@pytest.mark.parametrize(
    ("version", "cpus", "message"),
    [("v1", "0-5", "only cgroup v2 with the systemd driver"), ("v2", "0-3", "may give CPUs 4-5 to a container")],
)
def test_under_static_the_module_refuses_a_limit_that_the_kubelet_would_cross(tree, version, cpus, message):
    node = Node(tree, version, STATIC)
    with pytest.raises(Refusal, match=message):
        run_cpusets(node.kernel, {"workload": "pods", "cpus": cpus})


@pytest.mark.parametrize("placement", ["floating", "pools"])
def test_a_partitions_cpus_are_in_use_by_its_pod(tree, placement):
    node = Node(tree, "v2", {**STATIC, "pod_placement": placement})
    du = node.add("ran/du-0", "4-5", "Guaranteed")
    node.add("shop/web", "0-3,6-7")
    node.checkpoint("0-3,6-7", {du.uid: {"app": "4-5"}})
    node.converge()
    before = set(node.findings())
    for file in tree.path(V2).rglob("cpuset.cpus.effective"):
        if file.parent != tree.path(V2 + du.cgroups["app"]):
            file.write_text(file.read_text().replace("-5", "-3").replace("0-7", "0-3,6-7"))
    tree.write(f"{V2}{du.cgroups['app']}/cpuset.cpus.partition", "isolated\n")

    assert (node.step(), set(node.findings())) == (None, before)


def test_a_v1_reset_with_cpus_offline_is_refused_before_any_write(tree):
    node = Node(tree, "v1", SWITCH)
    node.add("shop/web")
    node.converge()
    tree.write("/sys/devices/system/cpu/online", "0-5\n").write(f"{V1}/cpuset.cpus", "0-5\n")
    before = tree.snapshot()
    with pytest.raises(Refusal, match=r"CPUs 6-7 are offline.*Bring them online"):
        node.reset()
    assert tree.snapshot() == before
