"""What release 1.0.0 stored opens whole."""

import json

import jsonschema
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.changing import journal
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.reading.locate import JOURNAL
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import named
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.page import as_page
from support.cases import audit
from support.playbooks import CHECKOUT
from support.reports import SCHEMA

RELEASE = CHECKOUT / "tests/released/1.0.0"
DECLARATION = {"platform_cores": 1, "platform_memory": "512Mi", "cfs_quota": "disabled"}


def stored(name):
    return json.loads((RELEASE / name).read_text())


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


def test_the_journal_keeps_all_that_a_rollback_needs(tree):
    old = stored("kubelet-journal.json")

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


def test_the_report_fits_the_schema_and_can_be_drawn():
    report = stored("audit.json")

    jsonschema.validate(report, SCHEMA)

    assert "pods-confined-to-platform" in as_page(report["hosts"], report["time"])
