"""Memory is accounted for by NUMA node, and some nodes have none."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.planning.request import (
    Request,
    wanted_fields,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Memory
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.checkpoints import (
    invalid_checkpoints,
    parse_cpu,
    parse_memory,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Kubelet, Settings
from support.contexts import TOPOLOGY

STATIC = {"memoryManagerPolicy": "Static", "evictionHard": {"memory.available": "1Gi"}}


def reserved(memory, asked, **values):
    entries = wanted_fields(Request(memory=asked), Settings({**STATIC, **values}), TOPOLOGY, memory)["reservedMemory"]
    return {entry["numaNode"]: entry["limits"]["memory"] for entry in entries}


def faults(values, memory=None, **checkpoints):
    settings = Settings(values)
    kubelet = Kubelet("kubeadm", (1, 36, 0), None, "kubelet.service", settings, None, **checkpoints)
    return invalid_checkpoints(settings, kubelet, TOPOLOGY, memory)


def test_the_reservation_goes_where_there_is_room():
    one_sided, crowded = Memory(8 * GI, 0, {1: 8 * GI}), Memory(16 * GI, 6 * GI, {0: 8 * GI, 1: 8 * GI}, {0: 6 * GI})
    assert reserved(one_sided, GI) == {1: "2Gi"}
    assert reserved(one_sided, GI, reservedMemory=[{"numaNode": 0, "limits": {"memory": "2Gi"}}]) == {1: "2Gi"}
    assert reserved(crowded, 4 * GI) == {0: "2Gi", 1: "3Gi"}
    with pytest.raises(Refusal, match="3Gi cannot be reserved on NUMA node 0, which has 2048Mi outside huge pages"):
        reserved(crowded, {0: 3 * GI})


@pytest.mark.parametrize(
    ("pools", "valid"), [({(GI, 1): GI, (2 * MI, 1): 0}, True), ({(GI, 1): 0, (2 * MI, 1): GI}, False)]
)
def test_a_memory_checkpoint_lists_empty_nodes_and_each_page_size(pools, valid):
    def node(memory, gigantic):
        amounts = {"memory": memory, "hugepages-1Gi": gigantic, "hugepages-2Mi": 0}
        return {"memoryMap": {name: {"total": total, "systemReserved": 0} for name, total in amounts.items()}}

    text = json.dumps({"policyName": "Static", "machineState": {0: node(0, 0), 1: node(8 * GI, GI)}})
    memory = Memory(8 * GI, GI, {1: 8 * GI}, {0: 0, 1: GI}, pools)
    assert (not faults(STATIC, memory, memory_checkpoint=parse_memory(text, "state"))) == valid


@pytest.mark.parametrize(
    ("gate", "cpus", "reason"),
    [(True, "0-1", ""), (False, "0-1", "it covers CPUs 0-5"), (True, "0-1,7", "CPUs 7 to a pod")],
)
def test_a_pods_own_cpus_count_while_their_gate_is_on(gate, cpus, reason):
    data = {"defaultCpuSet": "0-3", "entries": {"du": {"main": "4-5"}}, "podEntries": {"du": {"cpuSet": "4-7"}}}
    checkpoint = parse_cpu(json.dumps({"policyName": "static", **data}), "state")
    values = {
        "cpuManagerPolicy": "static",
        "reservedSystemCPUs": cpus,
        "featureGates": {"PodLevelResourceManagers": gate},
    }
    found = faults(values, cpu_checkpoint=checkpoint)
    assert checkpoint.assigned == CpuSet.parse("4-7")
    assert [(reason in each.reason, each.pods) for each in found] == ([(True, ("du",))] if reason else [])
