"""The kubelet's managers, from a declaration."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import audit
from support.kubelets import KubeletHost, kubeadm_files

WHOLE_CORES = {"cpu_manager_policy_options": {"full-pcpus-only": True}}
SPLIT = {"platform_cpus": "0-1", "platform_memory": {0: "1Gi", 1: "512Mi"}, "manage": ["kubelet"]}


@pytest.fixture
def host(tree):
    return KubeletHost(tree, kubeadm_files()).start()


def test_all_take_one_step_and_reserved_memory_follows(host):
    managers = {
        "topology_manager_policy": "Single_NUMA_Node",
        "memory_manager_policy": "Static",
        "kubelet_timeout": "300",
    }

    result = audit(host.tree.root, **SPLIT, **WHOLE_CORES, **managers, cpu_manager_policy="static")

    (step,) = result["steps"]
    assert step["args"]["timeout"] == 300
    assert {
        "--cpu-manager-policy-options=full-pcpus-only=true",
        "--topology-manager-policy=single-numa-node",
        "--memory-manager-policy=Static",
        "--reserved-memory=0:memory=1074Mi",
        "--reserved-memory=1:memory=562Mi",
    } <= set(step["diff"][0]["after"].splitlines())


def test_options_under_the_policy_none_are_refused_unless_they_are_only_remembered(host):
    with pytest.raises(Refusal, match="full-pcpus-only under policy none"):
        audit(host.tree.root, **SPLIT, **WHOLE_CORES)

    record.save(
        host.machine, record.Record(Applied(WHOLE_CORES, {"platform": "0-1", "pods": "0-7"}, CpuSet.parse("0-7")))
    )
    assert "cpu_manager_policy_options" not in audit(host.tree.root, **SPLIT)["steps"][0]["args"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("topology_manager_policy", "strict"), ("kubelet_timeout", 0), ("cpu_manager_policy_options", "x")],
)
def test_a_bad_value_is_named(host, name, value):
    with pytest.raises(Refusal, match=f"^{name} "):
        audit(host.tree.root, **{name: value})
