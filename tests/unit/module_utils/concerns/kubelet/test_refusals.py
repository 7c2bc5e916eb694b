import json
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.predict import start_refusals
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.start import Start
from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import Cgroups, Cpuset
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Memory, Topology
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.traits import Traits
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.checkpoints import parse_cpu, parse_memory
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.merge import merge
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.schema import KNOWN_KEYS
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import (
    CONFIG,
    Kubelet,
    Preconditions,
    Source,
)
from hypothesis import given
from hypothesis import strategies as st
from support.kubelets import cpu_state

CPUS = CpuSet(range(8))
TOPOLOGY = Topology(CPUS, CPUS, (), {0: CPUS})
MEMORY = Memory(16 << 30, node_totals={0: 16 << 30})
STATIC = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0-1"}
STRICT = {**STATIC, "cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
FEW_NODES = {"topologyManagerPolicy": "restricted", "topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "4"}}
ALPHA = {"featureGates": {"CPUManagerPolicyAlphaOptions": True}}
# Written by real kubelets.
REAL_CHECKPOINTS = [
    '{"policyName":"none","defaultCpuSet":"","checksum":1353318690}',
    '{"policyName":"static","defaultCpuSet":"0-63","checksum":1058907510}',
    '{"policyName":"static","defaultCpuSet":"0-1,6-13,18-23","entries":{"28c11c89-3493-4972-bb67-7090b9d75e0d":'
    '{"mytestclient":"2-3,14-15","mytestclient2":"4-5,16-17"}},"checksum":1684933537}',
]


def predict(values, minor=34, cgroups="v2", topology=TOPOLOGY, running=None, **found):
    sources = (Source(CONFIG, "config.yaml", fields={**HEADER, **values}),)
    settings = merge(sources)
    kubelet = Kubelet("kubeadm", minor and (1, minor, 0), None, "kubelet.service", settings, None, sources=sources)
    if running is not None:
        kubelet = replace(kubelet, pid=7, running=merge([replace(sources[0], fields=running)]))
    tree = Cgroups(cgroups, None, (), dict.fromkeys(["/", "/system.slice"], Cpuset(CPUS, CPUS)))
    return start_refusals(Start(settings, replace(kubelet, **found), topology, MEMORY, tree))


def objections(*arguments, **found):
    return " ".join(map(str, predict(*arguments, **found).fatal))


def options(*names, **others):
    return {**STATIC, **ALPHA, "cpuManagerPolicyOptions": dict.fromkeys(names, "true"), **others}


def per_node(*entries, policy="Static"):
    listed = [{"numaNode": node, "limits": {"memory": amount}} for node, amount in entries]
    return {"memoryManagerPolicy": policy, "reservedMemory": listed}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({**STATIC, "systemReservedCgroup": "/system.slice"}, "cannot be set beside"),
        ({**STATIC, "kubeReservedCgroup": "/system.slice"}, "cannot be set beside"),
        ({"reservedSystemCPUs": "0, 1"}, "numbers and ranges only"),
        ({"reservedSystemCPUs": "0-7:2/4"}, "numbers and ranges only"),
        ({"reservedSystemCPUs": 0}, "Make it text, quoted"),
        ({"reservedSystemCPUs": "3-1"}, "backward"),
        ({"reservedSystemCPUs": "8"}, "not online"),
        ({"cpuManagerPolicy": "static"}, "no CPU is reserved"),
        ({"cpuManagerPolicy": "Static"}, "one of none, static"),
        ({**STRICT, "cpuManagerPolicy": "none"}, "under policy none"),
        (options("fast"), "not a known option"),
        (options("align-by-socket", featureGates={}), "Turn on CPUManagerPolicyAlphaOptions"),
        ({**STRICT, "featureGates": {"CPUManagerPolicyBetaOptions": "false"}}, "Turn on CPUManagerPolicyBetaOptions"),
        ({**STATIC, "cpuManagerPolicyOptions": {"full-pcpus-only": True}}, "quoted"),
        (options("distribute-cpus-across-cores", "full-pcpus-only"), "has both"),
        (options("distribute-cpus-across-cores", "distribute-cpus-across-numa"), "has both"),
        (options("distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"), "has both"),
        (options("distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache"), "has both"),
        (options("align-by-socket", topologyManagerPolicy="single-numa-node"), "beside topology policy"),
        ({"enforceNodeAllocatable": ["kube-reserved"]}, "kubeReservedCgroup is unset"),
        ({"enforceNodeAllocatable": ["kube-reserved"], "kubeReservedCgroup": "/kube"}, "does not exist"),
        ({"enforceNodeAllocatable": ["none", "pods"]}, "none beside"),
        ({"cgroupsPerQOS": False}, "is not empty"),
        ({"systemReserved": {"cpu": "-1"}}, "zero or more"),
        ({"systemReserved": {"cpu": 1}}, "Make it a map of texts"),
        ({"systemReserved": {"memory": "1GB"}}, "not a Kubernetes quantity"),
        ({"systemReserved": {"cpu": "5"}, "kubeReserved": {"cpu": "3500m"}}, "8.5 CPUs"),
        ({"kubeReserved": {"memory": "16Gi"}}, "Reserve less"),
        ({"kubeReserved": {"hugepages-2Mi": "2Mi"}}, "Keep to cpu"),
        (per_node((0, "99Mi")), "adds up to 99Mi, but reservations and eviction make 100Mi"),
        (per_node((1, "100Mi")), "this host lacks"),
        (per_node((0, "0"), policy="None"), "reserves no memory"),
        (per_node((0, "1Mi"), (0, "1Mi"), policy="None"), "twice"),
        ({"cpuCFSQuotaPeriod": "10ms"}, "CustomCPUCFSQuotaPeriod"),
        ({"cpuCFSQuotaPeriod": "2s"}, "1ms to 1s"),
        ({"kubeReserved": "none"}, "kubeReserved in config.yaml has the wrong type"),
        ({"reservedMemory": [{"numaNode": "0"}]}, "Make it a list of numaNode and limits"),
        ({"cgroupRoot": "/system.slice", "cgroupDriver": "systemd"}, 'reads as "/system.slice.slice"'),
        ({"enforceNodeAllocatable": ["kube-reserved", "kube-reserved-compressible"]}, "has both"),
        ({"cgroupRoot": "/k8sinfra"}, "does not exist"),
        ({"systemCgroups": "/system.slice"}, "without cgroupRoot"),
        ({"containerLogMonitorInterval": "1s"}, "3s or more"),
        ({"maxParallelImagePulls": 0}, "1 or more"),
    ],
)
def test_refusals(values, words):
    assert words in objections(values)


