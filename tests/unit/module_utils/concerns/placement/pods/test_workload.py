"""cgroup_cpuset with pools."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import kubeadm
from support.kernels import Kernel
from support.kubelets import CHECKPOINT
from support.pods import PodTree
from support.slices import Slices, run_cpusets

POOLS = {"workload": "pods", "cpus": "2-5", "pools": {"kube-system": "0-1", "ran/du-*": "6-7"}}
CLASSES = ("Guaranteed", "Burstable", "BestEffort")
PLACES = {"kube-system/dns": "0-1", "ran/du-0": "6-7", "ran/cu-0": "2-5"}
WEIGHT = "/sys/fs/cgroup/system.slice/cpu.weight"


@pytest.fixture
def slices(tree):
    return Slices(tree)


def add_all(slices):
    """The CPUs that each container belongs on, by its cgroup."""
    return {
        slices.add(f"{title}-{qos.lower()}", qos).cgroups["app"]: cpus
        for title, cpus in PLACES.items()
        for qos in CLASSES
    }


def effective(slices, cgroups):
    return {cgroup: slices.effective(cgroup) for cgroup in cgroups}


def ours(slices):
    """Our files, and the properties that systemd keeps for pods."""
    paths = slices.tree.snapshot()
    return [path for path in paths if path.startswith(("/etc/systemd", "/run/systemd")) or path == pool_file.PATH]


@pytest.mark.parametrize("old_systemd", [False, True])
def test_each_pod_goes_to_its_pool_and_stays_there_after_a_reload(tree, old_systemd):
    slices = Slices(tree, old_systemd=old_systemd)
    wanted, before = add_all(slices), tree.snapshot()

    predicted = run_cpusets(slices, POOLS, check_mode=True)
    assert tree.snapshot() == before
    assert run_cpusets(slices, POOLS) == predicted

    slices.realise_all()
    assert effective(slices, wanted) == wanted
    commands = len(slices.commands)
    assert (run_cpusets(slices, POOLS), len(slices.commands)) == ([], commands)


@pytest.mark.parametrize("qos", CLASSES)
def test_a_new_pod_is_born_in_the_application_pool(slices, qos):
    run_cpusets(slices, POOLS)
    slices.realise_all()
    assert slices.effective(slices.add("kube-system/dns", qos).cgroups["app"]) == "2-5"
    assert slices.effective("/kubepods.slice/kubepods-burstable.slice") == "0-7"


def test_no_application_pod_gains_a_cpu_on_the_way_in_or_out(slices):
    floating, web, seen = {"workload": "pods", "cpus": "0-5"}, slices.add("shop/web"), set()
    run_cpusets(slices, floating)
    systemctl = slices.respond
    slices.respond = lambda command: (systemctl(command), seen.add(slices.effective(web.cgroup)))[0]

    run_cpusets(slices, POOLS)
    run_cpusets(slices, floating)

    assert seen == {"0-5", "2-5"}


def test_a_pod_keeps_cpus_that_were_the_default_and_are_now_its_patterns(slices):
    run_cpusets(slices, {**POOLS, "cpus": "0-1", "pools": {}})
    dns = slices.add("kube-system/dns")
    run_cpusets(slices, POOLS)
    slices.realise_all()
    assert slices.effective(dns.cgroup) == "0-1"


def test_exclusive_cpus_outrank_a_pattern_and_the_kubelets_cpusets_are_left(slices):
    whole = slices.add("kube-system/whole", "Guaranteed", containers={"app": {"cpus": "2"}})
    shared = slices.add("kube-system/dns", containers={"app": {"cpus": "3-5"}})
    state = {"policyName": "static", "defaultCpuSet": "3-5", "entries": {whole.uid: {"app": "2"}}}
    kubeadm(slices.tree, "--cpu-manager-policy=static --reserved-cpus=0-1,6-7").write(CHECKPOINT, json.dumps(state))

    run_cpusets(slices, POOLS)

    assert [slices.effective(pod.cgroups["app"]) for pod in (whole, shared)] == ["2", "0-1"]
    assert [slices.cpus(pod.cgroups["app"]) for pod in (whole, shared)] == ["2", "3-5"]


def test_cpus_that_a_pod_has_as_a_whole_outrank_a_pattern(slices):
    whole = slices.add("kube-system/whole", "Guaranteed", containers={"app": {"cpus": "2-3"}})
    state = {"policyName": "static", "defaultCpuSet": "0-1,4-7", "podEntries": {whole.uid: {"cpuSet": "2-3"}}}
    kubeadm(slices.tree, "--cpu-manager-policy=static --reserved-cpus=0-1,6-7").write(CHECKPOINT, json.dumps(state))
    run_cpusets(slices, POOLS)
    assert slices.effective(whole.cgroups["app"]) == "2-3"


def test_a_cpuset_that_the_static_policy_left_behind_is_widened(slices):
    web = slices.add("shop/web", containers={"app": {"cpus": "3"}})
    run_cpusets(slices, POOLS)
    assert slices.effective(web.cgroups["app"]) == "2-5"


@pytest.mark.parametrize("cpus", ["0-7", "0-5", "0-1"])
def test_going_back_to_floating_leaves_nothing_of_pools(slices, cpus):
    wanted = add_all(slices)
    run_cpusets(slices, POOLS)

    run_cpusets(slices, {"workload": "pods", "cpus": cpus, "pools": False})

    slices.realise_all()
    assert set(effective(slices, wanted).values()) == {cpus}
    assert [path for path in ours(slices) if not path.endswith("zz-coresplit-all.conf")] == []


def test_undo_frees_the_pods_though_only_their_own_cpusets_were_changed(slices):
    wanted = add_all(slices)
    slices.pods.cgroup("/kubepods.slice", millicores=62000)
    run_cpusets(slices, POOLS)
    session = Session(slices)
    session.recording = False

    cpusets.undo(session, observe(slices), record.load(slices))

    assert set(effective(slices, wanted).values()) == {"0-7"}
    assert (ours(slices), slices.value(WEIGHT)) == ([], "100")


@pytest.mark.parametrize("entry", [POOLS, {"workload": "pods", "cpus": "0-7"}])
def test_the_weight_that_release_1_1_0_gave_the_daemons_is_taken_back(slices, entry):
    drop_in = "/etc/systemd/system/system.slice.d/zz-coresplit-weight.conf"
    slices.tree.write(drop_in, "[Slice]\nCPUWeight=1211\n").write(WEIGHT, 1211)

    run_cpusets(slices, entry)

    assert (slices.exists(drop_in), slices.number(WEIGHT)) == (False, 100)


def test_a_pool_that_the_kernel_cuts_down_is_a_failure(slices):
    dns = slices.add("kube-system/dns")
    systemctl = slices.respond
    cut = f"/sys/fs/cgroup{dns.cgroup}/cpuset.cpus.effective"
    slices.respond = lambda command: (systemctl(command), slices.tree.write(cut, "1\n"))[0]
    with pytest.raises(Failure, match='kube-system/dns was given CPUs "0-1", but the kernel gives it "1"'):
        run_cpusets(slices, POOLS)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({**POOLS, "pools": {"ran": "0-1", "*/du-*": "6-7"}}, 'Pod ran/du-0 matches "ran" .* narrow one'),
        ({**POOLS, "pools": {"ran": "7-8"}}, "CPU 8, which is offline or absent"),
        ({**POOLS, "workload": "daemons"}, "only workload: pods takes"),
    ],
)
def test_a_bad_request_is_refused_before_any_write(slices, entry, message):
    slices.add("ran/du-0")
    before = slices.tree.snapshot()
    with pytest.raises(Refusal, match=message):
        run_cpusets(slices, entry)
    assert (slices.tree.snapshot(), slices.commands) == (before, [])


@pytest.mark.parametrize(
    ("version", "driver", "message"),
    [
        ("v1", "systemd", "need cgroup v2, and this host has v1.*systemd.unified_cgroup_hierarchy=1"),
        ("hybrid", "systemd", "this host has hybrid"),
        ("v2", "cgroupfs", 'this kubelet uses "cgroupfs".*set the systemd driver'),
    ],
)
def test_another_cgroup_set_up_is_refused_with_the_fix(tree, version, driver, message):
    PodTree(tree.cpus(), version, driver).add("web")
    kernel, before = Kernel(tree), tree.snapshot()
    with pytest.raises(Refusal, match=message):
        run_cpusets(kernel, POOLS)
    assert tree.snapshot() == before


def test_a_runtime_that_keeps_containers_outside_their_pod_is_refused(slices):
    web = slices.add("shop/web", containers={})
    slices.tree.cgroup(f"/system.slice/containerd.service/{web.cgroup.rpartition('/')[2]}:cri-containerd:abc123")
    with pytest.raises(Refusal, match="SystemdCgroup = true"):
        run_cpusets(slices, POOLS)


def test_version_1_of_the_pool_file_reads(tree):
    text = """{"version": 1, "default": "2-5", "patterns": {"kube-system": "0-1"}, "pod_roots": ["/kubepods.slice"],
        "pod_logs": "/var/log/pods", "cpu_checkpoint": "/var/lib/kubelet/cpu_manager_state"}"""
    stored = pool_file.load(tree.write(pool_file.PATH, text).machine())
    assert json.loads(stored.text()) == json.loads(text)


def test_pools_that_are_left_out_stay(slices):
    add_all(slices)
    run_cpusets(slices, POOLS)
    assert run_cpusets(slices, {"workload": "pods", "cpus": POOLS["cpus"]}) == []
