"""A change from its plan to its report, through the real playbooks."""

import json

from support.planned_hosts import restart, step, survey
from support.playbooks import CHECKOUT, ansible_playbook

CONVERGE = "coresplit.aio.converge"
REPORTS, APPROVED = ("-e", "coresplit_report_dir=change"), ("-e", "coresplit_approved_plan=change/plan.json")
RECORD = {
    "before_header": "running host",
    "after_header": "running host",
    "before": "",
    "after": "declared watch: true",
}


def hosts_of(path):
    return {host["name"]: host for host in json.loads(path.read_text())["hosts"]}


def test_an_approved_run_holds_an_edited_host_says_how_it_stopped_and_goes_on(fleet):
    first, rest = step("hugepages", pages={"2Mi": 1}), [restart(), step("state", diff=[RECORD], declaration={})]
    plan, report = fleet.folder / "change/plan.json", fleet.folder / "change/run.json"
    fleet.add("a", survey(first)).add("b", survey(first, *rest)).add("edited", survey(restart()))
    fleet.run(CONVERGE, "--check", *REPORTS)
    approved = plan.read_bytes()

    failure = {"failed": True, "msg": "The kubelet did not come back.", "rolled_back": True}
    fleet.add("b", survey(first, *rest), answers=[{"changed": True}, failure]).add("edited", survey(restart(timeout=9)))
    stopped = fleet.run(CONVERGE, *REPORTS, *APPROVED)

    assert (stopped.summary, stopped.writes("edited")) == ({"done": ["a"], "held": ["edited"], "failed": ["b"]}, [])
    for text in (
        "goes beyond the approved plan change/plan.json",
        "timeout is now 9, and was unset",
        "Kubelet restarted: b",
        "On b: Rolled back: Run the kubelet stage Stays changed: Run the hugepages stage Not run: Run the state stage",
        "reset -e coresplit_reset_to=recorded -e coresplit_approved_plan= -i inventory.json --limit=b",
    ):
        assert stopped.said(text)
    assert [(host["status"], host["wave"]) for host in hosts_of(report).values()] == [
        ("done", 1),
        ("failed", 2),
        ("held", None),
    ]

    again = fleet.add("b", survey(*rest)).run(CONVERGE, *REPORTS, *APPROVED, "--limit", "b")

    a, b, _ = hosts_of(report).values()
    assert (again.code, a["status"], b["status"], plan.read_bytes()) == (0, "done", "done", approved)
    assert [each["reason"] for each in b["earlier"]] == [failure["msg"]]
    assert "rolled back" in report.with_suffix(".html").read_text()


def test_plans_from_captures_outlast_a_limited_run_an_approved_one_and_a_reset(tmp_path):
    hosts = {
        "a": {"coresplit_site": "x"},
        "b": {"coresplit_site": "x"},
        "c": {
            "coresplit_root": str(CHECKOUT / "tests/released/1.1.0/capture.tar.gz"),
            "coresplit_platform_memory": "3Gi",
        },
    }
    shared = {"coresplit_root": str(CHECKOUT / "tests/preview/controller-0.tar.gz")}
    (tmp_path / "hosts.json").write_text(json.dumps({"coresplit": {"hosts": hosts, "vars": shared}}))
    plan = tmp_path / "change/plan.json"

    def check(playbook, *arguments):
        return ansible_playbook(tmp_path, playbook, "--check", "-i", "hosts.json", *REPORTS, *arguments)

    check(CONVERGE, "--limit", "a,b")
    before = hosts_of(plan)
    check(CONVERGE, "--limit", "c")
    whole = plan.read_bytes()
    edited = check(CONVERGE, *APPROVED, "--limit", "a", "-e", "coresplit_platform_cores=2")
    undone = check("coresplit.aio.reset")

    assert [(host["site"], host["wave"]) for host in hosts_of(plan).values()] == [("x", 1), ("x", 1), (None, 2)]
    assert (hosts_of(plan)["a"], plan.read_bytes()) == (before["a"], whole)
    assert (edited.returncode, "platform is now 0-3, and was 0-1." in edited.stdout) == (2, True)
    statuses = [host["status"] for host in hosts_of(plan.with_name("reset-plan.json")).values()]
    assert (undone.returncode, statuses) == (0, ["already right", "already right", "pending"])
