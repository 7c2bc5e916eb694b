"""The roles' own tasks, as a playbook and a callback see them."""

import json

from support.fleets import CHECKOUT
from support.planned_hosts import restart, step, survey

CONVERGE = "coresplit.aio.converge"
LIFT, RECORD = step("lift", state="lifted", all=True), step("state", declaration={"cfs_quota": "disabled"})
TRIAL = step("boot_arguments", ["reboot"], arguments=["nohz_full=2-3"], timeout=600)
ARMED, BOOTED = {"changed": True, "trial": "armed"}, {"changed": True}
REJECTED = {"failed": True, "trial": "rejected", "msg": "The next boot has the old ones."}


def site(fleet, **play):
    return fleet.write("site.yml", [{"hosts": "all", "gather_facts": False, **play}])


def modules(run, host):
    return [call["module"] for call in run.writes(host)]


def test_the_groups_defaults_reach_the_modules_and_a_callback_sees_each(fleet):
    defaults, events = {"group/coresplit.aio.all": {"allow": ["pod_move"]}}, fleet.folder / "events"
    recorder = {"LAB_EVENTS": str(events), "ANSIBLE_CALLBACK_PLUGINS": str(CHECKOUT / "tests/lab/callback_plugins")}

    run = fleet.add("a", survey(LIFT, RECORD)).run(site(fleet, module_defaults=defaults, roles=[CONVERGE]), **recorder)

    assert [call["args"]["allow"] for call in run.writes("a")] == [["pod_move"]] * 2
    seen = [json.loads(line) for line in events.read_text().splitlines()]
    changed = [each["action"] for each in seen if each.get("result", {}).get("changed")]
    assert changed == ["coresplit.aio.cfs_quota", "coresplit.aio.cpu_split_state"]


def test_hosts_with_different_steps_each_keep_their_order_and_include_only_their_roles(fleet):
    pods, daemons = step("pods", cgroups=[]), step("daemons", cgroups=[])
    plans = {"a": [RECORD], "b": [pods, LIFT, RECORD], "c": [step("kubelet"), LIFT], "d": [daemons, LIFT, RECORD]}
    for name, steps in plans.items():
        fleet.add(name, survey(*steps), wave_sizes=["100%"])

    run = fleet.run(CONVERGE)

    assert {name: modules(run, name) for name in plans} == {
        name: [each["module"] for each in steps] for name, steps in plans.items()
    }
    assert (run.code, run.said("coresplit.aio.quota :"), run.said("coresplit.aio.irqs")) == (0, True, False)


def test_a_failed_module_ends_the_hosts_steps_whatever_the_caller_ignores(fleet):
    fleet.add("a", survey(restart(), LIFT, RECORD), fails="kubelet_reserved", site="x")
    fleet.add("b", survey(restart()), site="x")
    task = {"block": [{"import_role": {"name": CONVERGE}}], "rescue": [{"debug": {}}], "ignore_errors": True}

    run = fleet.run(site(fleet, tasks=[task]))

    assert (run.summary, modules(run, "a")) == ({"held": ["b"], "failed": ["a"]}, ["kubelet_reserved"])


def test_the_layout_is_a_fact_after_a_role(fleet):
    show = {"debug": {"msg": "{{ inventory_hostname }} has {{ ansible_facts.cpu_split_layout.platform }}"}}
    fleet.add("changed", survey(LIFT, platform="0-3")).add("right", survey())

    run = fleet.run(site(fleet, roles=["coresplit.aio.quota"], tasks=[show]))

    assert (run.said("changed has 0-3"), run.said("right has 0-1")) == (True, True)


def test_a_trial_takes_one_reboot_and_a_rejected_one_takes_two(fleet):
    fell_back = {"failed": True, "trial": "fell_back", "msg": "The host came back on its old ones."}
    answers = {
        "kept": [ARMED, BOOTED],
        "rejected": [ARMED, BOOTED, REJECTED, BOOTED, fell_back],
        "found": [REJECTED, BOOTED, REJECTED],
        "hung": [ARMED, {"failed": True, "msg": "Timed out."}],
    }
    for name, own in answers.items():
        fleet.add(name, survey(TRIAL), answers=own, allow=["reboot"], wave_sizes=["100%"])
    fleet.hosts["kept"]["coresplit_site"] = "x"
    fleet.add("peer", survey(), site="x")

    run = fleet.run(site(fleet, module_defaults={"coresplit.aio.reboot": {"post_reboot_delay": 7}}, roles=[CONVERGE]))

    cycle = ["boot_arguments", "reboot"] * 3
    assert [modules(run, name) for name in answers] == [cycle[:3], cycle[:5], cycle[:3], cycle[:2]]
    first, reboot, last = run.writes("kept")
    assert (first["run"], int(reboot["args"]["reboot_timeout"]), reboot["become"]) == (last["run"] + "seen", 2400, True)
    assert reboot["args"]["post_reboot_delay"] == 7
    on_peer = [(call["args"]["state"], call["args"]["seconds"]) for call in run.of("peer") if "state" in call["args"]]
    assert on_peer == [("taken", 120), ("forced", 2520), ("forced", 2520), ("released", 0)]
    assert run.summary["failed"] == ["rejected", "found", "hung"]
    for text in (
        "Result for kept: converged The host was rebooted",
        "Rebooted: kept, rejected, found",
        "The host came back on its old ones.",
        "reset the host if it hangs. Timed out.",
    ):
        assert run.said(text)
