"""converge and reset, end to end. A playbook is slow to start, so each run covers several hosts and promises."""

import os
import re

import pytest
from support.fleets import CHECKOUT
from support.planned_hosts import kubelet, restart, step, survey

CONVERGE, RESET = "coresplit.aio.converge", "coresplit.aio.reset"
ACTIVE, STANDBY = {"duplex": True, "active": True}, {"duplex": True, "active": False}


def in_turn(run, first, second):
    return run.writes(first)[-1]["end"] < run.writes(second)[0]["start"]


def test_a_right_host_costs_one_remote_task(fleet):
    run = fleet.add("a", survey(), platform_cores="{{ 1 + 1 }}", vswitch_cpus="{{ omit }}").run(CONVERGE)
    assert [(call["module"], call["args"], call["become"]) for call in run.calls] == [
        ("cpu_split_info", {"platform_cores": 2}, True)
    ]
    assert (run.code, run.summary) == (0, {"already right": ["a"]})
    assert run.said("changed=0")
    assert run.output.count("TASK [") == 4


def test_check_mode_prints_the_plan_and_writes_nothing(fleet):
    diff = {"before_header": "/etc/x", "after_header": "/etc/x", "before": "old\n", "after": "{{ 6 * 7 }}\n"}
    fleet.add("a", survey(restart("pod_disruption", pods=["{{ 6 * 7 }}"], diff=[diff])), site="x")
    run = fleet.add("b", survey(restart(), platform="0-3"), site="x").run(CONVERGE, "--check", "--diff")
    assert [(call["module"], call["writes"]) for call in run.calls] == [("cpu_split_info", False)] * 2
    assert (run.code, run.summary) == (0, {"pending": ["a", "b"]})
    for line in (
        "Plan for a: 1 step pending",
        "  Allocatable planned: cpu 6, memory 3500000Ki",
        "       needs kubelet_restart (given), pod_disruption (MISSING)",
        "       pod shop/{{ 6 * 7 }} (will not fit)",
        "+++ after: a",
        "+  /etc/x: {{ 6 * 7 }}",
        "Wave 1: a; then b",
    ):
        assert line in run.output.splitlines()
    assert run.said("The layouts of site x differ")
    assert run.output.count("changed=1") == 2


def test_a_capture_is_planned_with_no_connection(fleet, tree):
    tree.cpus().memory()
    run = fleet.add("a", None, root=str(tree.root), platform_cores={1: 1}).run(CONVERGE, "--check")
    assert (run.code, run.calls) == (0, [])
    assert run.said("Layout: platform 4-5; vswitch none; isolated none; application 0-3,6-7")
    assert run.said("declared: platform 4-5")


def test_every_stage_runs_in_order_with_its_options(fleet):
    cgroups = [{"unit": "{{ 6 * 7 }}.slice", "cpus": "0"}]
    steps = [
        step("hugepages", pages={"2Mi": {"0": 64}}),
        step("widen", cgroups=cgroups),
        restart(reserved_memory={"0": "1Gi"}, cpu_cfs_quota=False, cpu_manager_policy="none", strict_reservation=None),
        step("pods", cgroups=cgroups),
        step("masks", state="floating", inherited=True),
        step("daemons", cgroups=cgroups),
        *(step(stage, step={"stage": stage, "args": {"cpus": None}}) for stage in ("exempt", "vswitch")),
        step("enforce", state="enforced", all=None, exclusive_cpus=False),
        step("lift", state="lifted", all=True, exclusive_cpus=None),
        step("kthreads", kernel_threads=True, cpus="0,1"),
        step("irqs", cpus="0", devices=[], workqueues=True),
        step("free-exempt", step={"stage": "free-exempt"}),
        step("give-up-pods", cgroups=cgroups),
        *(step(f"give-up-{area}", step={"stage": "give-up", "area": area}) for area in ("quota", "irqs")),
        step("state", declaration={"platform_cores": 1}, layout={"platform": "0-1", "vswitch": ""}),
    ]
    packages = step("packages", ["install_packages"], names=["python3-yaml"])
    fleet.add("a", survey(packages, *steps), allow="kubelet_restart, install_packages")
    run = fleet.run(CONVERGE)
    wanted = [(each["module"], {k: v for k, v in each["args"].items() if v is not None}) for each in steps]
    wanted[0][1]["allow"] = wanted[2][1]["allow"] = ["kubelet_restart"]
    installed, *writes = run.writes("a")
    assert (installed["module"], installed["args"]["name"]) == ("package", ["python3-yaml"])
    assert [(call["module"], call["args"]) for call in writes] == wanted
    assert all(call["become"] for call in run.calls)
    assert [mark.partition(":")[2] for mark in {call["run"] for call in writes}] == ["seen"]
    assert (run.code, run.summary, run.calls[-1]["module"]) == (0, {"done": ["a"]}, "cpu_split_info")
    assert run.said("Result for a: converged CPUs after:")
    assert "WARNING" not in run.output


