import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.metrics import as_metrics
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.page import as_page
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import as_json
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.stored import merged
from support.playbooks import CHECKOUT
from support.reports import TIME, report

LATER = "2026-06-01T00:00:00Z"


def render(reports):
    return {"json": as_json(reports, LATER), "html": as_page(reports, LATER), "prom": as_metrics(reports)}


def after_a_run_of_b(path, others):
    texts, warnings = merged(path, 1, [{**report("b"), "time": LATER}], others, render)
    return [(host["name"], host["time"]) for host in json.loads(texts["json"])["hosts"]], warnings


def test_other_hosts_keep_their_place_and_time_unless_they_have_left_the_inventory(tmp_path):
    (tmp_path / "audit.json").write_text(as_json([report(name) for name in ("a", "b", "c", "gone")], TIME))

    assert after_a_run_of_b(tmp_path / "audit.json", {"a", "c"}) == ([("a", TIME), ("b", LATER), ("c", TIME)], [])


def test_a_host_that_release_1_0_0_audited_is_kept():
    path = CHECKOUT / "tests/released/1.0.0/audit.json"
    (then,) = json.loads(path.read_text())["hosts"]

    assert after_a_run_of_b(path, {then["name"]}) == ([(then["name"], then["time"]), ("b", LATER)], [])


@pytest.mark.parametrize("text", ["{", as_json([{**report("a"), "layout": 7}], TIME)], ids=["cut short", "edited"])
def test_a_damaged_file_is_replaced_with_a_warning(tmp_path, text):
    (tmp_path / "audit.json").write_text(text)

    hosts, (warning,) = after_a_run_of_b(tmp_path / "audit.json", {"a"})

    assert (hosts, "audit.json" in warning) == ([("b", LATER)], True)


def test_the_file_of_a_newer_release_is_not_replaced(tmp_path):
    (tmp_path / "audit.json").write_text(as_json([], TIME, version=2))

    with pytest.raises(Refusal, match="version 2, from a newer release"):
        after_a_run_of_b(tmp_path / "audit.json", {"a"})
