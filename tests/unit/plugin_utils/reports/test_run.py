"""What a run did to a host, from the results of its tasks, and the way back from there."""

import shlex

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset, state
from ansible_collections.coresplit.aio.plugins.plugin_utils._accounts import call_results
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports import run
from ansible_collections.coresplit.aio.plugins.plugin_utils._way_back import Commands, destination
from support.cases import audit
from support.low_latency import RIGHT, call, host
from support.planned_hosts import restart, step

OK, BROKEN = {"changed": True}, {"failed": True}


@pytest.mark.parametrize(
    ("results", "ended"),
    [
        ([OK, {**BROKEN, "rolled_back": True}, {}], ["done", "rolled back", "not run"]),
        ([OK, {**BROKEN, "rolled_back": False}, {}], ["done", "failed", "not run"]),
        ([{"unreachable": True}, {}], ["failed", "not run"]),
        ([OK, {**BROKEN, "trial": "fell_back"}], ["done", "rolled back"]),
        ([OK, {**OK, "trial": "armed"}], ["done", "failed"]),
        ([{}, {}], ["not run", "not run"]),
    ],
)
def test_each_step_has_its_outcome(results, ended):
    assert run.outcomes(results, all_ran=False) == ended


def test_an_earlier_plays_result_is_not_taken_for_this_ones():
    plan = {"run": "now", "calls": [{"stage": stage} for stage in ("give-up-pods", "lift", "irqs")]}
    results = {"give_up_pods": {"_run": "now"}, "lift": {"_run": "then"}, "irqs": {"skipped": True}}

    found = call_results({f"_coresplit_result_{name}": each for name, each in results.items()}, plan)

    assert found == [{"_run": "now"}, {}, {}]


def test_only_steps_that_ran_count_as_restarts_and_moves():
    moving = step("pods", pods=["web"])
    moving["affected_pods"][0]["reason"] = "moved"

    done = run.deeds([restart(), moving], [OK, OK], all_ran=True)
    stopped = run.deeds([restart(), moving], [{**BROKEN, "rolled_back": True, "restarted": False}, {}], all_ran=False)

    assert (done["kubelet_restarted"], done["moved_pods"]) == (True, ["shop/web"])
    assert (stopped["kubelet_restarted"], stopped["moved_pods"]) == (False, [])


def test_the_way_back_depends_on_what_the_host_has_recorded(tree):
    host(tree)
    changed = {**RIGHT, "platform_memory": "3Gi", "topology_manager_policy": "restricted"}

    def ways(declaration):
        steps = audit(tree.root, **declaration)["steps"]
        return destination(steps), destination(steps, is_recorded=False)

    assert ways(RIGHT) == ("original", "original")
    for declaration in ({**RIGHT, "platform_memory": "1Gi"}, {**RIGHT, "platform_memory": "2Gi"}):
        call(state.run, tree.machine(), {"declaration": declaration})
    assert ways({}) == ("everything", "everything")
    assert ways(changed) == ("previous", "recorded")

    recorded = call(reset.run, tree.machine(), {"declaration": changed}, check=True)[0]["previous"]
    assert (recorded["platform_memory"], recorded["topology_manager_policy"]) == ("2Gi", "none")


def test_a_command_has_what_the_run_had_and_takes_names_as_text():
    hosts = [{"name": name, "back_to": "previous", "allow": ["reboot", "kubelet_restart"]} for name in ("a", "$(b)")]

    (way,) = Commands(["my hosts.yml"], {"a"}, has_approval=True).ways_back(hosts)

    assert " | ".join(shlex.split(way.command)[1:]) == (
        "coresplit.aio.reset | -e | coresplit_reset_to=previous | -e | coresplit_allow=kubelet_restart,reboot | -e | "
        "coresplit_approved_plan= | -e | coresplit_hosts=all | -i | my hosts.yml | --limit=a,$(b)"
    )
    assert way.command.endswith("'--limit=a,$(b)'")
