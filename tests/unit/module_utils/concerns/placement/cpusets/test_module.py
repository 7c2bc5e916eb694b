import shutil

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpuset
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.kernels import Kernel

UNITS = "/etc/systemd/system"
BURSTABLE = "/kubepods.slice/kubepods-burstable.slice"
GUARANTEED = "/kubepods.slice/kubepods-pod11111111_1111_1111_1111_111111111111.slice"
LEGACY_POD = "/k8s-infra/kubepods/burstable/pod22222222-2222-2222-2222-222222222222"
DAEMONS = {"workload": "daemons", "cpus": "0-1"}


@pytest.fixture
def modern(tree):
    tree.cpus().cgroup("/", {"cpuset.mems.effective": "0-1"})
    for path in ("/init.scope", "/user.slice", "/system.slice/ssh.service", BURSTABLE, GUARANTEED, "/machine.slice"):
        tree.cgroup(path)
    tree.process(1, "systemd", "0-7", "/init.scope").process(10, "sshd", "0-7", "/system.slice/ssh.service")
    tree.process(30, "qemu", "0-7", "/machine.slice")
    return Kernel(tree)


@pytest.fixture
def legacy(tree):
    tree.cpus()
    for path in ("/", "/docker", "/docker/web", "/k8s-infra", "/k8s-infra/kubepods", "/k8s-infra/kubepods/burstable"):
        tree.cgroup(path, {"cpuset.cpus": "0-7", "cpuset.mems": "0-1"}, "cpuset")
    tree.cgroup(LEGACY_POD, {"cpuset.cpus": "0-7", "cpuset.mems": "0-1"}, "cpuset")
    tree.process(1, "systemd", "0-7", "/init.scope", cpuset="/")
    tree.process(20, "uwsgi", "0-7", "/docker/web", cpuset="/docker/web")
    tree.process(40, "ovs-vswitchd", "2", "/system.slice/ovs-vswitchd.service", cpuset="/")
    return Kernel(tree)


def call(kernel, entries, check_mode=False, **more):
    session = Session(kernel, check_mode=check_mode)
    try:
        return cpuset.run(session, {"cgroups": entries, **more}), session.changes
    finally:
        session.unlock()


def apply(kernel, *entries):
    """Check, apply, then apply again: the first predicts the second, and the third does nothing."""
    before = kernel.tree.snapshot()
    _, predicted = call(kernel, entries, check_mode=True)
    assert kernel.tree.snapshot() == before
    result, made = call(kernel, entries)
    assert made == predicted != []
    after, commands = kernel.tree.snapshot(), len(kernel.commands)
    assert call(kernel, entries) == (result, [])
    assert (kernel.tree.snapshot(), len(kernel.commands)) == (after, commands)
    return result["cgroups"]


def undo(kernel):
    session = Session(kernel)
    session.recording = False
    cpuset.undo(session, observe(kernel), record.load(kernel))


def add_vswitch(tree):
    tree.write("/usr/lib/systemd/system/ovs-vswitchd.service").cgroup("/system.slice/ovs-vswitchd.service")
    tree.process(40, "ovs-vswitchd", "2", "/system.slice/ovs-vswitchd.service")


def test_daemons_are_confined_by_their_slices_and_vms_are_left(modern):
    assert apply(modern, DAEMONS) == [{"name": "daemons", "effective_cpus": "0-1"}]
    assert [modern.cpus(path) for path in ("/init.scope", "/system.slice", "/user.slice")] == ["0-1"] * 3
    assert modern.cpus("/machine.slice") is modern.cpus("/kubepods.slice") is None
    drop_in = modern.read(f"{UNITS}/system.slice.d/zz-coresplit-cpus.conf")
    assert drop_in.endswith("[Slice]\nAllowedCPUs=\nAllowedCPUs=0-1\n")


def test_a_slice_with_an_exempt_unit_stays_wide_and_its_other_services_are_confined(modern, tree):
    apply(modern, DAEMONS)
    add_vswitch(tree)
    apply(modern, DAEMONS)
    assert (modern.cpus("/system.slice"), modern.cpus("/system.slice/ssh.service")) == ("0-7", "0-1")
    assert modern.cpus("/system.slice/ovs-vswitchd.service") is None
    assert "AllowedCPUs=0-1" in modern.read(f"{UNITS}/service.d/zz-coresplit-all.conf")
    assert "AllowedCPUs" not in modern.read(f"{UNITS}/ovs-vswitchd.service.d/zz-coresplit-all.conf")


