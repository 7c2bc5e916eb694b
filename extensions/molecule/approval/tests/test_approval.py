"""A plan from a capture is run on the live host, and the ways back from it. The tests run in file order."""

import base64
import json

from support.guests import MEMORY

SPLIT = {**MEMORY, "coresplit_platform_cores": 1}
DAEMONS = "/sys/fs/cgroup/system.slice/cpuset.cpus.effective"


def captured(controller, folder):
    (folder / "host.tar.gz").write_bytes(
        base64.b64decode(controller.module("cpu_split_info", {"capture": True})["archive"])
    )
    return {"coresplit_root": str(folder / "host.tar.gz"), "coresplit_report_dir": str(folder)}


def entry(path):
    (host,) = json.loads(path.read_text())["hosts"]
    return host


def test_a_plan_from_a_capture_approves_the_live_run(controller, tmp_path):
    controller.run("converge", {**SPLIT, **captured(controller, tmp_path)}, check=True).succeeded()
    approval = {"coresplit_approved_plan": str(tmp_path / "plan.json"), "coresplit_report_dir": str(tmp_path)}

    run = controller.run("converge", {**SPLIT, **approval}).succeeded()

    report = entry(tmp_path / "run.json")
    assert (report["status"], report["kubelet_restarted"], report["back_to"]) == ("done", True, "original")
    assert {step["outcome"] for step in report["steps"]} == {"done"}
    assert "Kubelet restarted: controller-0" in run.output


def test_a_capture_plans_the_same_reset_as_the_host(controller, tmp_path):
    live = controller.module("cpu_split_state", {"state": "absent"}, check=True)["steps"]

    controller.run("reset", captured(controller, tmp_path), check=True).succeeded()

    steps = entry(tmp_path / "reset-plan.json")["steps"]
    assert [(step["summary"], step["needs"]) for step in steps] == [(step["summary"], step["needs"]) for step in live]
    assert steps[0]["needs"] == ["kubelet_restart"]


def test_a_change_that_was_never_recorded_is_backed_out_and_no_more(guest, controller):
    assert controller.module("cgroup_cpuset", {"cgroups": [{"workload": "daemons", "cpus": "0-3"}]})["changed"]

    controller.run("reset", {**SPLIT, "coresplit_platform_cores": 2, "coresplit_reset_to": "recorded"}).succeeded()

    assert guest.read(DAEMONS).strip() == "0-1"
