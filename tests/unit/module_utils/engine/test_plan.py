import json
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from support.cases import CONFIG, audit, kubeadm, quota_that_stays_on, trapped_pods, unchecked_ids
from support.pods import PodTree

RESERVING = "--reserved-cpus=0-1 --system-reserved=memory=2Gi"
COMPUTE = {"openstack-compute-node": "enabled"}
NOT_COMPUTE = {"openstack-compute-node": "disabled"}
MARKER = "/etc/platform/.task_affining_incomplete"


def plan(tree, **options):
    """The steps, by stage, in order."""
    before = tree.snapshot()
    steps = audit(tree.root, **options)["steps"]
    assert tree.snapshot() == before
    return {step["stage"]: step for step in steps}


def pod_cpus(step):
    (entry,) = step["args"]["cgroups"]
    return entry["cpus"]


def starlingx(tree):
    trapped_pods(tree).write("/etc/platform/platform.conf", "nodetype=controller\nsystem_mode=simplex\n")
    reserved = 'PLATFORM_CPU_LIST="0-3"\nWORKER_BASE_RESERVED=("node0:1000MB:2" "node1:500MB:2")\n'
    return tree.write("/etc/platform/worker_reserved.conf", reserved)


def with_vm(tree, vcpu):
    threads = [(801, "CPU 0/KVM", vcpu)]
    return tree.process(800, "qemu", "2-7", "/machine.slice/vm.scope", cpuset="/machine.slice", threads=threads)


def test_a_topology_alone_yields_a_layout_and_no_step(tree):
    result = audit(tree.cpus().root)
    assert (result["layout"]["platform"], result["steps"], result["findings"]) == ("0-1", [], {})
    assert result["allocatable"] == {"current": None, "planned": None}
    assert "pods-confined-to-platform" in " ".join(result["unchecked"])


def test_trapped_pods_are_freed_with_no_restart_and_no_consent(tree):
    steps = plan(trapped_pods(tree))
    assert list(steps) == ["pods", "masks", "daemons", "state"]
    assert [step["needs"] for step in steps.values()] == [[]] * 4
    assert steps["pods"]["affected_pods"] == [
        {"namespace": "default", "name": "web", "reason": "moved", "detail": "to CPUs 0-7"}
    ]


@pytest.mark.parametrize(("labels", "freed"), [(NOT_COMPUTE, True), (COMPUTE, False)])
def test_a_container_masked_to_the_platform_is_freed_where_pods_belong_elsewhere(tree, labels, freed):
    web = PodTree(tree.cpus().memory()).add("web")
    kubeadm(tree, RESERVING).process(900, "nginx", "0-1", web.cgroups["app"])
    assert (
        any("nginx" in each["before"] for each in plan(tree, labels=labels).get("masks", {}).get("diff", ())) is freed
    )


def test_the_map_has_managed_irqs_where_they_fire_and_exclusive_cpus_only_within_reach(tree):
    pod = PodTree(tree.cpus().memory()).add("db", qos="Guaranteed", cpus="0-4", containers={"app": {"cpus": "4"}})
    state = {"policyName": "static", "defaultCpuSet": "0-3,6-7", "entries": {pod.uid: {"app": "4-5"}}, "checksum": 0}
    kubeadm(tree, f"{RESERVING} --cpu-manager-policy=static").write(
        "/var/lib/kubelet/cpu_manager_state", json.dumps(state)
    )
    tree.write("/proc/irq/30/effective_affinity_list", "5\n").write("/proc/irq/30/smp_affinity_list", "4-7\n")
    tree.path("/proc/irq/30/nvme0q2").mkdir()
    tree.path("/proc/irq/30/smp_affinity_list").chmod(0o444)
    result = audit(tree.root)
    assert [result["usage"][kind] for kind in ("exclusive", "irqs", "managed_irqs")] == ["4", "", "5"]
    assert {"exclusive-cpus-unreachable", "managed-irqs-on-dedicated-cpus"} <= set(result["findings"])
    assert "pods" in [step["stage"] for step in result["steps"]]


def test_on_v1_pods_are_widened_before_a_restart_and_narrowed_after_it(tree):
    steps = plan(trapped_pods(tree), vswitch_cores=1, labels=COMPUTE)
    assert list(steps)[:3] == ["widen", "kubelet", "pods"]
    assert "cpuset /k8s-infra: 0-7" in steps["widen"]["diff"][0]["after"]
    assert pod_cpus(steps["pods"]) == "0-1"