def test_services_follow_their_slice_again_once_nothing_is_exempt(modern, tree):
    add_vswitch(tree)
    apply(modern, DAEMONS)
    apply(modern, {"workload": "daemons", "cpus": "0-3", "exempt_units": []})
    assert (modern.cpus("/system.slice"), modern.cpus("/system.slice/ssh.service")) == ("0-3", "0-7")
    assert not modern.exists(f"{UNITS}/service.d")


def test_a_service_with_a_poll_thread_is_exempt_without_being_named(modern, tree):
    tree.cgroup("/system.slice/vpp.service")
    tree.process(50, "vpp", "0-7", "/system.slice/vpp.service", threads=[(51, "vpp_wk_0", "4")])
    apply(modern, DAEMONS)
    assert modern.cpus("/system.slice") is modern.cpus("/system.slice/vpp.service") is None
    assert modern.cpus("/system.slice/ssh.service") == "0-1"


def test_a_runtime_that_keeps_pods_in_its_own_cgroup_is_not_narrowed(modern, tree):
    runtime = "/system.slice/containerd.service"
    container = f"{runtime}/kubepods-besteffort-pod33333333_3333.slice:cri-containerd:abc"
    tree.cgroup(container).process(60, "containerd", "0-7", runtime).process(61, "app", "0-7", container)
    apply(modern, DAEMONS)
    assert modern.cpus("/system.slice") is modern.cpus(runtime) is None
    assert modern.exists(f"{UNITS}/containerd.service.d/zz-coresplit-all.conf")


def test_pods_are_held_below_the_slice_that_the_kubelet_resets(modern, tree):
    tree.cgroup("/kubepods.slice", {"cpuset.cpus": "0-1"})
    apply(modern, {"workload": "pods", "cpus": "0-1,4-7"})
    assert [modern.cpus(path) for path in ("/kubepods.slice", BURSTABLE, GUARANTEED)] == ["0-7", "0-1,4-7", "0-1,4-7"]
    assert "AllowedCPUs=0-1,4-7" in modern.read(f"{UNITS}/kubepods-.slice.d/zz-coresplit-all.conf")
    apply(modern, {"workload": "pods", "cpus": "0-7"})
    assert modern.cpus(BURSTABLE) == "0-7"
    assert not modern.exists(f"{UNITS}/kubepods-.slice.d")


def test_a_unit_is_set_through_systemd_and_a_plain_cgroup_directly(modern, tree):
    tree.cgroup("/batch/low")
    apply(modern, {"unit": "ssh", "cpus": [0, 1], "mems": 0}, {"path": "/sys/fs/cgroup/batch/low", "cpus": "4 5"})
    assert ["systemctl", "set-property", "--runtime", "--", "ssh.service", "AllowedCPUs=0-1"] in modern.commands
    assert modern.value("/sys/fs/cgroup/system.slice/ssh.service/cpuset.mems") == "0"
    assert modern.cpus("/batch/low") == "4-5"
    assert modern.value("/sys/fs/cgroup/batch/cgroup.subtree_control") == "+cpuset"


def test_v1_adopts_daemons_narrows_docker_and_leaves_the_exempt_unit(legacy):
    apply(legacy, DAEMONS)
    assert [legacy.cpus(path) for path in ("/platform", "/docker", "/docker/web")] == ["0-1"] * 3
    assert "cpuset:/platform\n" in legacy.read("/proc/1/cgroup")
    assert "cpuset:/\n" in legacy.read("/proc/40/cgroup")


def test_v1_moves_a_whole_tree_to_disjoint_cpus_in_an_order_that_the_kernel_accepts(legacy):
    apply(legacy, {"path": "/k8s-infra", "cpus": "0-1"})
    apply(legacy, {"path": "/k8s-infra", "cpus": "4-7"})
    assert legacy.cpus("/k8s-infra") == legacy.cpus(LEGACY_POD) == "4-7"


