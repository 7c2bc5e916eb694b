"""Pools as cpu_split_info plans and audits them."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.watcher.settings import SERVICE
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import audit, capture, kubeadm
from support.kubelets import CHECKPOINT
from support.slices import Slices, run_cpusets

RESERVING = "--reserved-cpus=0-1,6-7 --system-reserved=memory=2Gi"
FLOATING = {"platform_cpus": "0-1", "isolated_cpus": "6-7", "platform_memory": "2Gi"}
POOLS = {**FLOATING, "pod_placement": "pools", "isolated_pods": ["ran/du-*"]}
# What a tree always has: it was not booted with isolcpus, and has no record.
BESIDE = {"boot-arguments-differ", "split-not-kept"}


@pytest.fixture
def slices(tree):
    slices = Slices(tree.memory())
    kubeadm(tree, RESERVING).cgroup("/system.slice/kubelet.service").cgroup(f"/system.slice/{SERVICE}")
    tree.process(1, "systemd", "0-1", "/init.scope").process(800, "python3", "0-1", f"/system.slice/{SERVICE}")
    slices.pods.cgroup("/kubepods.slice", millicores=4000, memory=14 << 30)
    for title in ("kube-system/dns", "ran/du-0", "shop/web"):
        slices.add(title, millicores=250)
    return slices


def steps(slices, options=POOLS):
    return {step["stage"]: step for step in audit(slices.root, **options)["steps"]}


def converge(slices, options=POOLS):
    for step in steps(slices, options).values():
        if step["module"] == "cgroup_cpuset":
            run_cpusets(slices, *step["args"]["cgroups"])
    return slices


def findings(slices, options=POOLS):
    return audit(slices.root, **options, plan=False)["findings"]


def troubles(slices, options=POOLS):
    return {name for name, each in findings(slices, options).items() if each["severity"] != "info"} - BESIDE


def moves(step):
    return {pod["name"]: pod["detail"] for pod in step["affected_pods"]}


def use_static(slices, shared, entries):
    state = {"policyName": "static", "defaultCpuSet": shared, "entries": entries}
    kubeadm(slices.tree, f"{RESERVING} --cpu-manager-policy=static").write(CHECKPOINT, json.dumps(state))


def test_turning_pools_on_names_each_pod_and_needs_consent(slices):
    step = steps(slices)["pods"]
    assert moves(step) == {"dns": "to CPUs 0-1", "du-0": "to CPUs 6-7", "web": "to CPUs 2-5"}
    assert step["needs"] == ["pod_move"]
    assert "within the platform's 2 CPUs, and take that much of Allocatable" in step["summary"]
    assert "pod-outside-pool" in troubles(slices)


def test_a_host_with_its_pools_has_no_step_and_no_trouble(slices):
    record.save(slices, record.Record(Applied({}, {"platform": "0-1", "isolated": "6-7"}, CpuSet.parse("0-7"))))
    assert "pods" not in steps(converge(slices))
    assert troubles(slices) == set()
    assert audit(slices.root, **POOLS)["host"]["pools"] == [
        {"name": "platform", "cpus": "0-1", "pods": ["kube-system/dns"], "usage": "0-1"},
        {"name": "application", "cpus": "2-5", "pods": ["shop/web"], "usage": "2-5"},
        {"name": "isolated", "cpus": "6-7", "pods": ["ran/du-0"], "usage": "6-7"},
    ]


def test_a_capture_is_judged_like_its_host(slices, tmp_path):
    slices.pods.cgroup("/kubepods.slice", millicores=62000)
    converge(slices).add("kube-system/late")
    (tmp_path / "capture.tar.gz").write_bytes(capture(slices.root))
    live, copy = audit(slices.root, **POOLS), audit(tmp_path / "capture.tar.gz", **POOLS)
    assert [step for step in copy["steps"] if step["stage"] == "pods"] == [steps(slices)["pods"]]
    assert (copy["host"]["pools"], set(copy["findings"])) == (live["host"]["pools"], set(live["findings"]))


@pytest.mark.parametrize(
    ("options", "moved"),
    [
        ({**POOLS, "platform_pods": ["kube-system", "shop"]}, {"web": "to CPUs 0-1"}),
        ({**POOLS, "isolated_pods": {"ran/du-*": 7}}, {"du-0": "to CPUs 7"}),
        (FLOATING, dict.fromkeys(("dns", "du-0", "web"), "to CPUs 0-5")),
    ],
)
def test_changing_pools_or_turning_them_off_needs_consent(slices, options, moved):
    step = steps(converge(slices), options)["pods"]
    assert (moves(step), step["needs"]) == (moved, ["pod_move"])


def test_a_stray_pod_is_an_error_and_is_put_back_with_no_consent(slices):
    converge(slices).add("kube-system/late")
    (line,) = findings(slices)["pod-outside-pool"]["evidence"]
    assert line.startswith("kube-system/late has CPUs 2-5, and belongs on 0-1: /sys/fs/cgroup/kubepods.slice/")
    step = steps(slices)["pods"]
    assert (moves(step), step["needs"]) == ({"late": "to CPUs 0-1"}, [])


def test_a_pod_on_application_cpus_that_is_pulled_onto_the_platform_is_still_trapped(slices):
    web = converge(slices).add("shop/web")
    slices.set_value(f"/sys/fs/cgroup{web.cgroup}/cpuset.cpus", "0-1")
    (line,) = findings(slices)["pods-confined-to-platform"]["evidence"]
    assert line.endswith("to shop/web")


def test_pools_are_not_taken_away_for_a_restart_into_the_static_policy(slices):
    planned = steps(converge(slices), {**POOLS, "cpu_manager_policy": "static"})
    assert list(planned)[:2] == ["kubelet", "pods"]
    assert planned["pods"]["args"]["cgroups"][0]["pools"] == {"kube-system": "0-1", "ran/du-*": "6-7"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"isolated_cpus": None}, "has no isolated CPUs. Set isolated_cores or isolated_cpus"),
        ({"isolated_pods": {"ran": "5-6"}}, 'has CPU 5, which is not isolated. Choose from "6-7"'),
        ({"isolated_pods": ["kube-system"]}, 'both have "kube-system"'),
        ({"platform_pods": ["ran"]}, r'Pod ran/du-0 matches "ran" \(CPUs 0-1\) and "ran/du-\*" \(CPUs 6-7\)'),
        ({"pod_placement": "pool"}, "one of floating, pools"),
        ({"metrics_file": "/etc/passwd"}, "not an absolute path that ends in .prom"),
        ({"metrics_file": "coresplit.prom"}, "not an absolute path that ends in .prom"),
    ],
)
def test_a_bad_declaration_is_refused_with_the_fix(slices, options, message):
    with pytest.raises(Refusal, match=message):
        steps(slices, {**POOLS, **options})


def test_a_dead_watcher_is_an_error_with_pools_and_a_warning_without(slices):
    slices.tree.process(800, "python3", "0-1", "/system.slice/kubelet.service")
    assert findings(slices)["watcher-not-running"]["severity"] == "error"
    assert findings(slices, {**FLOATING, "watch": True})["watcher-not-running"]["severity"] == "warning"
    assert "watcher-not-running" not in findings(slices, FLOATING)


def test_a_pattern_that_matches_no_pod(slices):
    finding = findings(converge(slices), {**POOLS, "platform_pods": ["kube-system", "calcio-*"]})
    assert finding["pool-pattern-unmatched"]["message"] == "No running pod matches calcio-*."
    assert finding["pool-pattern-unmatched"]["severity"] == "warning"


def test_isolated_cpus_that_two_pods_share(slices):
    slices.add("ran/du-1")
    assert troubles(converge(slices)) == {"isolated-cpus-shared"}
    apart = {**POOLS, "isolated_pods": {"ran/du-0": 6, "ran/du-1": 7}}
    assert troubles(converge(slices, apart), apart) == set()


def test_a_pod_that_came_to_match_two_pools(slices):
    options = {**POOLS, "isolated_pods": ["*/du-*"]}
    converge(slices, options).add("kube-system/du-1")
    assert troubles(slices, options) == {"pod-matches-two-pools"}


def test_platform_pods_that_request_more_than_the_platform_has(slices):
    assert findings(converge(slices))["platform-pod-requests"]["severity"] == "info"
    slices.add("kube-system/etcd", millicores=2000)
    assert "more than the platform's 2 CPUs" in steps(slices)["pods"]["summary"]
    assert troubles(converge(slices)) == {"platform-pod-requests"}


def test_exclusive_cpus_that_leave_no_application_cpu_to_share(slices):
    whole = slices.add("shop/whole", "Guaranteed", containers={"app": {"cpus": "2-5"}})
    use_static(slices, "0-1,6-7", {whole.uid: {"app": "2-5"}})
    assert "whole" not in moves(steps(slices)["pods"])
    assert "shop/web may run on exclusive" in findings(converge(slices))["application-pool-exhausted"]["message"]


def test_an_openstack_compute_host_keeps_every_pod_on_the_platform(slices):
    options = {**POOLS, "labels": {"openstack-compute-node": "enabled"}}
    assert steps(slices, options)["pods"]["args"]["cgroups"] == [{"workload": "pods", "cpus": "0-1", "pools": False}]
    assert "OpenStack compute host" in findings(slices, options)["pools-not-in-effect"]["message"]


def test_a_platform_that_places_its_own_pods_is_left_to_it(slices):
    slices.tree.write("/etc/platform/platform.conf", "nodetype=controller\nsystem_mode=simplex\n")
    options = {**POOLS, "manage": ["pods"]}
    assert steps(slices, options)["pods"] == steps(slices, {**FLOATING, "manage": ["pods"]})["pods"]
    assert findings(slices, options)["pools-not-in-effect"]["message"].startswith("StarlingX places its own pods")
    with pytest.raises(Refusal, match="StarlingX places its own pods"):
        run_cpusets(slices, {"workload": "pods", "cpus": "2-5", "pools": {}})


def test_patterns_without_pools_do_not_pass_in_silence(slices):
    assert "pools-not-in-effect" in findings(slices, {**FLOATING, "isolated_pods": ["ran"]})