def test_waves_and_holds(fleet):
    fleet.add("active", survey(restart(), starlingx=ACTIVE), site="stx")
    fleet.add("standby", survey(restart(), starlingx=STANDBY), site="stx")
    fleet.add("breaks", survey(restart()), site="bad", fails="kubelet_reserved")
    fleet.add("spared", survey(restart()), site="bad", allow=["kubelet_restart", "degraded_peer"])
    fleet.add("gone", None, site="cut").add("alone", survey(restart()), site="cut")
    fleet.add("new", survey(step("kubelet", reserved_cpus="0-1"), kubelet=None), site="cut")
    run = fleet.run(CONVERGE, "-e", "coresplit_max_failed_sites=2", ANSIBLE_STRATEGY="free")
    assert run.code != 0
    assert run.summary == {
        "done": ["active", "standby"],
        "staged": ["new"],
        "held": ["spared", "alone"],
        "failed": ["breaks", "gone"],
    }
    assert run.claims("standby") == ["taken active", "taken standby", "released standby", "released active"]
    assert run.claims("breaks") == ["taken breaks", "taken spared", "released spared", "released breaks"]
    assert run.claims("new") == run.claims("spared") == []
    assert in_turn(run, "standby", "active")
    assert run.writes("spared") == run.writes("alone") == []
    assert run.writes("new")[0]["args"]["allow"] == []
    assert run.said("Held, with nothing changed: its peer breaks failed in this run.")
    assert run.said("Result for new: staged")


def test_the_peer_is_checked_outside_the_limit(fleet):
    degraded = ["kubelet_restart", "degraded_peer"]
    peers = {
        "unreachable": (None, None),
        "sick": (survey(kubelet=kubelet(healthy=False)), None),
        "busy": (survey(busy=True), degraded),
        "excused": (None, degraded),
        "fresh": (survey(kubelet=kubelet(healthy=False, initialised=False), platform="0-3"), None),
    }
    for site, (peer, allow) in peers.items():
        fleet.add(site, survey(restart()), site=site, allow=allow)
        fleet.add(f"{site}-peer", peer, site="{{ inventory_hostname.split('-')[0] }}", platform_cores=2)
    rival = {"run": "0", "host": "claimed-peer", "seconds_left": 90}
    fleet.add("claimed", survey(restart()), site="claimed", allow=degraded, rival=rival)
    fleet.add("claimed-peer", survey(), site="claimed")
    run = fleet.run(CONVERGE, "--limit", ",".join([*peers, "claimed"]))
    held = ["unreachable", "sick", "busy", "claimed"]
    assert (run.code, run.summary) == (2, {"done": ["excused", "fresh"], "held": held})
    assert [call["module"] for call in run.of("sick-peer")] == ["_claim", "cpu_split_info", "_claim"]
    assert run.of("sick-peer")[1]["args"] == {"platform_cores": 2, "manage": ["quota"], "only": ["quota"]}
    assert all(call["become"] for call in run.calls)
    assert run.of("claimed-peer") == []
    assert run.said("another run has claimed the pair, to disrupt claimed-peer.")
    assert {call["host"] for call in run.calls if call["writes"]} == {"excused", "fresh"}
    assert run.said(
        "its peer unreachable-peer is unreachable (No route to host). Mend that first, or add degraded_peer"
    )
    assert run.said("The layouts of site fresh differ")


