"""Live isolation as cpu_split_info plans and audits it, and as the watcher keeps it."""

import contextlib
import json
import shutil

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs.isolating import BLOCKED_POLL
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.schedule import NEVER
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.masks import module as masks
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.partitions import kernel_masks, settings
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.watcher.settings import SERVICE
from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import ancestors
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import PF_KTHREAD
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.module_utils._host import partitions
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.kernel import read_interrupts
from support.cases import audit, capture, kubeadm
from support.kernels import V2
from support.kubelets import CHECKPOINT
from support.low_latency import call
from support.partitions import EXCLUSIVE, PARTITION, PartitionKernel
from support.slices import run_cpusets
from support.watcher import Watched

RESERVING = "--reserved-cpus=0-1,6-7 --system-reserved=memory=2Gi"
LAYOUT = {"platform_cpus": "0-1", "isolated_cpus": "6-7", "platform_memory": "2Gi"}
POOLS = {**LAYOUT, "pod_placement": "pools", "isolated_pods": ["ran/du-*"]}
LIVE = {**POOLS, "live_isolation": ["isolated"]}
APART = {**LIVE, "isolated_pods": {"ran/du-*": "6", "ran/ru-*": "7"}}
EXCLUSIVES = {**POOLS, "live_isolation": ["application"], "cpu_manager_policy": "static"}
LEVELS = [f"/kubepods.slice/kubepods-{level}.slice" for level in ("besteffort", "burstable")]


@pytest.fixture
def kernel(tree):
    kernel = PartitionKernel(tree.memory())
    kubeadm(tree, RESERVING).cgroup("/system.slice/kubelet.service").cgroup(f"/system.slice/{SERVICE}")
    tree.process(1, "systemd", "0-1", "/init.scope").process(800, "python3", "0-1", f"/system.slice/{SERVICE}")
    tree.write("/proc/sys/kernel/osrelease", "6.12.48+deb13-amd64\n")
    kernel.pods.cgroup("/kubepods.slice", millicores=4000, memory=14 << 30)
    kernel.add("kube-system/dns")
    return kernel


@pytest.fixture
def watched(kernel, capsys, monkeypatch):
    watched = Watched(kernel, capsys, monkeypatch)
    with contextlib.closing(watched.watcher):
        yield watched


def steps(kernel, options=LIVE):
    return {step["stage"]: step for step in audit(kernel.root, **options)["steps"] if step["stage"] != "state"}


def converge(kernel, options=LIVE):
    for stage, step in steps(kernel, options).items():
        if step["module"] == "cgroup_cpuset":
            run_cpusets(kernel, *step["args"]["cgroups"])
        elif stage == "partitions":
            call(state.run, kernel, step["args"])


def troubles(root, options=LIVE):
    found = audit(root, **options, plan=False)["findings"]
    return {name: each["evidence"] for name, each in found.items() if each["severity"] != "info"}


def captured(kernel, folders):
    archive = folders.mktemp("capture") / "host.tar.gz"
    archive.write_bytes(capture(kernel.root))
    return archive


def end(kernel, pod):
    shutil.rmtree(kernel.tree.path(V2 + pod.cgroup))
    kernel.realise_all()


def with_exclusive_cpus(kernel, runtime="containerd", **cpus):
    kernel.pods.runtime = runtime
    pods = {name: kernel.add(f"ran/{name}", "Guaranteed", containers={"app": {"cpus": cpus[name]}}) for name in cpus}
    entries = {pod.uid: {"app": cpus[name]} for name, pod in pods.items()}
    checkpoint = {"policyName": "static", "defaultCpuSet": "0-1,6-7", "entries": entries}
    kubeadm(kernel.tree, f"{RESERVING} --cpu-manager-policy=static").write(CHECKPOINT, json.dumps(checkpoint))
    return [pod.cgroups["app"] for pod in pods.values()]


