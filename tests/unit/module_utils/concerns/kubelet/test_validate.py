import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.planning.validate import start_refusals
from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import Cgroups, Cpuset
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.kubelet.checkpoints import parse_cpu, parse_memory
from ansible_collections.coresplit.aio.plugins.module_utils._core.kubelet.state import Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._core.platform import Traits
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Memory, Topology
from hypothesis import given
from hypothesis import strategies as st
from support.kubelets import cpu_state

CPUS = CpuSet(range(8))
TOPOLOGY = Topology(CPUS, CPUS, (), {0: CPUS})
MEMORY = Memory(16 << 30, node_totals={0: 16 << 30})
STATIC = {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0-1"}
STRICT = {**STATIC, "cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
ALPHA = {"featureGates": {"CPUManagerPolicyAlphaOptions": True}}
# Written by real kubelets.
REAL_CHECKPOINTS = [
    '{"policyName":"none","defaultCpuSet":"","checksum":1353318690}',
    '{"policyName":"static","defaultCpuSet":"0-63","checksum":1058907510}',
    '{"policyName":"static","defaultCpuSet":"0-1,6-13,18-23","entries":{"28c11c89-3493-4972-bb67-7090b9d75e0d":'
    '{"mytestclient":"2-3,14-15","mytestclient2":"4-5,16-17"}},"checksum":1684933537}',
]


def objections(values, minor=34, cgroups="v2", **found):
    settings = Settings(values)
    kubelet = Kubelet("kubeadm", minor and (1, minor, 0), None, "kubelet.service", settings, None, **found)
    tree = Cgroups(cgroups, None, (), dict.fromkeys(["/", "/system.slice"], Cpuset(CPUS, CPUS)))
    return " ".join(f"{each.message} {each.fix}" for each in start_refusals(settings, kubelet, TOPOLOGY, MEMORY, tree))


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
        ({"reservedSystemCPUs": 0}, "numbers and ranges only"),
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
        ({"systemReserved": {"cpu": 1}}, "as a number"),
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
        ({"cgroupRoot": "/k8sinfra"}, "does not exist"),
        ({"systemCgroups": "/system.slice"}, "without cgroupRoot"),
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
        (STRICT, None, "v2", True),
        (options("newer-than-us"), 37, "v2", True),
        ({"cpuCFSQuotaPeriod": "10ms"}, 36, "v2", True),
        ({"cpuCFSQuotaPeriod": "0.1s", "cgroupRoot": "/system", **per_node((0, "100Mi"))}, 34, "v1", True),
        ({}, 35, "v1", False),
        ({"failCgroupV1": False}, 35, "v1", True),
    ],
)
def test_what_depends_on_the_version(values, minor, cgroups, starts):
    assert (not objections(values, minor, cgroups)) == starts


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
