"""What a starting kubelet checks again besides CPU and memory, and what it takes a pod's resources to be."""

from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet import module as reserved
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node, PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.fit import pods_that_will_not_fit
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.podspec import parse_pod
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from support.kubelets import KubeletHost, kubeadm_files
from support.pods import PodTree

TAINT = {"key": "site", "value": "5", "effect": "NoExecute"}
MIRROR = {"annotations": {"kubernetes.io/config.mirror": "abc"}}


def parsed(name="a", taints=(), metadata=None, status=None, **spec):
    node = {"metadata": {"name": "edge", "labels": {"tier": "edge", "racks": "4"}}, "spec": {"taints": taints}}
    metadata = {"name": name, "uid": name, "creationTimestamp": name, **(metadata or {})}
    return parse_pod({"metadata": metadata, "spec": {"containers": [{"name": "c"}], **spec}, "status": status}, node)


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def term(key, operator, *values, kind="matchExpressions"):
    return {kind: [{"key": key, "operator": operator, "values": list(values)}]}


def affected(tree, specs, flags="", args=None, **node):
    machine = KubeletHost(tree, kubeadm_files(extra=flags)).start().machine
    host = replace(observe(machine), pod_specs=specs, node=Node("edge", {}, True, 0, 0, specs, **node))
    found = reserved.plan(machine, host, args or {"cpu_cfs_quota": False})
    assert ("pod_disruption" in found.needs) == bool(found.affected_pods)
    return {pod.name: pod.reason for pod in found.affected_pods}


@pytest.mark.parametrize(
    ("spec", "fails"),
    [
        ({"nodeSelector": {"tier": "edge"}}, False),
        ({"nodeSelector": {"tier": "edge", "gpu": ""}}, True),
        ({"nodeSelector": {"tier": "core"}, "metadata": MIRROR}, True),
        (requiring(term("tier", "In", "core"), term("gpu", "DoesNotExist")), False),
        (requiring(term("tier", "NotIn", "edge"), term("gpu", "Exists"), {}), True),
        (requiring(term("gpu", "NotIn", "a")), False),
        (requiring(term("racks", "Gt", "3")), False),
        (requiring(term("racks", "Lt", "4"), term("tier", "Gt", "1")), True),
        (requiring(term("metadata.name", "In", "edge", kind="matchFields")), False),
        (requiring({**term("metadata.name", "In", "edge", kind="matchFields"), **term("gpu", "Exists")}), True),
        ({"taints": [TAINT]}, True),
        ({"taints": [TAINT], "metadata": MIRROR}, False),
        ({"taints": [TAINT], "metadata": {"deletionTimestamp": "now"}}, False),
        ({"taints": [{**TAINT, "effect": "NoSchedule"}]}, False),
        ({"taints": [TAINT], "tolerations": [{"operator": "Exists"}]}, False),
        ({"taints": [TAINT], "tolerations": [{**TAINT, "tolerationSeconds": 300}]}, False),
        ({"taints": [TAINT], "tolerations": [{"key": "site"}, {**TAINT, "effect": "NoSchedule"}]}, True),
    ],
)
def test_labels_and_taints_are_checked_again(tree, spec, fails):
    assert affected(tree, [parsed(**spec)]) == ({"a": "will fail"} if fails else {})


@pytest.mark.parametrize(
    ("flags", "offered", "names"),
    [("", 3, ""), ("", 2, "c"), ("--max-pods=1", 110, "bc"), ("--max-pods=3", 2, "")],
)
def test_the_youngest_pods_lose_their_places(tree, flags, offered, names):
    found = affected(tree, list(map(parsed, "abc")), flags, allocatable={"pods": offered})
    assert found == dict.fromkeys(names, "will not fit")


@pytest.mark.parametrize(("reservation", "names"), [("1Gi", ""), ("11Gi", "b")])
def test_ephemeral_storage_is_what_the_reservation_and_threshold_leave(tree, reservation, names):
    asks = {"containers": [{"name": "c", "resources": {"requests": {"ephemeral-storage": "40Gi"}}}]}
    specs, flags = [parsed(name, **asks) for name in "ab"], f"--kube-reserved=ephemeral-storage={reservation}"
    assert affected(tree, specs, flags, capacity={"ephemeral-storage": 100 * GI}) == dict.fromkeys(
        names, "will not fit"
    )


@pytest.mark.parametrize(
    ("pods", "reasons"),
    [
        ({"a": {"created": "1"}, "b": {"created": "2"}}, {"b": "will not fit"}),
        ({"a": {"created": "1"}, "b": {"created": "1"}}, {"a": "may fail", "b": "may fail"}),
        ({"a": {"estimated": True}, "b": {"estimated": True}}, {"a": "may fail", "b": "may fail"}),
        ({"a": {"created": "1"}, "b": {"created": "2", "critical": True}}, {"a": "may fail"}),
        ({"a": {"created": "2"}, "b": {"created": "1", "critical": True}}, {"a": "will not fit"}),
    ],
)
def test_only_a_pod_that_is_sure_to_lose_is_said_not_to_fit(pods, reasons):
    specs = [PodSpec(name, "shop", name, False, 1500, 0, **more) for name, more in pods.items()]
    assert {pod.name: pod.reason for pod in pods_that_will_not_fit(specs, 2000, GI)} == reasons


def test_an_unknown_request_matters_only_for_a_resource_that_falls(tree):
    specs = [PodSpec("a", "shop", "a", False, 100, None, estimated=True)]
    assert affected(tree, specs, args={"reserved_cpus": "0-1"}) == {}
    assert affected(tree, specs, args={"reserved_memory": "1Gi"}) == {"a": "may fail"}


def test_a_resize_of_the_whole_pod_counts_once_it_is_in_force():
    spec = parsed(resources={"limits": {"cpu": 4, "memory": "1Gi"}}, status={"resources": {"limits": {"cpu": 2}}})
    assert (spec.millicores, spec.memory, spec.pod_cpu_limit, spec.cpu_limits) == (2000, GI, 2000, {"c": 2000})
    assert not parsed(status={"resources": {"limits": {"cpu": 2}}}).pod_level


@pytest.mark.parametrize(
    ("annotations", "limited"),
    [({"/a": "disable"}, ["b"]), ({"": "disable", "/a": "enable"}, ["a"]), ({"/other": "disable"}, ["a", "b"])],
)
def test_crio_lifts_the_quota_of_the_containers_that_ask(annotations, limited):
    spec = parsed(
        metadata={"annotations": {f"cpu-quota.crio.io{name}": value for name, value in annotations.items()}},
        runtimeClassName="fast",
        containers=[{"name": name, "resources": {"limits": {"cpu": 1}}} for name in "ab"],
    )
    assert (list(spec.cpu_limits), spec.pod_cpu_limit) == (limited, 2000 if len(limited) == 2 else None)


@pytest.mark.parametrize(("version", "exclusive"), [((1, 34, 0), False), ((1, 33, 0), True)])
def test_resources_on_the_whole_pod_get_no_exclusive_cpus_from_1_34(tree, version, exclusive):
    machine = KubeletHost(tree, kubeadm_files()).start().machine
    pod = PodTree(tree).add("a", qos="Guaranteed")
    spec, host = parsed(metadata={"uid": pod.uid}, resources={"limits": {"cpu": 2, "memory": "1Gi"}}), observe(machine)
    host = replace(host, pod_specs=[spec], kubelet=replace(host.kubelet, version=version))
    found = reserved.plan(machine, host, {"cpu_manager_policy": "static", "reserved_cpus": "0-1"})
    assert any("exclusive" in each.detail for each in found.affected_pods) == exclusive