@pytest.mark.parametrize(
    ("values", "minor", "cgroups", "starts"),
    [
        (STRICT, 31, "v2", False),
        (STRICT, 32, "v2", False),
        ({**STRICT, **ALPHA}, 32, "v2", True),
        (STRICT, 33, "v2", True),
        (STRICT, 17, "v2", False),
        (options("newer-than-us"), 37, "v2", True),
        ({"cpuCFSQuotaPeriod": "10ms"}, 36, "v2", True),
        ({"cpuCFSQuotaPeriod": "0.1s", "cgroupRoot": "/system", **per_node((0, "100Mi"))}, 34, "v1", True),
        (FEW_NODES, 24, "v2", True),
        (FEW_NODES, 34, "v2", False),
        ({}, 35, "v1", False),
        ({"failCgroupV1": False}, 35, "v1", True),
    ],
)
def test_what_depends_on_the_version(values, minor, cgroups, starts):
    assert (not objections(values, minor, cgroups)) == starts


@pytest.mark.parametrize(
    ("values", "fatal", "doubted"),
    [
        (STATIC, False, False),
        (STRICT, False, True),
        ({"cpuCFSQuotaPeriod": "10ms"}, False, True),
        (options("align-by-socket", featureGates={}), True, False),  # Unknown at first, and gated ever since.
        ({"cpuCFSQuotaPeriod": "10ms", "featureGates": {"CustomCPUCFSQuotaPeriod": False}}, True, False),
    ],
)
def test_with_no_version_only_what_every_release_rejects_is_fatal(values, fatal, doubted):
    prediction = predict(values, None, running=values)
    assert (bool(prediction.fatal), bool(prediction.doubts)) == (fatal, doubted)


def test_a_running_kubelet_of_unknown_version_shows_that_it_takes_cgroup_v1():
    assert predict({}, None, "v1").doubts
    assert not predict({}, None, "v1", running={}).doubts


def test_a_proven_kubelet_outranks_our_rules_for_its_own_settings_only():
    patched, swap = options("vendor-option"), Preconditions(swap=("/swap.img",))
    assert "vendor-option" in objections(patched, running=patched)
    assert not objections(patched, running=patched, proven=True)
    assert "another" in objections(options("vendor-option", "another"), running=patched, proven=True)
    assert "swap on" in objections(patched, running=patched, proven=True, preconditions=swap)