def test_refusals_write_nothing_and_count_as_failed_sites(fleet):
    fleet.add("consent", survey(step("widen", cgroups=[]), restart("pod_disruption", pods=["web"])))
    fleet.add("duplex", survey(restart(), starlingx=STANDBY)).add("typo", survey(), platfrom_cores=2)
    fleet.add("capture", survey(restart()), root="host.tar.gz").add("hook", survey(), after_disruption="no.yml")
    fleet.add("limited", survey(restart()), max_failed_sites=4)
    run = fleet.run(CONVERGE)
    assert not any(call["writes"] for call in run.calls)
    assert run.of("typo") == run.of("capture") == []
    assert run.summary == {"held": ["limited"], "failed": ["consent", "duplex", "typo", "capture", "hook"]}
    for text in (
        "shop/web (will not fit). To go ahead, set coresplit_allow: [kubelet_restart, pod_disruption].",
        "Give both hosts the same coresplit_site",
        "Did you mean coresplit_platform_cores?",
        "is a capture, which cannot be changed. Add --check",
        'coresplit_after_disruption "no.yml" is not a file',
        "more sites have failed than coresplit_max_failed_sites 4 allows",
    ):
        assert run.said(text)


def test_hooks_surround_disruption_and_a_held_host_is_handed_back(fleet):
    def say(word):
        return {"debug": {"msg": word + " {{ inventory_hostname }}"}}

    cut_off = {"set_fact": {"ansible_host": "/absent"}, "delegate_to": "lost", "delegate_facts": True}
    before = fleet.write("before.yml", [say("drained"), {**cut_off, "when": "coresplit_site == 'y'"}])
    hooks = {"before_disruption": before, "after_disruption": fleet.write("after.yml", [say("returned")])}
    fleet.add("well", survey(restart()), site="x", **hooks)
    fleet.add("ill", survey(restart(), kubelet=kubelet(healthy=False)), site="x", **hooks)
    fleet.add("late", survey(restart()), site="y", **hooks).add("lost", survey(), site="y", **hooks)
    run = fleet.run(CONVERGE)
    events = ("drained ill", "Result for ill", "returned ill", "drained well", "Result for well", "returned well")
    assert sorted(events, key=run.output.index) == list(events)
    assert run.summary == {"done": ["well", "ill"], "held": ["late"], "already right": ["lost"]}
    assert (run.said("returned late"), run.writes("late"), run.said("drained lost")) == (True, [], False)


def test_the_documented_hooks_drain_and_uncordon(fleet):
    for name, tasks in re.findall(r"```yaml\n# (hooks/\S+)\n(.*?)```", (CHECKOUT / "docs/day-2.md").read_text(), re.S):
        (fleet.folder / "hooks").mkdir(exist_ok=True)
        (fleet.folder / name).write_text(tasks)
    kubectl = fleet.folder / "kubectl"
    kubectl.write_text(f'#!/bin/sh\necho "$1 $2" >> {fleet.folder}/kubectl.log\n')
    kubectl.chmod(0o755)
    fleet.add("a", survey(restart()), before_disruption="hooks/drain.yml", after_disruption="hooks/uncordon.yml")
    run = fleet.run(CONVERGE, PATH=f"{fleet.folder}:{os.defpath}", ANSIBLE_PIPELINING="1")
    assert (run.code, (fleet.folder / "kubectl.log").read_text()) == (0, "drain a\nuncordon a\n")


def test_a_failure_holds_its_site_across_batches_whatever_the_caller_ignores(fleet):
    fleet.add("a", survey(restart()), site="x", stubborn=True).add("b", survey(restart()), site="x")
    task = {"block": [{"import_role": {"name": CONVERGE}}], "rescue": [{"debug": {}}], "ignore_errors": True}
    play = {"hosts": "all", "gather_facts": False, "serial": 1, "environment": {"LANG": "C"}, "tasks": [task]}
    run = fleet.run(fleet.write("site.yml", [play]))
    assert (run.summary, run.writes("b")) == ({"held": ["b"], "failed": ["a"]}, [])
    assert run.said("The steps ran, but some are still pending (kubelet_reserved: Run the kubelet stage).")


def only(run):
    return [call["args"].get("only") for call in run.calls if not call["writes"]]


@pytest.mark.parametrize(
    ("arguments", "areas"),
    [
        (["--tags", "irqs,daemons"], [["daemons", "irqs"]]),
        (["--skip-tags", "kubelet"], [["daemons", "pods", "quota", "irqs", "hugepages", "power", "boot_arguments"]]),
        (["--tags", "irqs", "--skip-tags", "always"], [["irqs"]]),
    ],
)
def test_tags_choose_the_areas(fleet, arguments, areas):
    run = fleet.add("a", survey()).run(CONVERGE, *arguments)
    assert (run.code, only(run)) == (0, areas)