def test_unset_it_has_no_step_and_writes_nothing(kernel):
    kernel.add("ran/du-0")

    assert "partitions" not in steps(kernel, POOLS)
    converge(kernel, POOLS)
    assert not [path for path in kernel.tree.snapshot() if "partition" in path or "isolation" in path]


def test_the_plan_names_the_pod_and_asks_for_consent_from_a_capture_too(kernel, tmp_path_factory):
    kernel.add("ran/du-0")
    step = steps(kernel)["partitions"]

    assert step["needs"] == ["pod_move"]
    assert [(pod["name"], pod["detail"][:28]) for pod in step["affected_pods"]] == [
        ("du-0", "into a partition of CPUs 6-7")
    ]
    assert step in audit(captured(kernel, tmp_path_factory), **LIVE)["steps"]


@pytest.mark.parametrize("qos", ["BestEffort", "Burstable", "Guaranteed"])
def test_a_pod_of_any_class_gets_one_beside_wide_qos_slices_and_the_host_is_then_right(kernel, qos, tmp_path_factory):
    pod = kernel.add("ran/du-0", qos)
    for level in LEVELS:
        kernel.set_value(f"{V2}{level}/cpuset.cpus", "0-7")

    converge(kernel)

    assert (kernel.partitions(), kernel.effective(pod.cgroups["app"])) == ({pod.cgroup: "6-7"}, "6-7")
    assert steps(kernel) == {}
    assert set(troubles(kernel.root)) == set(troubles(captured(kernel, tmp_path_factory))) == {"split-not-kept"}


@pytest.mark.parametrize(
    ("options", "release", "message"),
    [
        ({**LAYOUT, "live_isolation": "isolated"}, "6.12.1", "needs pod pools.*Set pod_placement: pools"),
        ({**LIVE, "labels": {"openstack-compute-node": "enabled"}}, "6.12.1", "has none.*OpenStack"),
        (LIVE, "6.1.0-18-amd64", "needs Linux 6.7 or later, and this host runs 6.1.0-18-amd64"),
        (LIVE, "5.14.0-284.el9.x86_64", "needs Linux 6.7 or later"),
        ({**POOLS, "live_isolation": ["platform"]}, "6.12.1", '"platform" is not a known value.*isolated, application'),
    ],
)
def test_an_unfit_host_or_value_is_refused(kernel, options, release, message):
    kernel.tree.write("/proc/sys/kernel/osrelease", release)

    with pytest.raises(Refusal, match=message):
        steps(kernel, options)


def test_a_function_with_nothing_to_isolate_is_told(kernel):
    result = audit(kernel.root, **{**POOLS, "live_isolation": "Application"})

    assert "cpu_manager_policy is not static" in result["findings"]["live-isolation-idle"]["evidence"][0]


def test_a_red_hat_kernel_with_the_feature_is_taken(kernel):
    kernel.tree.write("/proc/sys/kernel/osrelease", "5.14.0-570.el9.x86_64").cgroup("/init.scope", {EXCLUSIVE: ""})

    assert "partitions" in steps(kernel)


@pytest.mark.parametrize(
    ("plant", "reason"),
    [
        (lambda kernel: kernel.add("ran/du-1"), "it shares them with ran/du-1"),
        (lambda kernel: kernel.tree.process(900, "pmd", "6", "/vm.slice/a.scope"), "pmd (PID 900) would lose a pin"),
        (lambda kernel: kernel.tree.cgroup("/rt.slice", {"cpuset.cpus": 7}), "the cgroup /rt.slice has only CPUs 7"),
    ],
)
def test_a_pod_that_is_not_alone_gets_none_and_the_audit_says_why(kernel, plant, reason):
    kernel.add("ran/du-0")
    plant(kernel)
    options = {**LIVE, "manage": ["pods"]}

    assert reason in "".join(steps(kernel, options)["partitions"]["warnings"])
    converge(kernel, options)

    assert (kernel.lists(), steps(kernel, options).get("partitions")) == ({}, None)
    assert reason in "".join(troubles(kernel.root, options)["partition-blocked"])


