"""What release 1.0.0 stored opens whole."""

import json

import jsonschema
import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.boot_arguments import state as boot_state
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import journal
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import named
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.locate import JOURNAL
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.page import as_plan_page
from support.cases import audit
from support.playbooks import CHECKOUT
from support.reports import SCHEMA

RELEASE = CHECKOUT / "tests/released/1.0.0"
SECOND = CHECKOUT / "tests/released/1.1.0"
DECLARATION = {"platform_cores": 1, "platform_memory": "512Mi", "cfs_quota": "disabled"}


def stored(name, release=RELEASE):
    return json.loads((release / name).read_text())


def test_the_record_keeps_every_original_and_each_gets_a_concern_that_undoes_it(tree):
    old, machine = stored("state.json"), tree.write(record.PATH, (RELEASE / "state.json").read_text()).machine()

    record.save(machine, record.load(machine))

    loaded = record.load(machine)
    assert (old["version"], json.loads(tree.read(record.PATH))["version"]) == (1, 2)
    assert loaded.applied.options == old["applied"]["options"]
    assert {key: each.original for key, each in loaded.originals.items()} == {
        (each["kind"], each["target"]): each["original"] for each in old["originals"]
    }
    assert all(named(each.concern).undo_summary for each in loaded.originals.values())


@pytest.mark.parametrize("release", [RELEASE, SECOND], ids=lambda release: release.name)
def test_the_journal_keeps_all_that_a_rollback_needs(tree, release):
    old = stored("kubelet-journal.json", release)

    loaded = journal.load(tree.write(JOURNAL, json.dumps(old)).machine())

    assert (loaded.before, loaded.after, loaded.checkpoints) == (old["before"], old["after"], old["checkpoints"])
    assert [each.original for each in loaded.originals] == [each["original"] for each in old["originals"]]


def test_the_capture_gives_what_that_release_reported():
    (then,) = stored("audit.json")["hosts"]

    now = audit(RELEASE / "capture.tar.gz", plan=False, **DECLARATION)

    assert set(now["findings"]) == {finding["id"] for finding in then["findings"]}
    assert [now[key] for key in ("topology", "layout", "allocatable", "throttled")] == [
        then[key] for key in ("topology", "layout", "allocatable", "throttled")
    ]


def test_the_report_fits_the_schema():
    jsonschema.validate(stored("audit.json"), SCHEMA)


@pytest.mark.parametrize("name", ["state.json", "state-beside-journal.json"])
def test_a_version_2_record_loses_nothing_when_it_is_saved_again(tree, name):
    old = stored(name, SECOND)
    machine = tree.write(record.PATH, json.dumps(old)).machine()

    record.save(machine, record.load(machine))

    assert old["version"] == 2
    assert {**json.loads(tree.read(record.PATH)), "version": 2} == old
    assert {named(each.concern).undo_summary != "" for each in record.load(machine).originals.values()} == {True}


def test_the_pools_file_gives_its_pools(tree):
    loaded = pool_file.load(tree.write(pool_file.PATH, (SECOND / "pools.json").read_text()).machine())

    patterns = {pattern: str(cpus) for pattern, cpus in loaded.pools.patterns.items()}
    assert (str(loaded.pools.default), patterns) == ("2-5", {"kube-system": "0-1", "ran/du-*": "6-7"})
    assert (loaded.pod_roots, loaded.pod_logs) == (("/kubepods.slice",), "/var/log/pods")


@pytest.mark.parametrize("name", ["boot-arguments.json", "boot-arguments-on-trial.json"])
def test_the_boot_arguments_file_gives_ours_theirs_and_the_trial(tree, name):
    old = stored(name, SECOND)

    loaded = boot_state.load(tree.write(boot_state.PATH, json.dumps(old)).machine())

    assert (list(loaded.arguments), list(loaded.replaced)) == (old["arguments"], ["nohz_full=3"])
    assert (loaded.trial and list(loaded.trial.arguments)) == (old["trial"] and old["trial"]["arguments"])


def test_a_capture_of_a_host_with_pools_gives_its_declaration_and_needs_no_consent():
    now = audit(SECOND / "capture.tar.gz")

    assert now["declaration"]["isolated_pods"] == {"value": ["ran/du-*"], "source": "last applied"}
    assert [pool["pods"] for pool in now["host"]["pools"]] == [["kube-system/dns"], ["shop/web"], ["ran/du-0"]]
    assert [step["summary"] for step in now["steps"] if step["needs"] or "Install" in step["summary"]] == []


def test_the_plan_report_can_be_drawn():
    report = stored("plan.json", SECOND)

    assert "Put pods in pools" in as_plan_page(report["hosts"], report["time"])
