"""What a restart does to running pods, on eight CPUs in pairs and two NUMA nodes of 8 GiB."""

import json
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet import module as reserved
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Bandwidth, Container, Node, Pod
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.podspec import parse_pod
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from support.kubelets import CHECKPOINT, KubeletHost, cpu_state, kubeadm_files

STATIC = "--cpu-manager-policy=static --reserved-cpus=0-1"
FULL = {"cpu_manager_policy_options": {"full-pcpus-only": True}}
ONE_NODE = {"topology_manager_policy": "single-numa-node"}
TO_STATIC = {"cpu_manager_policy": "static", "reserved_cpus": "0-1"}
ALL = CpuSet(range(8))


def pod(name, *cpus, memory="64Mi", qos="Guaranteed", on=None, **devices):
    """One container for each CPU figure. `on` is what the checkpoint gives the first."""
    limits = [{"cpu": each, "memory": memory, **devices} for each in cpus]
    containers = [{"name": f"c{index}", "resources": {"limits": each}} for index, each in enumerate(limits)]
    spec = parse_pod(
        {"metadata": {"name": name, "uid": name, "creationTimestamp": name}, "spec": {"containers": containers}}
    )
    own = CpuSet.parse(on or "")
    running = [
        Container("id", key, "/", own or ALL, Bandwidth(100 * limit), exclusive=own)
        for key, limit in spec.cpu_limits.items()
    ]
    return Pod(name, "default", name, qos, "/", ALL, containers=tuple(running), exclusive=own), spec


def unlisted(found, quota=True):
    """As a pod looks with no API server."""
    running, spec = found
    containers = (
        running.containers if quota else tuple(replace(each, bandwidth=Bandwidth()) for each in running.containers)
    )
    return replace(running, containers=containers), replace(spec, cpu_limits={}, devices=None, estimated=True)


def plan(tree, flags, pods, args, files=None, **parts):
    files = {**kubeadm_files(extra=flags), **(files or {})}
    if "static" in flags:
        assigned = {running.uid: str(running.exclusive) for running, _ in pods if running.exclusive}
        shared = ALL - CpuSet.union(running.exclusive for running, _ in pods)
        files[CHECKPOINT] = cpu_state("static", str(shared), **assigned)
    files.update({f"/sys/devices/system/node/node{node}/meminfo": f"MemTotal: {8 << 20} kB" for node in (0, 1)})
    machine = KubeletHost(tree, files).start().machine
    running, specs = zip(*pods)
    return reserved.plan(machine, replace(observe(machine), pods=running, pod_specs=specs, **parts), args)


def at_risk(found):
    pods = {each.name: each.detail for each in found.affected_pods if each.reason != "moved"}
    assert ("pod_disruption" in found.needs) == bool(pods)
    return pods


@pytest.mark.parametrize(
    ("flags", "pods", "args", "name", "words"),
    [
        (STATIC, [pod("a", 1, on="2"), pod("b", "500m")], FULL, "a", "SMTAlignmentError: it requests 1 CPU"),
        ("", [pod("a", 2, 1), pod("b", 1, qos="Burstable")], {**TO_STATIC, **FULL}, "a", "gives 2 at a time"),
        ("", [unlisted(pod("a", 1))], {**TO_STATIC, **FULL}, "a", "it requests 1 CPU"),
        ("", [unlisted(pod("a", 2), quota=False)], {**TO_STATIC, **FULL}, "a", "its request for CPU is unknown"),
        ("", [pod("a", 2), pod("b", 4)], {**TO_STATIC, **FULL, "reserved_cpus": "0,2"}, "b", "wants 4 free CPUs"),
        (STATIC, [pod("a", 4, on="4-7")], FULL, "a", "wants 4 free CPUs on whole cores, and finds 2"),
        (STATIC, [pod("a", 2, on="3-4"), pod("b", 2, on="6-7")], ONE_NODE, "a", "on NUMA nodes 0, 1"),
        ("", [pod("a", 5)], {**TO_STATIC, **ONE_NODE}, "a", "may not find 5 CPUs on one NUMA node"),
        ("", [pod("a", 3), pod("b", 3)], {**TO_STATIC, **ONE_NODE}, "b", "may not find 3 CPUs"),
        ("", [pod("a", 1, qos="Burstable", **{"x.io/nic": 2}), pod("b", 1)], ONE_NODE, "a", "its x.io/nic"),
        ("", [unlisted(pod("a", 1))], {"topology_manager_policy": "restricted"}, "a", "which are unknown"),
        ("", [pod("a", 1, memory="9Gi")], {"memory_manager_policy": "Static"}, "a", "9Gi of memory on one"),
        ("", [pod("a", 1, **{"hugepages-2Mi": "4Mi"})], {"memory_manager_policy": "Static"}, "a", "hugepages-2Mi"),
    ],
)
def test_a_pod_that_cannot_be_shown_to_survive_needs_consent(tree, flags, pods, args, name, words):
    found = at_risk(plan(tree, flags, pods, args))
    assert list(found) == [name]
    assert words in found[name]


