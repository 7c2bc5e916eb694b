import contextlib
import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import (
    OPTIONS,
    read_options,
    write_options,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import MI
from hypothesis import given, settings
from hypothesis import strategies as st

GIVEN = {
    "platform_cores": {"0": "1", 1: 1},
    "vswitch_cpus": [4, 5],
    "isolated_cpus": None,
    "allow_split_cores": "No",
    "platform_memory": {0: "14500 MiB"},
    "cpu_manager_policy": "Static",
    "labels": {"OpenStack-Compute-Node": "Enabled", "kube-cpu-mgr-policy": "None", "zone": "a"},
    "cfs_quota": False,
    "exempt_units": "vpp",
    "manage": "Pods,daemons",
}
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("01-,. GMistac\n\u0663", max_size=6)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(SCALARS, SCALARS, max_size=2)


def stored(options):
    return read_options(json.loads(json.dumps(write_options(options))))


def test_options_are_normalised_and_survive_json():
    options = read_options(GIVEN)
    assert options == {
        "platform_cores": {0: 1, 1: 1},
        "vswitch_cpus": CpuSet([4, 5]),
        "allow_split_cores": False,
        "platform_memory": {0: 14500 * MI},
        "cpu_manager_policy": "static",
        "labels": {"openstack-compute-node": "enabled", "kube-cpu-mgr-policy": "none"},
        "cfs_quota": "disabled",
        "exempt_units": ("vpp.service",),
        "manage": ("daemons", "pods"),
    }
    assert stored(options) == options


def test_every_fault_is_named_at_once():
    with pytest.raises(Refusal) as refusal:
        read_options({"platform_cores": 1, "platform_cpus": "0", "platform_memory": 500, "labels": []}, "coresplit_")
    blamed = [line.split()[0] for line in str(refusal.value).splitlines()]
    assert blamed == ["coresplit_platform_memory", "coresplit_labels", "coresplit_platform_cores"]


@given(st.integers(0, 1 << 50))
def test_any_amount_of_memory_survives_json(count):
    assert stored({"platform_memory": count}) == {"platform_memory": count}


@settings(max_examples=400)
@given(st.sampled_from(list(OPTIONS)), VALUES)
def test_any_value_is_refused_or_survives_json(name, value):
    options = {}
    with contextlib.suppress(Refusal):
        options = read_options({name: value})
    assert stored(options) == options
