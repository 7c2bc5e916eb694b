import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied, read_options
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI, MI
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Core, Memory, Topology
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._host.resolve import as_applied, complete_options, resolve
from support.contexts import starlingx

ONLINE = CpuSet(range(8))
TOPOLOGY = Topology(
    ONLINE,
    ONLINE,
    tuple(Core(CpuSet([cpu]), cpu // 4) for cpu in ONLINE),
    {0: CpuSet(range(4)), 1: CpuSet(range(4, 8))},
)
COMPUTE = {"openstack-compute-node": "enabled"}


def settle(options=None, **parts):
    return resolve(read_options(options or {}), Host("edge", TOPOLOGY, **parts))


def record(options=None, **parts):
    host, declaration = Host("edge", TOPOLOGY, **parts), settle(options, **parts)
    return as_applied(declaration, host.lay_out(declaration), host)


def node(labels):
    return Node("edge", labels, True, 0, 0, ())


def kubelet(**values):
    return Kubelet("kubeadm", (1, 34, 3), 1, "kubelet.service", Settings(values), Settings(values))


def test_the_policy_comes_from_the_strongest_source_that_has_one():
    sources = {
        "declared": {"options": {"cpu_manager_policy": "none"}},
        "label kube-cpu-mgr-policy": {"node": node({"kube-cpu-mgr-policy": "Static"})},
        "last applied": {"applied": Applied({"cpu_manager_policy": "none"}, {"platform": "0", "pods": "0-7"}, ONLINE)},
        "running kubelet": {"kubelet": kubelet(cpuManagerPolicy="static")},
        "default": {},
    }
    for index, (source, policy) in enumerate(zip(sources, ["none", "static", "none", "static", "none"])):
        found = settle(**{name: part for parts in list(sources.values())[index:] for name, part in parts.items()})
        assert (found.cpu_manager_policy, found.sources["cpu_manager_policy"]) == (policy, source)


def test_starlingx_outranks_the_record_and_a_count_outranks_its_list():
    parts = {"distribution": starlingx({"platform_cpus": "0-2"}), "applied": record({"platform_cores": 1})}
    assert settle(**parts).requests["platform"] == CpuSet.parse("0-2")
    assert settle({"platform_cores": 2}, **parts).requests["platform"] == 2


@pytest.mark.parametrize(("total", "reserved"), [(256 * GI, 11000 * MI), (16 * GI, 2 * GI)])
def test_default_memory_grows_with_nodes_up_to_an_eighth(total, reserved):
    assert settle(memory=Memory(total)).platform_memory == reserved


def test_leaving_static_drops_a_strict_reservation_that_was_not_declared():
    running = kubelet(cpuManagerPolicy="static", cpuManagerPolicyOptions={"strict-cpu-reservation": "true"})
    assert settle(kubelet=running).strict_reservation
    assert not settle({"cpu_manager_policy": "none"}, kubelet=running).strict_reservation


def test_a_disabled_label_is_not_an_enabled_one():
    assert settle(node=node({"openstack-compute-node": "disabled"})).openstack is False


def test_taking_the_label_off_the_node_takes_effect_but_losing_the_api_server_does_not():
    applied = record(node=node(COMPUTE))
    assert settle(applied=applied, node=node({})).openstack is False
    assert settle(applied=applied).openstack is True


def test_a_label_given_as_a_variable_is_remembered():
    assert settle(applied=record({"labels": COMPUTE}), node=node({})).openstack is True


def test_complete_options_give_the_same_layout_whatever_came_later():
    earlier = record({"platform_cores": 1}, node=node({}))
    later = record({"platform_cores": 2, "vswitch_cores": 1, "labels": COMPUTE}, applied=earlier)
    assert record(complete_options(earlier), applied=later, node=node(COMPUTE)).layout == earlier.layout