def test_v1_keeps_the_pod_roots_parent_wide_for_the_next_kubelet_start(legacy):
    apply(legacy, {"path": "/k8s-infra", "cpus": "0-1"})
    apply(legacy, {"workload": "pods", "cpus": "0-1,4-7"})
    assert (legacy.cpus("/k8s-infra"), legacy.cpus(LEGACY_POD)) == ("0-7", "0-1,4-7")


def test_undo_on_v1_restores_the_tree_and_frees_what_was_born_under_it(legacy, tree):
    apply(legacy, DAEMONS, {"workload": "pods", "cpus": "0-1"})
    tree.cgroup("/docker/later", {"cpuset.cpus": "0-1"}, "cpuset")
    undo(legacy)
    assert [legacy.cpus(path) for path in ("/docker/web", "/docker/later", LEGACY_POD)] == ["0-7"] * 3
    assert "cpuset:/\n" in legacy.read("/proc/1/cgroup")


def test_undo_on_v2_widens_explicitly_and_removes_the_drop_ins(modern, tree):
    tree.cgroup("/user.slice", {"cpuset.cpus": "0-3"})
    apply(modern, DAEMONS, {"workload": "pods", "cpus": "0-1"})
    undo(modern)
    assert [modern.cpus(path) for path in ("/system.slice", "/user.slice", GUARANTEED)] == ["0-7", "0-3", "0-7"]
    assert modern.entries(UNITS) == []


def test_a_write_that_does_not_hold_is_a_failure(modern):
    modern.respond = lambda command: b""
    with pytest.raises(Failure, match=r"did not stay as written: cpuset /user\.slice"):
        call(modern, [{"unit": "user.slice", "cpus": "0-1"}])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"cpus": "0"}], "exactly one of path, unit and workload"),
        ([{"path": "/user.slice", "cpus": ""}], "cannot be empty. To lift it, set state: absent"),
        ([{"path": "/user.slice", "cpus": "6-9"}], "CPU 8-9, which is not online"),
        ([{"path": "/user.slice", "mems": "3"}], 'the host has only "0-1"'),
        ([{"path": "/nowhere", "cpus": "0"}], '"/nowhere" does not exist'),
        ([{"path": "/../../etc", "cpus": "0"}], '"/etc" does not exist'),
        ([{"path": "/", "cpus": "0"}], "always has every CPU"),
        ([{"unit": "cron", "cpus": "0"}], '"cron.service" is not running'),
        ([{"unit": "a\n[Service]", "cpus": "0"}], "not a systemd unit name"),
        ([{"unit": "ssh", "cpus": "0"}, {"unit": "ssh", "cpus": "1"}], "twice"),
        ([{"unit": "ssh", "cpus": "4"}, {"unit": "system.slice", "cpus": "0"}], 'parent /system.slice has only "0"'),
    ],
)
def test_a_bad_entry_is_refused_before_any_write(modern, tree, entries, message):
    before = tree.snapshot()
    with pytest.raises(Refusal, match=message):
        call(modern, entries)
    assert (tree.snapshot(), modern.commands) == (before, [])


def test_podmans_containers_are_confined_one_by_one_and_a_vm_in_one_is_not(tree, modern):
    pod = "/machine.slice/machine-libpod_pod_77.slice"
    web, inner, vm = "/machine.slice/libpod-aa.scope", f"{pod}/libpod-bb.scope", "/machine.slice/libpod-cc.scope"
    for pid, (name, path) in enumerate([("nginx", web), ("redis", inner), ("qemu-kvm", vm)], 50):
        tree.cgroup(f"{path}/container").process(pid, name, "0-7", f"{path}/container")
    apply(modern, DAEMONS)
    assert [modern.cpus(path) for path in (web, inner, vm, pod, "/machine.slice")] == ["0-1", "0-1", None, None, None]
    assert "AllowedCPUs=0-1" in tree.read(f"{UNITS}/libpod-.scope.d/zz-coresplit-all.conf")
    assert "AllowedCPUs" not in tree.read(f"{UNITS}/libpod-cc.scope.d/zz-coresplit-all.conf")


def test_on_v1_a_podman_container_is_narrowed_and_not_its_slice(tree, legacy):
    web = "/machine.slice/libpod-aa.scope"
    for path in ("/machine.slice", web):
        tree.cgroup(path, {"cpuset.cpus": "0-7", "cpuset.mems": "0-1"}, "cpuset")
    tree.process(50, "nginx", "0-7", web, cpuset=web)
    apply(legacy, DAEMONS)
    assert (legacy.cpus(web), legacy.cpus("/machine.slice")) == ("0-1", "0-7")


