import os
import tarfile
from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import read_options
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Core, Memory, Topology
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.resolve import as_applied, resolve
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from hypothesis import given
from hypothesis import strategies as st

COMPUTE = {"openstack-compute-node": "enabled"}


def topology(cores=8, threads=2, nodes=2, isolated=""):
    """Siblings are adjacent. One more CPU is present but offline."""
    count = cores * threads
    all_cores = [Core(CpuSet(range(n * threads, (n + 1) * threads)), n * nodes // cores) for n in range(cores)]
    by_node = {node: CpuSet.union(core.cpus for core in all_cores if core.node == node) for node in range(nodes)}
    return Topology(CpuSet(range(count)), CpuSet(range(count + 1)), tuple(all_cores), by_node, CpuSet.parse(isolated))


def converged(shape=None, applied=None, **options):
    host = Host("edge", shape or topology(), Memory(64 * GI, 16 * GI, {0: 32 * GI, 1: 32 * GI}), applied=applied)
    declaration = resolve(read_options(options, "coresplit_"), host, "coresplit_")
    return as_applied(declaration, host.lay_out(declaration, "coresplit_"), host)


def layout(shape=None, applied=None, **options):
    return converged(shape, applied, **options).layout


@pytest.mark.parametrize(
    ("options", "pods"),
    [
        ({}, "0-1,6-15"),
        ({"labels": COMPUTE}, "0-1"),
        ({"cpu_manager_policy": "static"}, "0-15"),
        ({"labels": {"kube-cpu-mgr-policy": "static"}}, "0-15"),
        ({"labels": {"kube-cpu-mgr-policy": "static", **COMPUTE}}, "0-1"),
    ],
)
def test_every_row_reserves_the_same_and_differs_only_in_pods(options, pods):
    assert layout(vswitch_cores=1, isolated_cores=1, **options) == {
        "platform": "0-1",
        "vswitch": "2-3",
        "isolated": "4-5",
        "application": "6-15",
        "reserved": "0-5",
        "pods": pods,
    }


def test_lists_are_placed_before_counts():
    assert layout(platform_cores=2, vswitch_cpus="0-1")["platform"] == "2-5"


def test_a_count_spills_to_the_next_node():
    assert layout(platform_cores=5)["platform"] == "0-9"


def test_a_platform_count_skips_cpus_booted_as_isolated():
    placed = layout(topology(isolated="2-3"), platform_cores=2, vswitch_cores=1)
    assert (placed["platform"], placed["vswitch"]) == ("0-1,4-5", "2-3")


def test_functions_keep_their_cores_as_the_platform_grows_and_shrinks():
    first = converged(platform_cores=1, vswitch_cores=1)
    grown = converged(applied=first, platform_cores=2, vswitch_cores=1)
    shrunk = converged(applied=grown, platform_cores=1, vswitch_cores=2)
    assert (grown.layout["platform"], grown.layout["vswitch"]) == ("0-1,4-5", "2-3")
    assert (shrunk.layout["platform"], shrunk.layout["vswitch"]) == ("0-1", "2-5")


def test_half_a_core_is_allowed_on_request():
    assert layout(platform_cpus="0", vswitch_cores=1, allow_split_cores=True)["application"] == "1,4-15"


@pytest.mark.parametrize(
    ("options", "value", "cause", "fix"),
    [
        ({"platform_cpus": "0-3", "vswitch_cpus": "2-5"}, 'vswitch_cpus "2-5"', "overlap on CPU 2-3", "Take it out"),
        ({"platform_cpus": "16"}, 'platform_cpus "16"', "CPU 16 is offline", 'online CPUs, "0-15"'),
        ({"isolated_cpus": "98-99"}, 'isolated_cpus "98-99"', "CPU 98-99 is absent", 'online CPUs, "0-15"'),
        ({"platform_cpus": "0,2"}, 'platform_cpus "0,2"', "splits two cores: CPU 0's sibling is 1", 'Use "0-3"'),
        ({"platform_cores": 8}, "platform_cores 8", "no application CPU", "Reserve fewer"),
        ({"platform_cores": 9}, "platform_cores 9", "only 8 free cores", "Ask for fewer"),
        ({"platform_cores": 0}, "platform_cores 0", "no CPU", "at least one core"),
        ({"vswitch_cores": {0: 4}}, "vswitch_cores {0: 4}", "node 0 has only 3 free cores", "Ask for fewer"),
        ({"vswitch_cores": {7: 1}}, "vswitch_cores {7: 1}", "node 7 has no CPU", "nodes 0-1"),
        ({"platform_memory": "50Gi"}, "platform_memory 50Gi", "49152Mi outside huge pages", "Reserve less"),
        ({"platform_memory": {1: "33Gi"}}, "platform_memory[1] 33Gi", "capacity, 32768Mi", "Reserve less"),
        ({"platform_memory": {2: "1Gi"}}, "platform_memory names NUMA node 2", "lacks", "nodes are 0-1"),
        ({"cpu_manager_policy": "static", "labels": COMPUTE}, 'cpu_manager_policy "static"', "VMs", 'Use "none"'),
        ({"strict_reservation": True}, "strict_reservation true", "needs the static policy", "policy: static"),
    ],
)
def test_a_refusal_names_the_value_the_cause_and_the_fix(options, value, cause, fix):
    with pytest.raises(Refusal) as refusal:
        layout(**options)
    for part in ("coresplit_" + value, cause, fix):
        assert part in str(refusal.value)


counts = st.tuples(st.integers(1, 4), st.integers(0, 3), st.integers(0, 3))


@given(st.integers(11, 24), st.sampled_from([1, 2, 4]), st.sampled_from([1, 2]), counts, counts)
def test_any_two_declarations_partition_the_host_and_move_no_more_than_they_must(cores, threads, nodes, first, second):
    shape, functions = topology(cores, threads, nodes), ("platform", "vswitch", "isolated")
    before = converged(shape, **{f"{name}_cores": count for name, count in zip(functions, first)})
    after = converged(shape, before, **{f"{name}_cores": count for name, count in zip(functions, second)})
    parts = [CpuSet.parse(after.layout[name]) for name in (*functions, "application")]
    assert sorted(cpu for part in parts for cpu in part) == list(shape.online)
    for name, count, now in zip(functions, second, parts):
        was = CpuSet.parse(before.layout[name])
        assert len(now) == count * threads
        assert not shape.split_cores(now)
        assert now <= was or was <= now
    assert converged(shape, after) == after


@pytest.mark.parametrize(
    ("machine", "options", "answer"),
    [
        ("x86-2socket-80cpu", {"platform_cores": 2}, "0,2,40,42"),
        ("x86-2socket-80cpu", {"platform_cores": {0: 1, 1: 1}}, "0-1,40-41"),
        ("x86-2socket-80cpu", {"platform_cpus": "0-1"}, Refusal("splits two cores")),
        ("x86-2socket-80cpu", {"platform_cores": 50}, Refusal("only 40 free cores")),
        ("x86-1socket-12cpu-nosmt", {"platform_cores": 1}, "0"),
        ("x86-1socket-12cpu-nosmt", {}, "0-1"),
        ("x86-subnuma-112cpu", {"platform_cores": 2}, "0,8,56,64"),
        ("x86-subnuma-112cpu", {"platform_cores": {4: 1}}, Refusal("node 4 has no CPU")),
        ("x86-hybrid-16cpu", {"platform_cores": 5}, "0-8"),
        ("x86-cpu0-offline", {}, "5,7"),
        ("x86-cpu0-offline", {"platform_cpus": "0-1"}, Refusal("offline")),
        ("arm64-128cpu", {"platform_cores": {0: 2, 3: 1}}, "0-1,96"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_real_machines(tmp_path, machine, options, answer):
    if not os.environ.get("CORESPLIT_TOPOLOGIES"):
        pytest.skip("CORESPLIT_TOPOLOGIES names no folder of captured machines")
    with tarfile.open(Path(os.environ["CORESPLIT_TOPOLOGIES"]) / f"{machine}.tar.xz") as archive:
        archive.extractall(tmp_path)
    shape = read_topology(Machine(str(tmp_path)))
    if isinstance(answer, Refusal):
        with pytest.raises(Refusal, match=str(answer)):
            layout(shape, **options)
    else:
        assert layout(shape, **options)["platform"] == answer