def test_an_invalid_partition_is_an_error_and_is_made_anew(kernel):
    pod = kernel.add("ran/du-0")
    converge(kernel)
    kernel.tree.cgroup(pod.cgroup, {PARTITION: "isolated invalid (Parent is not a partition root)"})

    assert "Parent is not a partition root" in troubles(kernel.root)["partition-missing"][0]
    converge(kernel)

    assert kernel.partitions() == {pod.cgroup: "6-7"}


def test_one_that_reads_back_invalid_fails_the_step_and_is_taken_away(kernel, monkeypatch):
    pod = kernel.add("ran/du-0")
    monkeypatch.setattr(kernel, "_fault", lambda cgroup: "No cpu available due to hotplug")

    with pytest.raises(Failure, match=r"ran/du-0 got no partition of CPUs 6-7.*due to hotplug"):
        converge(kernel)

    assert kernel.value(f"{V2}{pod.cgroup}/{PARTITION}") == "member"


def test_a_change_of_pools_takes_the_partition_along(kernel):
    pod = kernel.add("ran/du-0")
    converge(kernel)

    converge(kernel, APART)

    assert (kernel.partitions(), set(kernel.lists().values())) == ({pod.cgroup: "6"}, {"6"})


@pytest.mark.parametrize("off", [{"live_isolation": []}, {"live_isolation": [], "pod_placement": "floating"}, None])
def test_turning_it_off_or_a_reset_leaves_nothing(kernel, off):
    kernel.add("ran/du-0", "Guaranteed")
    kernel.set_value(f"{V2}{LEVELS[0]}/cpuset.cpus", "0-7")
    converge(kernel)

    converge(kernel, {**LIVE, **off}) if off else call(reset.run, kernel, {"allow": ["pod_move"]})

    assert (kernel.partitions(), kernel.lists()) == ({}, {})
    assert not any(map(kernel.exists, (settings.PATH, partitions.PATH)))


def test_exclusive_containers_get_one_but_for_the_last_application_cpus(kernel):
    containers = with_exclusive_cpus(kernel, a="2-3", b="4-5")

    converge(kernel, EXCLUSIVES)

    assert len(kernel.partitions()) == 1
    assert kernel.partitions().items() < dict(zip(containers, ("2-3", "4-5"))).items()
    assert "last application CPUs" in troubles(kernel.root, EXCLUSIVES)["partition-blocked"][0]


def test_crios_own_partition_is_left_alone(kernel):
    theirs, ours = with_exclusive_cpus(kernel, "crio", a="2", b="3")
    for path in reversed([theirs, *ancestors(theirs)]):
        kernel.set_value(f"{V2}{path}/{EXCLUSIVE}", "2")
    kernel.set_value(f"{V2}{theirs}/{PARTITION}", "isolated")
    before = kernel.lists()

    converge(kernel, EXCLUSIVES)
    assert kernel.partitions() == {theirs: "2", ours: "3"}
    converge(kernel, {**EXCLUSIVES, "live_isolation": []})

    assert (kernel.partitions(), kernel.lists()) == ({theirs: "2"}, before)


@pytest.mark.parametrize(("only", "last"), [(None, "pods"), (["kubelet"], "kubelet")])
def test_exclusive_partitions_stand_aside_while_the_kubelet_assigns_cpus_anew(kernel, only, last):
    with_exclusive_cpus(kernel, a="2")
    converge(kernel, EXCLUSIVES)

    planned = steps(kernel, {**EXCLUSIVES, "cpu_manager_policy": "none", "only": only})

    assert list(planned)[:2] == ["pause-partitions", "kubelet"]
    assert planned["partitions"]["area"] == last
    call(state.run, kernel, planned["pause-partitions"]["args"])
    assert kernel.lists() == {}