def take_back(kernel, *entries):
    """Check, apply, then apply again, as `apply` does."""
    before = kernel.tree.snapshot()
    _, predicted = call(kernel, entries, check_mode=True, state="absent")
    assert kernel.tree.snapshot() == before
    result, made = call(kernel, entries, state="absent")
    assert made == predicted != []
    assert call(kernel, entries, state="absent") == (result, [])
    return [each["effective_cpus"] for each in result["cgroups"]]


def drop_ins(kernel):
    return sorted(kernel.folders(UNITS))


def test_absent_takes_back_one_unit_and_leaves_the_others(modern, tree):
    tree.cgroup("/batch", {"cpuset.cpus": "4-7"})
    apply(
        modern, {"unit": "ssh", "cpus": 0, "mems": 0}, {"unit": "user.slice", "cpus": 1}, {"path": "batch", "cpus": 5}
    )
    assert take_back(modern, {"unit": "ssh"}, {"path": "/batch"}) == ["0-7", "4-7"]
    assert modern.value("/sys/fs/cgroup/system.slice/ssh.service/cpuset.mems") == "0-1"
    assert (modern.cpus("/user.slice"), drop_ins(modern)) == ("1", ["user.slice.d"])


def test_absent_leaves_a_cpuset_that_someone_else_set(modern, tree):
    tree.cgroup("/user.slice", {"cpuset.cpus": "2-3"})
    assert call(modern, [{"unit": "user.slice"}], state="absent")[1] == []


def test_absent_frees_a_unit_that_has_stopped(modern, tree):
    tree.cgroup("/system.slice/job.service")
    apply(modern, {"unit": "job", "cpus": 0})
    shutil.rmtree(tree.path("/sys/fs/cgroup/system.slice/job.service"))
    assert take_back(modern, {"unit": "job"}) == [""]
    assert drop_ins(modern) == []


def test_absent_frees_one_pod(modern):
    apply(modern, {"path": GUARANTEED, "cpus": 2})
    assert take_back(modern, {"path": GUARANTEED}) == ["0-7"]


@pytest.mark.parametrize("order", [("daemons", "pods"), ("pods", "daemons")])
@pytest.mark.parametrize(
    ("host", "homes"),
    [
        ("modern", {"daemons": "/system.slice", "pods": BURSTABLE}),
        ("legacy", {"daemons": "/docker", "pods": LEGACY_POD}),
    ],
)
def test_absent_frees_one_workload_at_a_time(request, host, homes, order):
    kernel, (first, second) = request.getfixturevalue(host), order
    apply(kernel, DAEMONS, {"workload": "pods", "cpus": "0-1"})
    take_back(kernel, {"workload": first})
    assert (kernel.cpus(homes[first]), kernel.cpus(homes[second])) == ("0-7", "0-1")
    assert ("cpuset:/platform" in kernel.read("/proc/1/cgroup")) == ((host, first) == ("legacy", "pods"))
    take_back(kernel, {"workload": second})
    assert (kernel.cpus(homes[second]), drop_ins(kernel)) == ("0-7", [])


def test_absent_on_v1_widens_the_children_that_followed(legacy):
    apply(legacy, {"path": "/docker", "cpus": "0-1"})
    take_back(legacy, {"path": "/docker"})
    assert legacy.cpus("/docker/web") == "0-7"


def test_absent_takes_no_values(modern):
    with pytest.raises(Refusal, match="sets cpus, but state absent"):
        call(modern, [DAEMONS], state="absent")


def test_exempt_units_that_are_left_out_stay_exempt(modern, tree):
    cgroup = "/system.slice/du.service"
    tree.write("/usr/lib/systemd/system/du.service").cgroup(cgroup).process(41, "du", "0-7", cgroup)
    apply(modern, {**DAEMONS, "exempt_units": ["du"]})
    assert call(modern, [DAEMONS])[1] == []
    apply(modern, {**DAEMONS, "exempt_units": []})
    assert modern.cpus("/system.slice") == "0-1"
