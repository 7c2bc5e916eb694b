"""What AWX and CI get, through ansible-runner, which is AWX's engine."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import ansible_runner
import pytest
from support.fleets import Fleet, copy_collection
from support.planned_hosts import restart, survey
from support.playbooks import CHECKOUT
from support.reports import finding
from support.reports import survey as examined


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    return copy_collection(tmp_path_factory.mktemp("collections"))


@pytest.fixture
def fleet(collections, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANSIBLE_")]:
        monkeypatch.delenv(name)
    return Fleet(collections, tmp_path, output="auto")


def job(fleet, playbook, cmdline="", **environment):
    """The events of a job."""
    done = ansible_runner.run(
        private_data_dir=str(fleet.folder),
        playbook=playbook,
        inventory=str(fleet.folder / fleet.inventory()),
        cmdline=cmdline,
        quiet=True,
        envvars={
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "ANSIBLE_COLLECTIONS_PATH": str(fleet.collections),
            "ANSIBLE_HOME": str(fleet.folder / "home"),
            **environment,
        },
    )
    return list(done.events)


def results(events, task):
    data = (event["event_data"] for event in events if event["event"] in ("runner_on_ok", "runner_on_failed"))
    return {each["host"]: each["res"] for each in data if each["task"] == task}


def artifacts(events):
    return next(event["event_data"]["artifact_data"] for event in events if event["event"] == "playbook_on_stats")


def test_a_plan_and_its_summary_are_data(fleet):
    fleet.add("a", survey(restart("pod_disruption", pods=["web"]))).add("b", survey())

    events = job(fleet, "coresplit.aio.converge", "--check")

    (step,) = results(events, "Plan")["a"]["report"]["steps"]
    assert (step["needs"], step["affected_pods"][0]["name"]) == (["kubelet_restart", "pod_disruption"], "web")
    summary = {
        "hosts": {"pending": ["a"], "already right": ["b"]},
        "findings": [],
        "missing_consents": {"pod_disruption": 1},
        "affected_pods": 1,
    }
    assert results(events, "Summarise")["a"]["summary"] == summary
    assert artifacts(events) == {"cpu_split_converge": summary}


def test_findings_are_data_and_the_evidence_is_in_the_failing_junit_case(fleet):
    fleet.add("wrong", examined(findings=[finding()])).add("right", examined())

    events = job(fleet, "coresplit.aio.audit", ANSIBLE_CALLBACKS_ENABLED="junit", JUNIT_OUTPUT_DIR=str(fleet.folder))

    assert results(events, "Examine the host")["wrong"]["report"]["findings"] == [finding()]
    summary = artifacts(events)["cpu_split_audit"]
    assert summary["hosts"] == {"failed": ["wrong"], "healthy": ["right"]}
    assert summary["findings"] == [{"id": "pods-confined-to-platform", "severity": "error", "hosts": 1}]
    (junit,) = fleet.folder.glob("*.xml")
    cases = ElementTree.parse(junit).findall(".//testcase")
    messages = {
        case.get("name").split()[0]: each.get("message") for case in cases for each in case if each.get("message")
    }
    assert list(messages) == ["[wrong]"]
    assert "pods-confined-to-platform: PID 7" in messages["[wrong]"]


def test_the_documented_slices_keep_each_pair_together(fleet):
    playbook = re.search(r"```yaml\n# (slice.yml)\n(.*?)```", (CHECKOUT / "docs/fleets.md").read_text(), re.DOTALL)
    (fleet.folder / playbook[1]).write_text(playbook[2])
    for site in ("north", "south", "east", "west"):
        fleet.add(f"{site}-0", survey(), site=site).add(f"{site}-1", survey(), site=site)

    jobs = [job(fleet, playbook[1], f"-e slice={number} -e slices=2") for number in range(2)]

    first, second = (artifacts(events)["cpu_split_converge"]["hosts"]["already right"] for events in jobs)
    assert sorted([*first, *second]) == sorted(fleet.hosts)
    assert not {name[:-2] for name in first} & {name[:-2] for name in second}
