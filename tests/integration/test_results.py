"""What a converge tells afterwards: pods that were harmed, errors that remain, and a reboot that cannot be made."""

import json

import pytest
from support.fleets import Fleet, copy_collection
from support.planned_hosts import restart, step, survey

CONVERGE = "coresplit.aio.converge"
TRAPPED = {"id": "pods-confined-to-platform", "severity": "error", "message": "Trapped.", "evidence": [], "fix": "#"}


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    return copy_collection(tmp_path_factory.mktemp("collections"))


def pod_states(**status):
    pod = {"namespace": "shop", "name": "web", "static": False, "crashing": False, "awaited": False}
    running = {} if status else {"1": "app"}
    return {"pods": {"u": {**pod, "containers": running}}, "statuses": {"u": {"phase": "Running", **status}}}


@pytest.mark.parametrize("output", ["full", "brief"])
def test_a_run_names_harmed_pods_and_errors_that_remain(collections, tmp_path, output):
    fleet, failed = Fleet(collections, tmp_path, output), pod_states(phase="Failed", reason="OutOfcpu")
    for name, pods in (("told", ["web"]), ("untold", [])):
        found = {
            **survey(step("irqs", pods=pods, cpus="0")),
            "pod_states": pod_states(),
            "later": {"pod_states": failed},
        }
        fleet.add(name, found)
    fleet.add("changed", {**survey(step("irqs", cpus="0")), "findings": [TRAPPED]})
    fleet.add("idle", {**survey(), "findings": [TRAPPED]})
    fleet.add("ignoring", {**survey(), "findings": [TRAPPED]}, ignore_findings=[TRAPPED["id"]])

    run = fleet.run(CONVERGE, "-e", "coresplit_wave_sizes=100%")

    assert run.code == 2
    for text in (
        "done: told",
        "failed: untold",
        "errors remain: changed, idle",
        "already right: ignoring",
        "On told, pod shop/web failed: OutOfcpu (the plan warned of it)",
        "pods were harmed that the plan did not warn of: shop/web failed: OutOfcpu.",
        "Still wrong on changed, idle: pods-confined-to-platform. The area pods would mend it, but coresplit_manage",
        "Plan for idle: no step pending, but errors remain",
    ):
        assert run.said(text)
    assert run.said("Result for changed: errors remain") == (output == "full")
    assert run.said("Result for told: converged, and 1 pod failed or restarted") == (output == "full")


def test_a_trial_boot_is_refused_over_a_local_connection(collections, tmp_path):
    fleet = Fleet(collections, tmp_path).add("a", survey(restart("reboot")), allow=["kubelet_restart", "reboot"])
    host = {"STAND_IN_HOST": str(tmp_path / "a.json"), "STAND_IN_BECOME": "False"}

    run = fleet.run(CONVERGE, "-e", json.dumps({"ansible_connection": "local", "ansible_become": False}), **host)

    assert run.said("Set coresplit_reboot: later")
    assert (run.code, run.writes("a")) == (2, [])