@pytest.mark.parametrize(
    ("values", "shared", "invalid"),
    [(STATIC, "2-7", False), ({**STATIC, "reservedSystemCPUs": "0-2"}, "2-7", True), (STATIC, "2-6", True)],
)
def test_a_proven_kubelet_keeps_its_checkpoint_until_the_settings_or_cpus_change(values, shared, invalid):
    checkpoint = parse_cpu(cpu_state("static", shared, abc="0-1"), "state")
    assert bool(objections(values, running=STATIC, proven=True, cpu_checkpoint=checkpoint)) == invalid


@pytest.mark.parametrize(("limit", "starts"), [(None, False), ("8", False), ("16", True)])
def test_the_topology_manager_takes_eight_nodes_unless_told(limit, starts):
    values = {
        "topologyManagerPolicy": "best-effort",
        "topologyManagerPolicyOptions": {"max-allowable-numa-nodes": limit},
    }
    many = replace(TOPOLOGY, nodes=dict.fromkeys(range(9), CPUS))
    assert (not objections(values, topology=many)) == starts


def test_a_capture_s_redacted_values_are_not_judged_and_a_wrong_one_is_not_quoted():
    assert not objections(dict.fromkeys(("maxPods", "hairpinMode", "failSwapOn", "evictionSoft"), "redacted"))
    assert "hunter2" not in objections({"staticPodURLHeader": "Bearer hunter2"}) != ""


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "1", "-1", "5%", "1Gi", "static", "Static", "/"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["cpu", "memory", "limits", 0]), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(sorted(KNOWN_KEYS)), VALUES, max_size=12))
def test_any_file_is_judged(values):
    assert all(each.message for each in predict(values, cpu_checkpoint=parse_cpu(cpu_state(), "state")).fatal)


@pytest.mark.parametrize(
    ("values", "text", "words"),
    [
        (STATIC, cpu_state("static", "0-6", abc="7"), ""),
        (STRICT, cpu_state("static", "2-6", abc="7"), ""),
        (STATIC, json.dumps({"data": cpu_state(), "checksum": 1}), ""),
        ({}, cpu_state(), 'for policy "static", not "none"'),
        (STATIC, cpu_state("static", "0-3"), "covers CPUs 0-3"),
        (STATIC, cpu_state("static", "0,2-7", abc="1"), "gives reserved CPUs 1"),
        (STATIC, cpu_state("static", "2-7"), "covers CPUs 2-7"),
        (STRICT, cpu_state(), "shares CPUs 0-1"),
        (STRICT, cpu_state("static", "4-7"), "covers CPUs 4-7"),
        ({}, REAL_CHECKPOINTS[0].replace("135", "136"), "checksum is wrong"),
        ({}, "[]", "corrupt"),
        (STRICT, cpu_state("static", "", abc="2-7"), "leaves no CPU shared"),
    ],
)
def test_cpu_checkpoints(values, text, words):
    found = objections(values, cpu_checkpoint=parse_cpu(text, "state"))
    assert words in found if words else not found


def test_starlingx_keeps_reserved_cpus_out_of_the_pool():
    assert not objections(
        STATIC, traits=Traits(unshares_reserved=True), cpu_checkpoint=parse_cpu(cpu_state("static", "2-7"), "state")
    )


@pytest.mark.parametrize("text", REAL_CHECKPOINTS)
def test_real_checksums(text):
    assert parse_cpu(text, "state").checksum_matches


@pytest.mark.parametrize(
    ("policy", "total", "reserved", "words"),
    [
        ("Static", 16, 100, ""),
        ("None", 16, 100, "for policy"),
        ("Static", 8, 100, "changed"),
        ("Static", 16, 9, "another"),
    ],
)
def test_memory_checkpoints(policy, total, reserved, words):
    table = {"memory": {"total": total << 30, "systemReserved": reserved << 20}}
    text = json.dumps({"policyName": policy, "machineState": {"0": {"memoryMap": table}}})
    found = objections(per_node((0, "100Mi")), memory_checkpoint=parse_memory(text, "state"))
    assert words in found if words else not found


KEYS = st.sampled_from(["policyName", "defaultCpuSet", "entries", "checksum", "machineState", "memoryMap", "data", "0"])
LEAVES = st.none() | st.integers() | st.sampled_from(["static", "Static", "0-1", "x"])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=8))
def test_any_checkpoint_is_judged(data):
    text = json.dumps(data)
    objections(STATIC, cpu_checkpoint=parse_cpu(text, "state"), memory_checkpoint=parse_memory(text, "state"))