@pytest.mark.parametrize(
    ("playbook", "advice"),
    [
        (CONVERGE, "Its tags are: daemons, pods, kubelet, quota, irqs, hugepages, power, boot_arguments."),
        (RESET, "no tags"),
    ],
)
def test_tags_that_select_nothing_fail_the_run(fleet, playbook, advice):
    run = fleet.add("a", survey()).run(playbook, "--tags", "kublet")
    assert (run.code, run.calls) == (2, [])
    assert run.said(f"The run's tags select nothing of {playbook}.")
    assert run.said(advice)


def test_a_callers_tags_and_conditions_apply_to_each_use_of_converge(fleet):
    fleet.add("first", survey()).add("second", survey())
    use = {"import_role": {"name": CONVERGE}}
    tasks = [
        {**use, "tags": "wanted"},
        {**use, "tags": "other"},
        {**use, "tags": "always"},
        use,
        {**use, "tags": "wanted", "when": "inventory_hostname == 'second'"},
    ]
    run = fleet.run(fleet.write("site.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks}]), "-t", "wanted")
    assert (run.code, len(run.of("first")), len(run.of("second")), only(run)) == (0, 2, 3, [None] * 5)


def test_each_role_works_alone_and_a_tag_keeps_the_pair_order(fleet):
    areas = ["hugepages", "kubelet", "pods", "daemons", "quota", "irqs", "boot_arguments"]
    play = {"hosts": "all", "gather_facts": False, "roles": [*(f"coresplit.aio.{area}" for area in areas), CONVERGE]}
    run = fleet.add("standby", survey()).run(fleet.write("site.yml", [play]))
    assert (run.code, only(run)) == (0, [*([area] for area in areas), None])

    fleet.hosts.clear()
    fleet.add("active", survey(restart(), starlingx=ACTIVE), site="x")
    run = fleet.add("standby", survey(restart(), starlingx=STANDBY), site="x").run(CONVERGE, "--tags", "kubelet")
    assert run.summary == {"done": ["active", "standby"]}
    assert in_turn(run, "standby", "active")


def test_the_free_strategy_disrupts_nothing(fleet):
    fleet.add("a", survey(restart()), site="x").add("b", survey(step("irqs", cpus="0")), site="x")
    play = {"hosts": "all", "gather_facts": False, "strategy": "free", "roles": [CONVERGE]}
    run = fleet.run(fleet.write("site.yml", [play]))
    assert (run.code, run.writes("a"), len(run.writes("b"))) == (2, [], 1)
    assert run.said("Set `strategy: linear` on the play.")
    assert run.said("Hosts are changed with no canary")


def test_reset_follows_the_same_consents_and_order(fleet):
    undo = [step("undo-kubelet", ["kubelet_restart"])]
    fleet.add("active", survey(starlingx=ACTIVE), site="x", undo=undo, reset_to="previous")
    standby = survey(restart(), starlingx=STANDBY)
    fleet.add("standby", standby, site="x", previous={"platform_cores": 1}, reset_to="Previous", platform_cores=3)
    run = fleet.add("shy", survey(), undo=undo, allow=[]).add("clean", survey()).run(RESET)
    assert run.summary == {"done": ["active", "standby"], "failed": ["shy"], "already right": ["clean"]}
    assert [call["args"] for call in run.writes("active")] == [{"state": "absent", "allow": ["kubelet_restart"]}]
    reads = [call["args"] for call in run.of("standby") if call["module"] == "cpu_split_info"]
    assert reads[:2] == [{"platform_cores": 1}] * 2
    assert in_turn(run, "standby", "active")
    assert (run.writes("shy"), len(run.of("clean"))) == ([], 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", "coresplit_hosts=edge"], 'coresplit_hosts "edge" matches no host of the inventory.'),
        (["-e", "coresplit_hosts=a", "--limit", "b"], 'coresplit_hosts "a" matches no host within --limit.'),
    ],
)
def test_no_match_is_a_failure(fleet, arguments, message):
    run = fleet.add("a", survey()).add("b", survey()).run(CONVERGE, *arguments)
    assert (run.code != 0, run.said(message), run.calls) == (True, True, [])
