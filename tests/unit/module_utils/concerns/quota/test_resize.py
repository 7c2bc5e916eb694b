"""A pod that is resized while its quota is lifted gets the quota of its new size back."""

from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.quota import module as quota
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.podspec import parse_pod
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.pods import PodTree


def limits(cpu):
    return {"resources": {"limits": {"cpu": cpu}}}


def host_with(tree, built, spec, status=None, annotations=None):
    metadata = {"name": "web", "uid": built.uid, "annotations": annotations}
    return replace(
        observe(tree.machine()), pod_specs=(parse_pod({"metadata": metadata, "spec": spec, "status": status}),)
    )


@pytest.mark.parametrize("layout", [("v2", "systemd"), ("v1", "cgroupfs")])
@pytest.mark.parametrize(
    ("spec", "status", "expected"),
    [
        ({"containers": [{"name": "app", **limits("2")}]}, {}, 200000),
        ({"containers": [{"name": "app", **limits("100m")}]}, {}, 10000),
        (
            {"containers": [{"name": "app", **limits("64")}]},
            {"containerStatuses": [{"name": "app", **limits("1")}]},
            100000,
        ),
        ({"containers": [{"name": "app"}], **limits("3")}, {}, 300000),
        ({"containers": [{"name": "app"}], **limits("64")}, limits("3"), 300000),
    ],
    ids=["up", "down", "infeasible", "whole pod", "whole pod, infeasible"],
)
def test_reset_follows_the_limits_in_force(tree, layout, spec, status, expected):
    pods = PodTree(tree.cpus(), *layout)
    web = pods.add("web", containers={"app": {"quota": 50000}}, quota=50000)
    session = Session(tree.machine())
    quota.run(session, {"all": True})
    session.recording = False

    quota.undo(session, host_with(tree, web, spec, status), record.load(session.machine))

    session.unlock()
    assert [pods.quota(web.cgroup), pods.quota(web.cgroups["app"])] == [expected, expected]


def test_a_container_that_crio_exempts_by_name_gets_no_quota(tree):
    web = PodTree(tree.cpus(), "v2", "systemd", "crio").add("web", qos="Guaranteed", containers={"du": {}, "log": {}})
    spec = {"runtimeClassName": "fast", "containers": [{"name": name, **limits("1")} for name in ("du", "log")]}
    host = host_with(tree, web, spec, annotations={"cpu-quota.crio.io/du": "disable"})

    planned = quota.plan(tree.machine(), host, {"all": True, "state": "enforced"})

    assert [change.label for change in planned.changes] == ["default/web/log"]
