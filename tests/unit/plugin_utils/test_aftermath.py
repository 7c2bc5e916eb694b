"""What a run says of pods afterwards, from a tree that is read before and after something happens to one."""

import shutil
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._engine.pod_states import describe_pod_states
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.podspec import parse_status
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.plugin_utils._aftermath import casualties
from support.kubelets import KubeletHost, kubeadm_files
from support.pods import PodTree

MANIFEST = "/etc/kubernetes/manifests/web.json"


class Web:
    def __init__(self, tree, static=False, policy="Always", age=5, log="0.log"):
        self.tree, self.policy = tree, policy
        KubeletHost(tree, kubeadm_files()).start()
        self.pod = PodTree(tree).add("web-edge", static=static)
        self.id, self.cgroup = self.pod.ids["app"], self.pod.cgroups["app"]
        tree.process(9000, "app", "0-7", f"{self.cgroup}/container").write("/proc/uptime", f"{100 + age}.5 0\n")
        tree.write(f"/var/log/pods/default_web-edge_{self.pod.uid}/app/{log}")
        tree.write("/var/log/pods/default_web-edge_0ld/app/0.log")  # Of an earlier pod with this name.
        tree.write(MANIFEST, '{"metadata": {"name": "web"}, "spec": {}}')

    def read(self, api=True, listed=True, phase="Running", reason="", deleting=None, restarts=0, ended=None):
        container = {
            "restartCount": restarts,
            "lastState": {"terminated": ended and {"containerID": f"x://{self.id}", **ended}},
        }
        pod = {
            "metadata": {"uid": self.pod.uid, "deletionTimestamp": deleting},
            "spec": {"restartPolicy": self.policy},
            "status": {"phase": phase, "reason": reason, "containerStatuses": [container]},
        }
        node = Node("edge", {}, True, 0, 0, (), statuses=dict([parse_status(pod)] * listed)) if api else None
        machine = self.tree.machine()
        return describe_pod_states(machine, replace(observe(machine), node=node))

    def stop(self):
        shutil.rmtree(self.tree.path(f"/sys/fs/cgroup{self.pod.cgroup}"))

    def restart(self):
        folder = self.tree.path(f"/sys/fs/cgroup{self.cgroup}")
        folder.rename(folder.with_name("cri-containerd-beef.scope"))
        self.tree.write("/var/log/containers/web-edge_default_app-beef.log")

    def run_on(self):
        return self

    def remove_manifest(self):
        self.stop()
        self.tree.path(MANIFEST).unlink()


OOM, KILLED = {"reason": "OOMKilled", "exitCode": 137}, {"reason": "Error", "exitCode": 137}
DONE, ERRED = {"reason": "Completed", "exitCode": 0}, {"reason": "Error", "exitCode": 1}
OFFLINE, JOB = {"api": False}, {"policy": "Never"}


def told(before, after, **options):
    return [(each.fate, each.fails_the_host) for each in casualties(before, after, (), **options)]


@pytest.mark.parametrize(
    ("kind", "event", "status", "fate"),
    [
        ({}, Web.run_on, {"phase": "Failed", "reason": "OutOfcpu"}, "failed: OutOfcpu"),
        ({}, Web.stop, {"phase": "Failed", "reason": "Evicted"}, "failed: Evicted"),
        ({}, Web.restart, {"ended": OOM}, "restarted: OOMKilled"),
        ({}, Web.restart, OFFLINE, "restarted"),
        ({}, Web.stop, {"ended": ERRED}, "stopped: exit code 1"),
        ({"log": "7.log", "age": 3600}, Web.restart, {}, "restarted"),
        ({"log": "7.log"}, Web.stop, {"phase": "Failed", "reason": "NodeAffinity"}, "failed: NodeAffinity"),
        ({"static": True}, Web.stop, OFFLINE, "stopped"),
        (JOB, Web.stop, {"phase": "Failed", "ended": KILLED}, "stopped: exit code 137"),
    ],
)
def test_harm_fails_the_host_unless_it_was_foretold(tree, kind, event, status, fate):
    web = Web(tree, **kind)
    before = web.read()
    event(web)
    assert told(before, web.read(**status)) == [(fate, True)]
    (expected,) = casualties(before, web.read(**status), ["default/web-edge"])
    assert (str(expected), expected.fails_the_host) == (f"default/web-edge {fate} (the plan warned of it)", False)


@pytest.mark.parametrize(
    ("kind", "was", "event", "status"),
    [
        ({}, {}, Web.run_on, {}),
        ({}, {"restarts": 3}, Web.restart, {"ended": ERRED}),
        ({"log": "3.log"}, OFFLINE, Web.restart, OFFLINE),
        ({}, {"phase": "Pending"}, Web.stop, {"ended": DONE}),
        ({}, {"phase": "Failed", "reason": "Evicted"}, Web.stop, {"phase": "Failed", "reason": "Evicted"}),
        (JOB, {}, Web.stop, {"phase": "Succeeded", "ended": DONE}),
        ({}, {}, Web.stop, {"listed": False}),
        ({}, {}, Web.stop, {"deleting": "now", "phase": "Failed", "ended": KILLED}),
        ({"static": True}, OFFLINE, Web.remove_manifest, OFFLINE),
    ],
)
def test_a_pods_own_life_is_no_harm(tree, kind, was, event, status):
    web = Web(tree, **kind)
    before = web.read(**was)
    event(web)
    assert told(before, web.read(**status)) == []


@pytest.mark.parametrize(
    ("kind", "status", "fate"),
    [({}, OFFLINE, "stopped"), (JOB, {"phase": "Failed", "ended": ERRED}, "ended: exit code 1")],
)
def test_an_end_that_may_be_the_pods_own_is_only_named(tree, kind, status, fate):
    web = Web(tree, **kind)
    before = web.read()
    web.stop()
    assert told(before, web.read(**status)) == [(fate, False)]


@pytest.mark.parametrize(
    ("reason", "found"),
    [("", []), ("Terminated", [("failed: Terminated", False)]), ("OutOfcpu", [("failed: OutOfcpu", True)])],
)
def test_a_reboot_restarts_pods_but_must_leave_them_room(tree, reason, found):
    web = Web(tree)
    before = web.read()
    web.restart()
    assert told(before, web.read(phase="Failed" if reason else "Running", reason=reason), rebooted=True) == found
