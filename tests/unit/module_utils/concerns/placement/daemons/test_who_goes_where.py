"""Exempt units, VMs, users' look-alikes and pinned daemons, from the tree to the plan and back."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.daemons import exempt_threads
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.daemons.concern import Daemons
from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import Cgroups, contains_pods
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.process_groups import group_processes
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import Step
from ansible_collections.coresplit.aio.plugins.module_utils._engine import state
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import affinity
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit, capture, kubeadm
from support.kernels import Kernel
from support.low_latency import call
from support.pods import PodTree
from support.scheduler import Scheduler

UNITS = "/etc/systemd/system"
OVS = "/system.slice/ovs-vswitchd.service"
OVS_DROP_IN = f"{UNITS}/ovs-vswitchd.service.d/zz-coresplit-all.conf"
SESSION = "/user.slice/user-1000.slice/session-3.scope"
MANAGER = "/user.slice/user-1000.slice/user@1000.service"
ID = "ab" * 32


class Node:
    def __init__(self, tree, version):
        self.tree, self.unified = tree.cpus().memory(), version == "v2"
        self.pods = PodTree(tree, version, "systemd")
        self.cgroup("/", "" if self.unified else "0-7")
        self.run(1, "systemd", "/init.scope").run(10, "sshd", "/system.slice/ssh.service")
        self.cgroup("/system.slice/kubelet.service") if self.unified else None
        kubeadm(tree, "--reserved-cpus=0-1", **({} if self.unified else {"cpuset": "/"}))

    def cgroup(self, path, cpus=""):
        files = {"cpuset.cpus": cpus, "cpuset.mems": "0-1"}
        self.tree.cgroup(path, files, "" if self.unified else "cpuset")
        self.tree.path(f"/sys/fs/cgroup/{'' if self.unified else 'cpuset'}{path}/cpuset.effective_cpus").unlink(True)
        return self

    def run(self, pid, name, cgroup, cpus="0-7", uid=None, cpuset="/", **more):
        if self.unified:
            self.tree.cgroup(cgroup)
        self.tree.process(pid, name, cpus, cgroup, cpuset=None if self.unified else cpuset, **more)
        if uid is not None:
            status = f"/proc/{pid}/status"
            self.tree.write(status, self.tree.read(status) + f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}\n")
        return self

    def vswitch(self, lines="", cpus="0-7"):
        self.tree.write("/usr/lib/systemd/system/ovs-vswitchd.service", f"[Service]\nExecStart=/bin/ovs\n{lines}\n")
        threads = [(41, "pmd-c04/id:9", "4"), (42, "handler1", cpus), (43, "chosen", "5-6")]
        return self.run(40, "ovs-vswitchd", OVS, cpus, threads=threads)

    def groups(self, exempt=()):
        return group_processes(observe(self.tree.machine(), api=False).processes, exempt)

    def step(self, stage, **options):
        steps = audit(self.tree.root, platform_cpus="0-1", **options)["steps"]
        return next((step for step in steps if step["stage"] == stage), None)

    def confine(self, **entry):
        kernel = Kernel(self.tree)
        session = Session(kernel)
        cpusets.run(session, {"cgroups": [{"workload": "daemons", "cpus": "0-1", **entry}]})
        session.unlock()
        return kernel

    def mask_exempt(self, cpus="0-1", earlier="", exempt=("ovs-vswitchd.service", "ovsdb-server.service")):
        session = Session(self.tree.machine())
        Daemons().apply(
            session, Step("exempt", "", "", {"cpus": cpus, "earlier_cpus": earlier, "exempt_units": exempt})
        )
        session.unlock()
        return session.changes


@pytest.fixture(params=["v1", "v2"])
def node(tree, request):
    return Node(tree, request.param)


@pytest.fixture
def scheduler(tree, monkeypatch):
    found = Scheduler(tree)
    monkeypatch.setattr(affinity, "set_masks", found.set_masks)
    return found


def test_an_exempt_unit_keeps_only_its_poll_threads_and_its_own_pins(node, scheduler):
    node.vswitch().run(50, "ovsdb-server", "/system.slice/ovsdb-server.service")

    def evidence():
        return " ".join(audit(node.tree.root, platform_cpus="0-1")["findings"]["daemons-off-platform"]["evidence"])

    assert "ovs-vswitchd" in evidence()
    assert "ovsdb-server" in evidence()
    assert node.step("exempt")["diff"]

    assert node.mask_exempt()

    assert scheduler.masks(40, 41, 42, 43, 50) == ["0-1", "4", "0-1", "5-6", "0-1"]
    assert "ovs" not in evidence()
    assert node.mask_exempt() == []
    node.mask_exempt("0-3", earlier="0-1")
    assert scheduler.masks(40, 41, 43) == ["0-3", "4", "5-6"]


def test_reset_frees_a_unit_that_started_under_our_mask(node, scheduler):
    machine = node.vswitch(cpus="0-1").tree.machine()
    session = Session(machine)
    session.recording = False
    exempt_threads.free(session, observe(machine, api=False), ["ovs-vswitchd.service"], CpuSet([0, 1]))
    assert scheduler.masks(40, 41, 42, 43) == ["0-7", "4", "0-7", "5-6"]


def test_giving_the_area_up_frees_exempt_threads_only_where_it_is_undone(node, scheduler):
    kernel = node.vswitch(cpus="0-1").confine()
    call(state.run, kernel, node.step("state", manage=["daemons", "irqs"])["args"])

    if step := node.step("free-exempt", manage=["irqs"]):
        call(state.run, kernel, step["args"])

    assert scheduler.masks(40, 41) == ["0-1" if node.unified else "0-7", "4"]


def test_an_exempt_service_starts_on_the_platform_with_a_wide_cpuset(node):
    kernel = node.vswitch().confine()
    assert kernel.read(OVS_DROP_IN).endswith("[Service]\nCPUAffinity=0-1\n")
    assert not kernel.cpus(OVS)
    assert not node.confine(cpus="0-3").read(OVS_DROP_IN).endswith("=0-1\n")


@pytest.mark.parametrize(
    ("lines", "mask"), [("CPUAffinity=2-3", "2-3"), ("CPUAffinity=0-7", "0-7"), ("Slice=net.slice", "0-1")]
)
def test_a_service_that_names_cpus_gets_no_mask_of_ours_at_its_start(node, scheduler, lines, mask):
    node.tree.write(f"{UNITS}/net.slice", "[Slice]\nAllowedCPUs=4-7\n")
    node.vswitch(lines)
    if "Slice" in lines:
        node.run(40, "ovs-vswitchd", "/net.slice/ovs-vswitchd.service", "4-7")
        mask = "4-7"
    assert "CPUAffinity" not in (node.confine().read(OVS_DROP_IN) or "")
    node.mask_exempt()
    assert scheduler.masks(40) == [mask]


def test_an_exempt_runtime_gets_no_mask_since_containers_would_inherit_it(node, scheduler):
    node.tree.write(f"{UNITS}/edge.service", "[Service]\nExecStart=/bin/containerd\n")
    node.run(60, "containerd", "/system.slice/edge.service")
    kernel = node.confine(exempt_units=["edge.service"])
    assert "CPUAffinity" not in (kernel.read(f"{UNITS}/edge.service.d/zz-coresplit-all.conf") or "")
    assert node.mask_exempt(exempt=["edge.service"]) == []


@pytest.mark.parametrize(
    ("cgroup", "uid", "counts"),
    [
        ("/system.slice/vm.service", 0, True),
        ("/system.slice/vm.service", 64055, True),
        ("/system.slice/own-account.service", 1001, True),
        ("/guests/one", 123, True),
        (f"/system.slice/docker-{ID}.scope", 1000, True),
        ("/slurm/uid_1001/job_7", 1001, False),
        ("/user.slice/user-0.slice/session-1.scope", 1000, False),
        (SESSION, 0, True),
        ("/user.slice/user-0.slice/session-1.scope", None, True),
        (SESSION, 1000, False),
        (SESSION, None, False),
        ("/user.slice/user-500.slice/session-4.scope", 500, False),
        (f"{MANAGER}/machine.slice/vm.scope", 0, False),
        (f"{MANAGER}/kubepods.slice/ovs-vswitchd.service", 1000, False),
        ("/system.slice/cron.service", 1000, False),
        ("/system.slice/cron.service", 1_500_000_000, False),
    ],
)
def test_names_count_only_where_no_ordinary_user_chose_them(node, tmp_path, cgroup, uid, counts):
    node.tree.write(f"{UNITS}/own-account.service", "[Service]\nUser=vms\n")
    for pid, name in enumerate(("qemu-system-x86", "pmd1", "containerd"), 70):
        node.run(pid, name, cgroup, "1", uid)
    groups = node.groups(["ovs-vswitchd.service"])
    runtime = next(each for each in (*groups.daemons, *groups.exempt) if each.pid == 72)
    assert [bool(groups.vms), bool(groups.poll_threads), runtime.is_runtime] == [counts] * 3
    assert (runtime in groups.daemons, groups.pods) == (not counts, ())
    archive = tmp_path / "capture.tar.gz"
    archive.write_bytes(capture(node.tree.root))
    for root in (node.tree.root, archive):
        assert bool(audit(root, platform_cpus="2-3")["usage"]["vms"]) == counts


def test_a_users_poll_thread_on_the_platform_does_not_refuse_the_host(node):
    assert node.run(70, "pmd1", f"{MANAGER}/app.slice/a.service", "0", 1000).step("daemons")


def test_a_vm_among_daemons_on_one_cpu_is_freed_and_not_refused(node):
    node.run(70, "qemu-kvm", "/system.slice/vm.service", "0", threads=[(71, "CPU 0/KVM", "0")], cpuset="/platform")
    assert node.groups().pinned_vcpus == []
    assert node.step("daemons")


def test_a_renamed_hypervisor_is_known_by_its_program(node):
    node.run(70, "web", "/system.slice/web.service", threads=[(71, "worker", "0-7")])
    node.tree.path("/proc/70/exe").symlink_to("/usr/bin/qemu-system-aarch64 (deleted)")
    assert [each.pid for each in node.groups().vms] == [70]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/kubepods/burstable", True),
        ("/k8s-infra/kubepods", True),
        ("/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice", True),
        (f"/kubepods/pod1/{ID}/kubepods", True),
        ("/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:abc", True),
        ("/system.slice/kubepods-exporter.service", False),
        (f"{MANAGER}/kubepods.slice", False),
        (f"/docker/{ID}/kubepods/burstable", False),
        (f"/system.slice/docker-{ID}.scope/kubepods", False),
        (f"/ci/{ID}/kubepods", False),
        ("/lxc.payload.node1/kubepods.slice", False),
        ("/machine.slice/systemd-nspawn@k8s.service/payload/kubepods.slice", False),
    ],
)
def test_whose_pods_a_cgroup_holds(path, expected):
    assert contains_pods(path) == expected


@pytest.mark.parametrize(
    ("root", "own"), [("/", ["/kubepods"]), ("/a/b", ["/a.slice/a-b.slice/a-b-kubepods.slice"]), ("/other", None)]
)
def test_only_the_kubelets_own_root_counts(root, own):
    roots = ["/a.slice/a-b.slice/a-b-kubepods.slice", "/kubepods"]
    assert list(Cgroups("v2", "systemd", tuple(roots), {}).of_kubelet(root).pod_roots) == (own or roots)


def test_a_vm_and_its_helpers_keep_a_hand_made_cgroup(node):
    node.cgroup("/guests", "4-7")
    for pid, name in ((70, "qemu-system-x86"), (71, "virtiofsd")):
        node.run(pid, name, "/guests" if node.unified else "/system.slice/ssh.service", "4-7", cpuset="/guests")
    assert node.confine().cpus("/guests") == "4-7"
    assert [each.pid for each in node.groups().exempt] == [71]


def test_a_cgroup_that_we_narrowed_is_given_back_to_a_vm(node):
    node.cgroup("/guests", "4-7").run(71, "swtpm", "/guests", "4-7", cpuset="/guests")
    assert node.confine().cpus("/guests") == "0-1"
    node.run(70, "qemu-kvm", "/guests", "0-1", cpuset="/guests")
    assert node.confine().cpus("/guests") == "4-7"


def test_a_vm_in_docker_keeps_its_cpus_and_other_containers_do_not(node):
    node.tree.write(f"{UNITS}/docker.service")
    node.cgroup("/docker", "0-7").cgroup("/docker/vm", "4-7").cgroup("/docker/web", "0-7")
    node.run(70, "firecracker", "/docker/vm", "4-7", cpuset="/docker/vm").run(
        71, "nginx", "/docker/web", cpuset="/docker/web"
    )
    kernel = node.confine()
    assert [kernel.cpus(f"/docker{path}") for path in ("", "/vm", "/web")] == ["0-7", "4-7", "0-1"]


def test_a_service_that_ran_a_vm_is_still_spared_while_it_is_stopped(node):
    node.tree.write(f"{UNITS}/vm.service", "[Service]\nExecStart=/usr/bin/qemu-kvm\n")
    node.confine()
    kernel = node.run(70, "qemu-kvm", "/system.slice/vm.service", cpuset="/platform").confine()
    assert "/platform" not in kernel.read("/proc/70/cgroup")
    written = kernel.read(f"{UNITS}/vm.service.d/zz-coresplit-all.conf")
    assert "CPUAffinity" not in written

    node.run(70, "other", "/system.slice/ssh.service")
    exempt = node.step("daemons")["args"]["cgroups"][0]["exempt_units"] if not node.unified else ["vm.service"]
    assert node.confine(exempt_units=exempt).read(f"{UNITS}/vm.service.d/zz-coresplit-all.conf") == written

    node.run(70, "nginx", "/system.slice/vm.service")
    assert "vm.service" not in node.step("daemons")["args"]["cgroups"][0]["exempt_units"]


def test_whatever_loses_a_pin_is_named(node):
    node.run(70, "l1", "/system.slice/l1.service", threads=[(71, "rx", "6")]).run(72, "low", SESSION, "1")
    node.run(73, "qemu-kvm", SESSION, uid=1000)
    node.cgroup("/rt", "4-7").cgroup("/rt/idle", "5").run(74, "ptp4l", "/rt", "4-7", cpuset="/rt")
    node.cgroup("/batch", "0-7").run(75, "make", "/batch", cpuset="/batch").cgroup("/unused", "6-7")
    told = "\n".join(node.step("daemons")["warnings"])
    for text in ("l1 (PID 70), threads rx,", "(PID 73)", "/rt has CPUs 4-7", "/rt/idle has", "ptp4l", "cgroup /batch."):
        assert text in told
    assert [text for text in ("low", "sshd", "/unused") if text in told] == []


def test_a_list_that_someone_gave_all_daemons_is_named_with_the_exempt_threads_that_lose_it(node):
    home = "/system.slice" if node.unified else "/platform"
    node.cgroup(home, "0-3").run(50, "ovsdb-server", "/system.slice/ovsdb-server.service", "0-3", cpuset=home)
    told = " ".join(node.step("daemons")["warnings"])
    assert ("ovsdb-server (PID 50)" if node.unified else "/platform has CPUs 0-3") in told


def test_an_ordinary_host_has_nothing_to_name(node):
    assert node.step("daemons")["warnings"] == []
    assert node.step("exempt") is None


@pytest.mark.parametrize(
    ("name", "inside", "loses"), [("machine-rt", "", 0), ("rt", "", 0), ("rt", "l1", 1), ("system-rt", "", 1)]
)
def test_a_slice_loses_its_cpus_only_where_it_is_narrowed(node, name, inside, loses):
    node.tree.write(f"{UNITS}/{name}.slice", "[Slice]\nAllowedCPUs=4-7\n")
    if inside:
        node.run(70, inside, f"/{name}.slice/l1.service")
    assert ("unit-loses-cpus" in audit(node.tree.root, platform_cpus="0-1")["findings"]) == loses


@pytest.mark.parametrize(("options", "freed"), [({}, "shop"), ({"platform_pods": ["shop/w*"]}, "kube-system")])
def test_a_containers_pin_to_the_platform_is_named_or_left(node, options, freed):
    for pid, namespace in enumerate(("shop", "kube-system"), 900):
        cgroup = node.pods.add("web", namespace).cgroups["app"]
        node.run(pid, "app", cgroup, "0-1", cpuset=cgroup)
    step = node.step("masks", **options)
    assert [pod["namespace"] for pod in step["affected_pods"]] == [freed]
    assert (len(step["diff"]), step["needs"]) == (1, [])
    assert f"{freed}/web" in step["warnings"][0]
    trapped = audit(node.tree.root, platform_cpus="0-1", **options)["findings"]["pods-confined-to-platform"]
    assert [freed in line for line in trapped["evidence"] if "mask" in line] == [True]