def test_the_static_policy_gets_every_cpu_before_the_kubelet_starts_with_it(tree):
    steps = plan(trapped_pods(tree), cpu_manager_policy="static")
    assert list(steps)[:2] == ["widen", "kubelet"]
    assert pod_cpus(steps["widen"]) == "0-7"
    assert "pods" not in steps


def test_pods_follow_the_running_policy_when_the_kubelet_is_another_tools(tree):
    PodTree(tree.cpus().memory()).add("web", cpus="0-1")
    kubeadm(tree, f"--cpu-manager-policy=static {RESERVING}")
    steps = plan(tree, vswitch_cores=1, cpu_manager_policy="none", manage=["pods"])
    assert pod_cpus(steps["pods"]) == "0-7"
    assert "kubelet" not in steps


def test_an_owned_kubelet_needs_consent_and_the_live_steps_can_run_without_it(tree):
    quota_that_stays_on(tree)
    assert "override_owner" in plan(tree, cfs_quota="disabled")["kubelet"]["needs"]
    alone = plan(tree, cfs_quota="disabled", manage=["quota"])
    assert {stage: step["needs"] for stage, step in alone.items()} == {"lift": [], "state": []}


def test_starlingxs_own_files_declare_the_split(tree):
    result = audit(starlingx(tree).root)
    assert result["declaration"]["platform"] == {"value": "0-3", "source": "StarlingX's files"}
    assert result["allocatable"]["planned"] == {"cpu": 4, "memory_ki": (16384 - 1500 - 100) * 1024}


@pytest.mark.parametrize(("uptime", "confines"), [(300, False), (7200, True)])
def test_starlingxs_floating_is_left_alone_until_its_marker_is_stale(tree, uptime, confines):
    steps = plan(starlingx(tree).write(MARKER).write("/proc/uptime", f"{uptime}.0 0.0\n"), manage=["daemons", "pods"])
    assert ("daemons" in steps, "pods" in steps) == (confines, confines)


def test_pods_are_widened_over_vms_only_once_the_role_is_known(tree):
    with_vm(trapped_pods(tree), "4")
    with pytest.raises(Refusal, match=r"CPUs 2-7, where VMs are running.*Set labels: \{openstack-compute-node"):
        plan(tree)
    assert pod_cpus(plan(tree, labels=NOT_COMPUTE)["pods"]) == "0-7"
    assert pod_cpus(plan(tree, labels=COMPUTE)["pods"]) == "0-1"


def test_the_platform_may_not_take_a_pinned_vcpus_cpu_but_an_audit_still_answers(tree):
    with_vm(trapped_pods(tree), "2")
    with pytest.raises(Refusal, match=r'"0-3" takes CPU 2, which is held by the pinned vCPU "CPU 0/KVM".*move the VM'):
        plan(tree, platform_cores=2, labels=COMPUTE)
    assert "cpu-not-reserved" in audit(tree.root, platform_cores=2, labels=COMPUTE, plan=False)["findings"]


def test_a_kubelet_file_that_cannot_be_parsed_stops_the_plan(tree):
    trapped_pods(tree).write(CONFIG, "kind: KubeletConfiguration\nsystemReserved: [\n")
    with pytest.raises(Refusal, match=f"{CONFIG}.*line"):
        plan(tree)


def test_without_pyyaml_the_only_step_installs_it(tree, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    for name in [name for name in sys.modules if "module_utils._formats.yaml" in name]:
        monkeypatch.delitem(sys.modules, name)
    (step,) = plan(trapped_pods(tree).write("/etc/debian_version", "13\n")).values()
    assert (step["needs"], step["args"]) == (["install_packages"], {"names": ["python3-yaml"]})


def test_an_unknown_request_needs_consent_but_is_unchecked_and_no_finding(tree):
    result = audit(trapped_pods(tree).root, platform_memory="3Gi")
    (kubelet,) = (step for step in result["steps"] if step["stage"] == "kubelet")
    assert kubelet["needs"] == ["kubelet_restart", "pod_disruption"]
    assert "pods-will-not-fit" not in result["findings"]
    assert unchecked_ids(result) >= {"pods-will-not-fit", "node-labels", "pod-requests"}
