"""Runs of many hosts: growing waves, brief output, and the plan as a report."""

import json
import re

import pytest
from support.fleets import Fleet, copy_collection
from support.planned_hosts import restart, survey
from support.playbooks import CHECKOUT, ansible_playbook
from support.reports import HOSTILE

CONVERGE = "coresplit.aio.converge"
KINDS = [{"platform_cores": 1}, {"platform_cores": 2}, {"platform_cores": 1, "cfs_quota": "disabled"}]
HOSTS = 30


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    return copy_collection(tmp_path_factory.mktemp("collections"))


@pytest.fixture
def fleet(collections, tmp_path):
    return Fleet(collections, tmp_path, output="auto")


def from_captures(folder, *arguments):
    """The output for hosts of three kinds, without the lines that Ansible prints for each host or about itself."""
    hosts = {
        f"edge-{number}": {f"coresplit_{name}": value for name, value in KINDS[number % 3].items()}
        for number in range(HOSTS)
    }
    shared = {"coresplit_root": str(CHECKOUT / "tests/preview/controller-0.tar.gz")}
    (folder / "inventory.json").write_text(json.dumps({"coresplit": {"hosts": hosts, "vars": shared}}))
    lines = ansible_playbook(folder, "--inventory", "inventory.json", *arguments).stdout.splitlines()
    ansibles = r"(ok|changed|skipping|fatal): |edge-\d+ +: ok=|\[ERROR|Origin|/.*-packages/ansible/.*Warning: "
    return [line for line in lines if not re.match(ansibles, line)]


def test_an_audit_shows_hosts_that_are_alike_once_and_ends_with_a_table(tmp_path):
    lines = from_captures(tmp_path, "coresplit.aio.audit")

    assert len([line for line in lines if line.startswith("== ")]) == 3
    assert any(line.startswith("== edge-2, edge-5, edge-8 and 7 more: failed =") for line in lines)
    table = [" ".join(line.split()) for line in lines[lines.index("Summary of 30 hosts:") :]]
    assert {"30 error: daemons-off-platform", "10 error: cfs-quota-still-enforced"} <= set(table)
    assert max(map(len, lines)) <= 100


def test_check_mode_shows_each_plan_once_with_its_diff(tmp_path):
    lines = from_captures(tmp_path, CONVERGE, "--check", "--diff")

    headings = [line.partition(" and 7 more")[0] for line in lines if line.startswith(("Plan for", "+++"))]
    assert headings[::2] == [f"Plan for edge-{n}, edge-{n + 3}, edge-{n + 6}" for n in range(3)]
    assert headings[1::2] == [f"+++ after: edge-{n}" for n in range(3)]
    assert any(line.startswith("Wave 1: 1 site. Wave 2: 3 sites. Wave 3: 26 sites. Hosts with no") for line in lines)
    assert "      120  affected" in lines
    assert max(map(len, lines)) <= 100


def test_the_previews_plan_and_diff_are_short_and_have_no_filler(tmp_path):
    inventory = CHECKOUT / "tests/preview/inventory.yml"
    output = ansible_playbook(tmp_path, CONVERGE, "--check", "--diff", "--inventory", inventory).stdout

    assert "-  irq 1, 4, 8, 9, 12, 24: 0-3" in output
    assert len(output.splitlines()) <= 120
    assert "unset" not in output


def test_a_canary_then_growing_waves_stop_at_the_limit_and_go_on_when_run_again(fleet):
    def add(name, **fields):
        fleet.add(name, survey(restart()), wave_sizes=[1, "34%", "100%"], max_failed_sites=0, **fields)

    for name in "abcdef":
        add(name, fails="kubelet_reserved" if name == "c" else None)
    stopped = fleet.run(CONVERGE)

    assert [bool(stopped.writes(name)) for name in "abcdef"] == [True] * 3 + [False] * 3
    assert stopped.writes("a")[-1]["end"] < min(stopped.writes(name)[0]["start"] for name in "bc")
    assert stopped.output.count("Plan for ") == 1
    assert stopped.said("Wave 3 of 3: 3 hosts (d, e, f). So far: 2 done, 1 failed.")
    assert stopped.said("Summary of 6 hosts: Hosts 2 done: a, b 3 held: d, e, f 1 failed: c")

    add("c")
    again = fleet.run(CONVERGE)

    assert (again.code, [name for name in "abcdef" if again.writes(name)]) == (0, list("cdef"))


def test_hosts_of_sites_that_are_spelt_nearly_alike_are_held(fleet):
    fleet.add("a", survey(restart()), site="edge-17").add("b", survey(restart()), site="Edge-17")
    run = fleet.add("c", survey(restart()), site="edge-18").run(CONVERGE)

    assert (run.summary, run.writes("a"), run.writes("b")) == ({"done": ["c"], "held": ["a", "b"]}, [], [])
    assert run.said('the sites "edge-17" and "Edge-17" are spelt nearly alike')
    assert run.said("Only one host of the inventory has the site")


def test_check_mode_writes_the_plans_of_all_hosts(fleet):
    diff = {"before_header": "/etc/x", "after_header": "/etc/x", "before": "", "after": "<b>new\n"}
    fleet.add("busy", survey(restart("pod_disruption", pods=[HOSTILE], diff=[diff]))).add("right", survey())
    fleet.add("typo", survey(), platfrom_cores=1).add("gone", None)

    run = fleet.run(CONVERGE, "--check", "-e", "coresplit_report_dir=change-17")

    report, page = json.loads((fleet.folder / "change-17/plan.json").read_text()), fleet.folder / "change-17/plan.html"
    assert (report["version"], [(host["name"], host["status"]) for host in report["hosts"]]) == (
        1,
        [("busy", "pending"), ("right", "already right"), ("typo", "refused"), ("gone", "unreachable")],
    )
    (step,) = report["hosts"][0]["steps"]
    assert (step["diff"], step["affected_pods"][0]["name"]) == ([diff], HOSTILE)
    assert run.said("Hosts that lack a consent 1 pod_disruption Pods 1 affected")
    for text in ("needs pod_disruption <b>(missing)</b>", "+ /etc/x: &lt;b&gt;new", "Did you mean"):
        assert text in page.read_text()
    assert "<script" not in page.read_text()
