import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quota.levels import (
    Evidence,
    Level,
    Selector,
    Update,
    enforce,
    in_safe_order,
    lift,
    read_selector,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Bandwidth, Container, Pod, PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.registry import BY_NAME
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Kubelet, Settings
from ansible_collections.coresplit.aio.plugins.module_utils._system.bandwidth import Quota
from hypothesis import given
from hypothesis import strategies as st


def pod(name="web", qos="Burstable", quota=None, exclusive="", **quotas):
    containers = [
        Container(each, each, f"{name}/{each}", NO_CPUS, Bandwidth(own), exclusive=CpuSet([2] * (each == exclusive)))
        for each, own in (quotas or {"app": quota}).items()
    ]
    sandbox = Container("pause", "", f"{name}/pause", NO_CPUS, sandbox=True)
    return Pod(name, "shop", name, qos, name, NO_CPUS, Bandwidth(quota), (*containers, sandbox))


def kubelet(version=(1, 34, 3), distribution="kubeadm", **settings):
    traits = BY_NAME[distribution].traits
    return Kubelet(distribution, version, 1, "kubelet.service", Settings(settings), None, traits=traits)


def limits(**millicores):
    return {"web": PodSpec("web", "shop", "web", False, 0, 0, millicores, sum(millicores.values()) or None)}


def enforced(pod, selector=None, **evidence):
    plan = enforce((selector or Selector()).levels([pod]), Evidence(**evidence))
    return {change.target: change.after for change in plan.changes}, [each.name for each in plan.affected_pods]


@pytest.mark.parametrize(
    ("options", "lifted"),
    [
        ({"all": True, "exclusive_cpus": None}, ["web-1", "web-1/app", "db", "db/db", "db/side"]),
        ({"names": "web-*"}, ["web-1", "web-1/app"]),
        ({"namespaces": ["shop"], "qos_classes": ["guaranteed"]}, ["db", "db/db", "db/side"]),
        ({"namespaces": ["other"], "all": True}, []),
        ({"exclusive_cpus": True}, ["db", "db/db"]),
        ({"exclusive_cpus": False}, ["web-1", "web-1/app", "db/side"]),
    ],
)
def test_selectors(options, lifted):
    pods = [pod("web-1", quota=1000), pod("free"), pod("db", "Guaranteed", 3000, "db", db=2000, side=1000)]
    assert [change.target for change in lift(read_selector(options).levels(pods)).changes] == lifted


@pytest.mark.parametrize("options", [{}, {"all": False}, {"all": True, "names": []}, {"qos_classes": ["gold"]}])
def test_no_selector_or_a_bad_one_is_refused(options):
    with pytest.raises(Refusal):
        read_selector(options)


def test_limits_become_quotas_over_the_kubelets_period():
    assert enforced(pod(), specs=limits(app=5)) == ({"web": "1000", "web/app": "1000"}, [])
    found, _ = enforced(pod(), specs=limits(app=500), kubelet=kubelet(cpuCFSQuotaPeriod="50ms"))
    assert found["web"] == "25000 50000"


@pytest.mark.parametrize(("quota", "changes"), [(12500, 0), (13000, 0), (12000, 0), (14000, 2)])
def test_systemds_rounding_is_no_change(quota, changes):
    assert len(enforced(pod(quota=quota), specs=limits(app=125))[0]) == changes


def test_the_spec_comes_first_then_the_record():
    originals = {"web": Quota(13000), "web/app": Quota(70000)}
    assert enforced(pod(), specs=limits(app=125), originals=originals) == ({"web": "13000", "web/app": "12500"}, [])
    assert enforced(pod(), originals=originals) == ({"web": "13000", "web/app": "70000"}, [])


@pytest.mark.parametrize(
    ("subject", "evidence", "listed"),
    [
        (pod(), {}, False),
        (pod(), {"was_off": True}, True),
        (pod(), {"was_off": True, "specs": limits()}, False),
        (pod(app=1000, side=None), {"was_off": True}, False),
        (pod(qos="BestEffort"), {"was_off": True}, False),
        (pod(qos="Guaranteed"), {}, True),
        (pod(), {"originals": {"web": Quota(1000)}}, True),
    ],
)
def test_which_pods_need_recreating(subject, evidence, listed):
    assert enforced(subject, **evidence)[1] == ["web"] * listed


@pytest.mark.parametrize(
    ("holder", "selector", "targets"),
    [
        (kubelet(), None, ["web/side"]),
        (kubelet((1, 32, 9)), None, ["web", "web/db", "web/side"]),
        (kubelet(featureGates={"DisableCPUQuotaWithExclusiveCPUs": False}), None, ["web", "web/db", "web/side"]),
        (kubelet((1, 24, 3), "starlingx"), None, ["web/side"]),
        (kubelet((1, 24, 3)), Selector(exclusive_cpus=False), ["web/side"]),
    ],
)
def test_an_exemption_of_exclusive_cpus_is_not_fought(holder, selector, targets):
    subject = pod(qos="Guaranteed", exclusive="db", db=None, side=None)
    assert list(enforced(subject, selector, specs=limits(db=1000, side=100), kubelet=holder)[0]) == targets


def test_no_child_is_ever_above_its_parent():
    subject = pod(quota=5000)
    rise, fall = Update(Level(subject), Quota(9000)), Update(Level(subject), Quota(1000))
    child = Update(Level(subject, subject.containers[0]), Quota(1000))
    assert in_safe_order([fall, child, rise]) == ([rise], [child], [fall])


@given(st.integers(1, 10**12), st.integers(1000, 10**6), st.text())
def test_a_quota_round_trips_and_any_text_parses(quota_us, period_us, text):
    for quota in (Quota(quota_us, period_us), Quota.parse(text)):
        assert Quota.parse(str(quota)) == quota
