"""Quota under each kind of crun, by a model of what its `update` does with systemd's driver on cgroup v2."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quota import module as quota
from ansible_collections.coresplit.aio.plugins.module_utils._system import cri, systemd
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.pods import PodTree

WORD = 2**64


class Node:
    """One limited container. containerd sends all that it knows with each update, and CRI-O only the request."""

    def __init__(self, tree, monkeypatch, runtime, overflows, nested=True, period=100000):
        self.tree, self.overflows, self.remembers = tree, overflows, runtime == "containerd"
        self.pods = PodTree(tree.cpus(), "v2", "systemd", runtime)
        limit = {"quota": period // 5, "period": period}
        self.pod = self.pods.add("web", containers={"app": {**limit, "cpus": "2-3,6"}}, **limit)
        self.scope = self.pod.cgroups["app"]
        self.inner = self.scope + "/container" if nested else self.scope
        self.pods.cgroup(self.inner, cpus="2-3,6", **limit)
        self.spec, self.requests, self.history = (period // 5, period), [], []
        tree.write("/run/containerd/containerd.sock")
        monkeypatch.setattr(systemd, "is_running", lambda _: True)
        monkeypatch.setattr(systemd, "set_property", self.set_property)
        monkeypatch.setattr(cri, "update_containers", lambda _, __, updates: [*map(self.update, updates.values())])

    def set_property(self, _, unit, *settings):
        percent = settings[-1].removeprefix("CPUQuota=").rstrip("%")
        self.write(self.scope if self.scope.endswith(unit) else self.pod.cgroup, int(percent or 0) * 1000, 100000)

    def update(self, request):
        self.requests.append(request)
        known = self.spec if self.remembers else (None, None)
        quota_us, period = self.spec = request.quota_us or known[0], request.period_us or known[1]
        if period:
            self.write(self.inner, max(quota_us, 0), period)
            if quota_us > 0 or self.overflows:
                per_second = -(-(quota_us * 10**6 % WORD // period) // 10000) * 10000
                self.write(self.scope, max(per_second * period % WORD // 10**6, 1000), period)

    def write(self, cgroup, quota_us, period):
        self.tree.write(f"/sys/fs/cgroup{cgroup}/cpu.max", f"{quota_us or 'max'} {period}\n")
        self.history += [quota_us / period] if quota_us else []

    def run(self, state):
        session = Session(self.tree.machine())
        try:
            quota.run(session, {"all": True, "state": state})
        finally:
            session.unlock()
        return session.changes

    def quotas(self):
        return [self.pods.quota(cgroup) for cgroup in (self.pod.cgroup, self.scope, self.inner)]


def test_the_model_shows_the_overflow(tree, monkeypatch):
    node = Node(tree, monkeypatch, "containerd", overflows=True)
    node.update(cri.Resources(quota_us=-1))
    assert node.quotas() == [20000, 1000, None]


@pytest.mark.parametrize("overflows", [True, False], ids=["crun 1.21", "crun 1.22"])
@pytest.mark.parametrize("runtime", ["containerd", "crio"])
@pytest.mark.parametrize("period", [100000, 5000, 1000000])
def test_a_lift_never_tightens_and_outlives_the_next_update(tree, monkeypatch, runtime, overflows, period):
    node = Node(tree, monkeypatch, runtime, overflows, period=period)
    node.run("lifted")
    assert node.quotas() == [None, None, None]

    node.update(cri.Resources(cpus="2-3"))
    assert all(cpus > 8192 for cpus in node.history)
    assert not node.run("lifted")

    node.run("enforced")
    assert node.quotas()[1:] == [period // 5] * 2


def test_an_overflow_with_no_nested_cgroup_is_mended_at_once(tree, monkeypatch):
    node = Node(tree, monkeypatch, "containerd", overflows=True, nested=False)
    node.run("lifted")
    assert node.quotas() == [None, None, None]
    node.update(cri.Resources(cpus="2-3"))
    assert not node.run("lifted")


@pytest.mark.parametrize(("runtime", "sent"), [("crio", "2-3,6"), ("containerd", None)])
def test_only_crio_is_told_the_containers_cpus(tree, monkeypatch, runtime, sent):
    node = Node(tree, monkeypatch, runtime, overflows=False)
    node.run("lifted")
    node.run("enforced")
    assert [request.cpus for request in node.requests] == [sent, sent]