def test_the_watcher_hands_the_cpus_from_pod_to_pod(kernel, watched):
    stays = kernel.add("ran/du-0", "Guaranteed")
    for level in LEVELS:
        kernel.set_value(f"{V2}{level}/cpuset.cpus", "0-7")
    converge(kernel, APART)
    last = kernel.add("ran/ru-first")
    watched.run()

    for number, qos in enumerate(["Burstable", "BestEffort", "Guaranteed", "Guaranteed", "Burstable"]):
        assert kernel.partitions() == {stays.cgroup: "6", last.cgroup: "7"}
        new = kernel.add(f"ran/ru-{number}", qos)
        assert watched.run() == BLOCKED_POLL
        assert (kernel.partitions(), kernel.effective(new.cgroup)) == ({stays.cgroup: "6"}, "7")
        end(kernel, last)
        last = new
        assert watched.run() == NEVER
    end(kernel, last)
    end(kernel, stays)
    watched.run()

    assert (kernel.lists(), partitions.load(kernel)) == ({}, partitions.Holdings())
    assert not [line for line in watched.log() if "Could not" in line or "kernel gives" in line]


def test_the_watcher_mends_one_that_is_taken_away_and_confines_a_scope_that_lacks_its_cpus(kernel, watched):
    pod = kernel.add("ran/du-0")
    converge(kernel, {**LIVE, "manage": ["pods"]})
    watched.record("daemons")
    watched.run()
    scope = watched.unit("/job.scope", cpus="0-5")

    kernel.set_value(f"{V2}{pod.cgroup}/{PARTITION}", "member")
    watched.run(5)

    assert (kernel.partitions(), kernel.effective(scope)) == ({pod.cgroup: "6-7"}, "0-1")


def test_masks_from_under_a_partition_are_not_taken_for_originals(kernel):
    kernel.add("ran/du-0")
    converge(kernel)
    kernel.tree.process(2, "kthreadd", "0-5", flags=PF_KTHREAD).write("/proc/irq/default_smp_affinity", "ff")
    kernel.tree.write("/sys/devices/virtual/workqueue/cpumask", "3f")
    kernel.tree.write("/sys/devices/virtual/workqueue/cpumask_requested", "ff")

    step = steps(kernel)["kthreads"]
    _, session = call(masks.run, kernel, step["args"], check=True)

    assert (step["warnings"], str(read_interrupts(kernel).workqueues)) == ([], "0-7")
    assert [change.before for change in session.changes] == ["0-7"]


def test_kernel_threads_that_a_change_lets_loose_are_put_back(tree, monkeypatch):
    threads = {10: ("kswapd1", "4-7"), 11: ("irq/40-nic", "6"), 12: ("kauditd", "0-7"), 13: ("rcu_sched", "0-1")}
    irq, put_back = "/proc/irq/40/smp_affinity_list", {}
    monkeypatch.setattr(kernel_masks.affinity, "set_masks", lambda _, tids, cpus: put_back.update({tids[0]: str(cpus)}))
    tree.cpus().write(irq, "6").cgroup("/", {"cgroup.procs": "10\n11\n12\n13", "cpuset.cpus.effective": "0-7"})
    for pid, (name, cpus) in threads.items():
        tree.process(pid, name, cpus, flags=PF_KTHREAD)

    with kernel_masks.kernel_masks_kept(tree.machine()):
        tree.cgroup("/", {"cpuset.cpus.effective": "0-5"})
        for pid in (10, 11, 12):
            tree.process(pid, threads[pid][0], "0-5", flags=PF_KTHREAD)

    assert (put_back, tree.read(irq)) == ({10: "4-7"}, "6\n")


def test_a_partition_does_not_stand_in_for_slower_statistics(kernel):
    kernel.tree.write("/proc/sys/vm/stat_interval", "1\n")

    step = steps(kernel, {**LIVE, "quiet_kernel": True})["quiet_kernel"]

    assert step["summary"].endswith("vm.stat_interval=10")
