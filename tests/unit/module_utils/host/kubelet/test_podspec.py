import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.podspec import parse_pod
from hypothesis import given
from hypothesis import strategies as st


def container(name, request=None, limit=None, **more):
    return {"name": name, "resources": {"requests": {"cpu": request}, "limits": {"cpu": limit}}, **more}


def parse(*containers, metadata=(), status=None, **spec):
    metadata = {"name": "web", "uid": "1-2", **dict(metadata)}
    return parse_pod({"metadata": metadata, "spec": {"containers": containers, **spec}, "status": status})


def test_a_request_defaults_to_its_limit_unless_it_is_zero():
    spec = parse(container("a", limit="500m"), container("b", "0", 2))
    assert (spec.millicores, spec.cpu_limits, spec.pod_cpu_limit) == (500, {"a": 500, "b": 2000}, 2500)


def test_one_container_without_a_limit_leaves_the_pod_without_one():
    assert parse(container("a", limit=1), initContainers=[container("init")]).pod_cpu_limit is None


@pytest.mark.parametrize(("order", "millicores"), [(("side", "init"), 1200), (("init", "side"), 1000)])
def test_an_init_container_runs_beside_earlier_sidecars_only(order, millicores):
    inits = {"side": container("side", "200m", restartPolicy="Always"), "init": container("init", 1)}
    assert parse(container("a", "300m"), initContainers=[inits[name] for name in order]).millicores == millicores


def test_sidecars_and_overhead_add_to_the_containers():
    sidecar = container("side", limit="200m", restartPolicy="Always")
    spec = parse(container("a", limit=1), initContainers=[sidecar], overhead={"cpu": "50m", "memory": "1Ki"})
    assert (spec.millicores, spec.memory, spec.pod_cpu_limit) == (1250, 1024, 1250)


def test_resources_of_the_whole_pod_win():
    spec = parse(container("a", "100m"), resources={"requests": {"cpu": 1}, "limits": {"cpu": 2}})
    assert (spec.millicores, spec.cpu_limits, spec.pod_cpu_limit) == (1000, {"a": 2000}, 2000)


def test_a_pending_resize_is_not_in_force():
    assert parse(container("a", limit=4), status={"containerStatuses": [container("a", limit=1)]}).pod_cpu_limit == 1000


def test_a_pod_that_crio_exempts_is_due_no_quota():
    exempt = {"annotations": {"cpu-quota.crio.io": "disable"}}
    spec = parse(container("a", limit=2), metadata=exempt, runtimeClassName="performance")
    assert (spec.millicores, spec.cpu_limits, spec.pod_cpu_limit) == (2000, {}, None)


def test_a_mirror_stands_for_its_static_pod():
    spec = parse(metadata={"annotations": {"kubernetes.io/config.mirror": "abc"}}, priority=2_000_001_000)
    assert (spec.uid, spec.static, spec.critical) == ("abc", True, True)


KEYS = st.sampled_from(["name", "containers", "initContainers", "resources", "limits", "cpu", "overhead", "priority"])
LEAVES = st.none() | st.integers() | st.floats() | st.text(max_size=3)
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


@given(JUNK, JUNK)
def test_junk_is_at_worst_refused(spec, status):
    with contextlib.suppress(Refusal):
        parse_pod({"metadata": {"name": "web"}, "spec": spec, "status": status})