@pytest.mark.parametrize(
    ("flags", "pods", "args"),
    [
        (STATIC, [pod("a", 2, on="2-3")], FULL),
        (STATIC, [unlisted(pod("a", "500m"), quota=False)], FULL),
        ("", [pod("a", 2), pod("b", 4)], {**TO_STATIC, **FULL}),
        ("", [pod("a", 2), pod("b", 2)], {**TO_STATIC, **ONE_NODE, "memory_manager_policy": "Static"}),
        ("", [pod("a", 5, **{"x.io/nic": 1})], {**TO_STATIC, "topology_manager_policy": "best-effort"}),
        (STATIC, [pod("a", 2, on="4-5")], {**ONE_NODE, "memory_manager_policy": "Static"}),
        (f"{STATIC} --topology-manager-policy=restricted", [unlisted(pod("a", 5, on="3-7"))], {"cpu_cfs_quota": False}),
    ],
)
def test_pods_that_are_sure_to_survive_need_none(tree, flags, pods, args):
    found = plan(tree, flags, pods, args)
    assert found.restarts
    assert at_risk(found) == {}


@pytest.mark.parametrize(("kept_on", "risk"), [([0], False), ([0, 1], True)])
def test_kept_memory_must_lie_on_one_node(tree, kept_on, risk):
    entries = {"a": {"c0": [{"numaAffinity": kept_on, "type": "memory", "size": 1}]}}
    state = {"/var/lib/kubelet/memory_manager_state": json.dumps({"policyName": "Static", "entries": entries})}
    flags = "--memory-manager-policy=Static --reserved-memory=0:memory=100Mi"
    assert bool(at_risk(plan(tree, flags, [pod("a", 1)], ONE_NODE, state))) == risk


def test_none_to_static_lists_every_pod_as_moved_and_needs_no_consent(tree):
    found = plan(tree, "", [pod("a", 2), pod("b", 1, qos="Burstable")], TO_STATIC)
    assert list(map(str, found.affected_pods)) == [
        "default/a (moved: to 2 exclusive CPUs)",
        "default/b (moved: to the shared pool: CPUs 0-7, less the exclusive ones)",
    ]
    assert found.needs == ("kubelet_restart",)


@pytest.mark.parametrize(("strict", "moved"), [(False, []), (True, ["b"])])
def test_shared_pods_alone_move_only_off_strictly_reserved_cpus(tree, strict, moved):
    found = plan(tree, "", [pod("b", "500m")], {**TO_STATIC, "strict_reservation": strict})
    assert [each.name for each in found.affected_pods] == moved


def test_pods_are_fitted_to_the_cpus_that_are_left_when_the_node_still_counts_more(tree):
    node = Node("edge", {}, True, 9000, 1 << 30, None)
    found = plan(tree, "", [pod("a", "8500m")], {"cpu_cfs_quota": False}, node=node)
    assert at_risk(found) == {"a": "requests 8500m of CPU, with 8000m left"}


@pytest.mark.parametrize(
    ("line", "deletes"),
    [
        (f"ExecStartPre=-/bin/rm -f {CHECKPOINT}", True),
        ("ExecStopPost=/bin/sh -c 'rm -f /var/lib/kubelet/*_manager_state; true'", True),
        (f"ExecStartPre=/bin/rm {CHECKPOINT}\nExecStartPre=", False),
        (f"ExecStartPre=/bin/sh -c 'rm /tmp/x; cat {CHECKPOINT}'", False),
    ],
)
def test_a_unit_that_deletes_the_checkpoint_moves_pods_at_any_restart(tree, line, deletes):
    drop_in = {"/etc/systemd/system/kubelet.service.d/clean.conf": f"[Service]\n{line}\n"}
    found = plan(tree, STATIC, [pod("a", 2, on="4-5")], {"reserved_memory": "1Gi"}, drop_in)
    assert [(each.name, each.reason) for each in found.affected_pods] == [("a", "moved")] * deletes
    assert ("pod_move" in found.needs) == deletes


def test_a_stale_checkpoint_that_the_unit_deletes_is_no_reason_to_act(tree):
    unit = {"/etc/systemd/system/kubelet.service.d/clean.conf": f"[Service]\nExecStartPre=rm -f {CHECKPOINT}\n"}
    host = KubeletHost(tree, {**kubeadm_files(extra=STATIC), **unit, CHECKPOINT: cpu_state("static", "0-3")}).start()
    assert not host.plan(reserved_cpus="0-1").pending
