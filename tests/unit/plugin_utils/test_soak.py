"""What fails a soak, from a host's proof and its read after the wait."""

import pytest
from ansible_collections.coresplit.aio.plugins.plugin_utils import _soak
from support.planned_hosts import kubelet

TRAPPED = {"id": "pods-confined-to-platform", "severity": "error", "message": "Trapped."}
RUNNING, AGAIN = {"1": "app"}, {"2": "app"}


def read(containers=RUNNING, *, crashing=False, pid=7, findings=(), api=True, service=None, **status):
    """With `containers` None, the pod is gone."""
    pod = {"namespace": "shop", "name": "web", "static": False, "crashing": crashing, "awaited": False}
    uids = [] if containers is None else ["u"]
    states = {
        "pods": {uid: {**pod, "containers": containers} for uid in uids},
        "statuses": {uid: {"phase": "Running", **status} for uid in uids} if api else None,
        "kubelet_pid": pid,
    }
    return {"host": {"kubelet": kubelet(**service or {})}, "pod_states": states, "findings": findings}


def problems(later, before=None, proof=None, doomed=(), ignored=()):
    then = _soak.baseline((before or read())["pod_states"], proof or read(), doomed)
    return _soak.problems(then, later, ignored)


@pytest.mark.parametrize(
    ("later", "problem"),
    [
        (read(pid=8), "its kubelet has restarted"),
        (read(service={"running": False}), "its kubelet has stopped"),
        (read(service={"healthy": False}), "its kubelet fails its health check"),
        ({**read(), "pod_states": None}, "its pods can no longer be read"),
        (read(AGAIN), "pod shop/web restarted"),
        (read({}, phase="Failed", reason="Evicted"), "pod shop/web failed: Evicted"),
        (read({}, runs_to_completion=True, exits={"1": "exit code 1"}), "pod shop/web ended: exit code 1"),
        (read(findings=[TRAPPED]), "it has the new error pods-confined-to-platform: Trapped"),
    ],
)
def test_what_fails_a_soak(later, problem):
    assert problems(later) == [problem]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        (read(), {}),
        (read(None), {}),
        (read({}, api=False), {}),
        (read({}, runs_to_completion=True, phase="Succeeded"), {}),
        (read(AGAIN), {"before": read(crashing=True)}),
        (read({}, phase="Failed", reason="OutOfcpu"), {"doomed": ["shop/web"]}),
        (read(findings=[TRAPPED]), {"proof": read(findings=[TRAPPED])}),
        (read(findings=[TRAPPED]), {"ignored": ["Pods_Confined_To_Platform"]}),
        (read(findings=[{**TRAPPED, "severity": "warning"}]), {}),
        (read(service={"running": False}), {"proof": read(service={"running": False})}),
    ],
)
def test_what_does_not(later, earlier):
    assert problems(later, **earlier) == []


def test_a_reboot_does_not_excuse_a_pod_that_crashes_afterwards():
    assert problems(read({"3": "app"}), proof=read(AGAIN, crashing=True)) == ["pod shop/web restarted"]


def test_a_pod_that_was_still_starting_at_the_proof_must_be_up_by_the_end():
    proof = read({}, phase="Pending")
    assert problems(read(AGAIN), proof=proof) == []
    assert problems(read({}, phase="Pending"), proof=proof) == ["pod shop/web stopped"]
