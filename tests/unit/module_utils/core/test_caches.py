"""Counts on a host like an EPYC: two NUMA nodes, each with three L3 caches of four cores."""

from itertools import combinations

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.caches import closest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import read_options
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Core
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.resolve import as_applied, resolve
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from hypothesis import given
from hypothesis import strategies as st


def with_caches(tree):
    for cpu in range(24):
        first = cpu - cpu % 4
        tree.write(f"/sys/devices/system/cpu/cpu{cpu}/cache/index3/shared_cpu_list", f"{first}-{first + 3}\n")
    return tree


def converged(tree, applied=None, **options):
    host = Host("edge", read_topology(tree.cpus(24, threads=1).machine()), applied=applied)
    declaration = resolve(read_options(options), host)
    return as_applied(declaration, host.lay_out(declaration), host)


@pytest.mark.parametrize(
    ("options", "function", "cpus"),
    [
        ({"isolated_cores": 2}, "isolated", "2-3"),
        ({"isolated_cores": 4}, "isolated", "4-7"),
        ({"isolated_cores": 6}, "isolated", "2-7"),
        ({"isolated_cores": 7}, "isolated", "4-10"),
        ({"isolated_cores": 12}, "isolated", "12-23"),
        ({"isolated_cores": {1: 3}, "vswitch_cpus": "12-13"}, "isolated", "16-18"),
        ({"platform_cores": 4, "vswitch_cpus": "1"}, "platform", "0,2-4"),
    ],
)
def test_a_new_count_takes_the_fewest_caches(tree, options, function, cpus):
    assert converged(with_caches(tree), **options).layout[function] == cpus


def test_a_count_keeps_the_cores_that_it_had_and_grows_in_their_caches(tree):
    earlier = converged(tree, isolated_cores=4)
    assert earlier.layout["isolated"] == "2-5"
    assert converged(with_caches(tree), earlier, isolated_cores=4).layout["isolated"] == "2-5"
    assert converged(tree, converged(tree, isolated_cpus="9"), isolated_cores=3).layout["isolated"] == "8-10"


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9), st.data())
def test_no_other_choice_has_fewer_caches(caches, data):
    free = [Core(CpuSet([cpu]), cache // 2, cache) for cpu, cache in enumerate(caches)]
    count = data.draw(st.integers(1, len(free)))
    chosen = closest(free, [], count)
    assert len(set(chosen)) == count
    assert len({core.cache for core in chosen}) == min(len(set(each)) for each in combinations(caches, count))
