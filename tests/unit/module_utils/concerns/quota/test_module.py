from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quota import module as quota
from ansible_collections.coresplit.aio.plugins.module_utils._core.changes import SETTING, Change
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure, Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import cri, record, systemd
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.pods import PodTree

LIFT = {"all": True}
ENFORCE = {"all": True, "state": "enforced"}


def build(tree, *layout):
    pods = PodTree(tree.cpus(), *layout)
    app = {"quota": 12500, "periods": 10, "throttled": 8}
    return pods, pods.add("web", containers={"app": app}, quota=12500)


def levels(pods, built):
    return [pods.quota(built.cgroup), pods.quota(built.cgroups["app"])]


def run(tree, params, **options):
    session = Session(tree.machine(), **options)
    try:
        return session, quota.run(session, params)
    finally:
        session.unlock()


def undo(tree, specs=()):
    session = Session(tree.machine())
    session.recording = False
    quota.undo(session, replace(observe(session.machine), pod_specs=specs), record.load(session.machine))
    return session


@pytest.mark.parametrize("layout", [("v2", "systemd"), ("v1", "cgroupfs"), ("hybrid", "systemd", "crio")])
def test_check_lift_again_and_restore(tree, layout):
    pods, web = build(tree, *layout)
    before = tree.snapshot()

    predicted, _ = run(tree, LIFT, check_mode=True)
    assert tree.snapshot() == before
    lifted, result = run(tree, LIFT)
    assert lifted.changes == predicted.changes
    assert levels(pods, web) == [None, None]
    assert result["pods"][0]["containers"] == [
        {"name": "app", "cpu_limit": None, "periods": 10, "throttled_periods": 8, "throttled_seconds": 0.008}
    ]
    assert not run(tree, LIFT)[0].changes

    _, result = run(tree, ENFORCE)
    assert levels(pods, web) == [12500, 12500]
    assert (result["pods"][0]["cpu_limit"], result["affected_pods"]) == (0.125, [])
    assert not record.load(tree.machine()).originals


def test_a_plan_on_a_right_host_is_empty(tree):
    build(tree)[0].add("no-limits")
    plan = quota.plan(tree.machine(), observe(tree.machine()), ENFORCE)
    assert (plan.changes, plan.affected_pods) == ((), ())


def test_a_nested_cgroup_and_an_odd_period_come_back(tree):
    pods, web = build(tree, "v1", "systemd", "crio")
    nested = web.cgroups["app"] + "/container"
    pods.cgroup(nested, quota=5000, period=50000, throttled=99)
    run(tree, LIFT)
    assert (pods.quota(nested), levels(pods, web)) == (None, [None, None])
    undo(tree)
    assert (pods.quota(nested), levels(pods, web)) == (5000, [12500, 5000])
    assert tree.read(f"/sys/fs/cgroup/cpu,cpuacct{web.cgroups['app']}/cpu.cfs_period_us") == "50000\n"


@pytest.fixture
def owned(tree, monkeypatch):
    """A tree whose systemd and runtime note what they are asked, and of which only systemd obeys."""
    pods, web = build(tree)
    asked = []

    def set_property(machine, unit, setting):
        asked.append((unit, setting))
        percent = setting.removeprefix("CPUQuota=").rstrip("%")
        pods.cgroup(web.cgroup, quota=int(percent) * 1000 if percent else None)

    def update_containers(machine, socket, updates):
        asked.append(updates)
        raise Failure("The runtime refused.")

    monkeypatch.setattr(systemd, "is_running", lambda machine: True)
    monkeypatch.setattr(systemd, "set_property", set_property)
    monkeypatch.setattr(cri, "update_containers", update_containers)
    tree.write("/run/containerd/containerd.sock")
    return web, asked


def test_owners_are_asked_and_what_did_not_happen_is_retracted(tree, owned):
    web, asked = owned
    unit = web.cgroup.rpartition("/")[2]
    with pytest.raises(Failure, match=r"1 of 2 quotas were not set; that of default/web/app is not max\. The runtime"):
        run(tree, LIFT)
    assert asked == [(unit, "CPUQuota="), {web.ids["app"]: cri.Resources(quota_us=-1)}]
    assert list(record.load(tree.machine()).originals) == [("quota", web.cgroup)]

    run(tree, ENFORCE)
    assert asked[2:] == [(unit, "CPUQuota=13%")]


def test_a_container_that_ends_meanwhile_is_no_change(tree, owned, monkeypatch):
    web, _ = owned
    folder = tree.path("/sys/fs/cgroup" + web.cgroups["app"])
    monkeypatch.setattr(cri, "update_containers", lambda *_: folder.rename(tree.path("/ended")))
    assert [change.target for change in run(tree, LIFT)[0].changes] == [web.cgroup]


def test_undo_leaves_what_someone_else_has_set(tree):
    pods, web = build(tree)
    run(tree, LIFT)
    pods.cgroup(web.cgroups["app"], quota=7000)
    assert "default/web/app has since been set to 7000" in undo(tree).warnings[0]
    assert levels(pods, web) == [12500, 7000]


@pytest.mark.parametrize(("original", "expected"), [(None, 50000), ("true", 50000), ("false", None)])
def test_undo_gives_newer_pods_a_quota_if_the_kubelet_does_again(tree, original, expected):
    pods, _ = build(tree)
    newer = pods.add("newer")
    setting = Change(SETTING, "cpuCFSQuota", original, "true" if original == "false" else "false")
    record.save(tree.machine(), record.Record().noting([setting], ""))
    undo(tree, (PodSpec(newer.uid, "default", "newer", False, 0, 0, {"app": 500}, 500),))
    assert levels(pods, newer) == [expected, expected]


def test_a_record_of_an_earlier_boot_is_not_trusted(tree):
    pods, web = build(tree)
    run(tree, LIFT)
    tree.write("/proc/sys/kernel/random/boot_id", "later")
    assert [pod["reason"] for pod in run(tree, ENFORCE)[1]["affected_pods"]] == ["needs recreating"]
    assert levels(pods, web) == [None, None]


def test_what_cannot_be_selected_is_said(tree):
    with pytest.raises(Refusal, match="no cgroup tree"):
        run(tree.cpus(), LIFT)
    build(tree)
    with pytest.raises(Refusal, match="no kubelet was found"):
        run(tree, {"exclusive_cpus": True})
    assert run(tree, {"names": ["wbe"]})[0].warnings == ["No running pod matches the selectors."]
