import json
from pathlib import Path

import jsonschema
import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.status import STATUSES
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.lines import by_status, host_lines, tally_line
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import as_json, bare, unpack
from support.reports import HOSTILE, SCHEMA, TIME, every_status, finding, hostile_report, report

VERSION_1 = Path(__file__).parents[3] / "fixtures/audit-version-1.json"
ERROR, WARNING, INFO = finding(), finding("split-core", "warning"), finding("shared-pool-small", "info")


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"findings": [INFO]}, "healthy", "No error or warning"),
        ({"unchecked": ["a: b"]}, "incomplete", "No error or warning, but not everything could be checked"),
        ({"findings": [WARNING], "unchecked": ["a: b"]}, "warning", "1 warning: split-core"),
        ({"findings": [ERROR, WARNING]}, "failed", "1 error: pods-confined-to-platform"),
        ({"findings": [ERROR], "ignored": [ERROR["id"]]}, "healthy", "No error or warning"),
        ({"findings": [ERROR], "fail_when": "`false`"}, "failed", "1 error: pods-confined-to-platform"),
        ({"unchecked": ["a: b"], "fail_when": "unchecked"}, "failed", "coresplit_fail_when is true: unchecked"),
        ({"findings": [WARNING], "ignored": ["split-core"], "fail_when": "findings"}, "healthy", "No error or warning"),
    ],
)
def test_status(fields, status, reason):
    host = report(**fields)
    assert (host["status"], host["reason"]) == (status, reason)


def test_an_ignored_finding_is_still_reported():
    host = report(findings=[ERROR, WARNING], ignored=[ERROR["id"]], unchecked=["a: b"])
    assert (host["findings"], host["ignored"]) == ([WARNING], [ERROR])
    assert host_lines(host)[-3:] == ["ignored: pods-confined-to-platform", "unchecked: a: b", ""]


def test_a_host_that_is_judged_by_a_default_says_so():
    declared = {"platform": {"value": "0,4", "source": "declared"}}
    assert "Not declared, so judged with platform 0,4, by default." in host_lines(report())
    assert "Not declared" not in " ".join(host_lines(report(declaration=declared)))


def test_a_fix_names_the_host_as_the_inventory_does():
    host = report("site 1", findings=[finding(fix="converge --limit=node\nsystem host-lock node")])
    assert host["findings"][0]["fix"] == "converge --limit='site 1'\nsystem host-lock node"


def test_every_status_fits_the_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate(json.loads(as_json(every_status(), TIME)), SCHEMA)
    assert tally_line(by_status(every_status()[::-1])) == "Hosts: " + ", ".join(f"1 {status}" for status in STATUSES)


@pytest.mark.parametrize("host", [bare("a", TIME, "healthy", ""), {**report(), "status": "unreachable"}])
def test_the_schema_wants_findings_from_examined_hosts_only(host):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(as_json([host], TIME)), SCHEMA)


def test_version_1_stays_valid_and_loses_no_field():
    old = json.loads(VERSION_1.read_text())
    jsonschema.validate(old, SCHEMA)
    assert {key for host in old["hosts"] for key in host} <= set(report())


def test_awkward_text_stays_text():
    assert json.loads(as_json([hostile_report()], TIME))["hosts"][0]["name"] == HOSTILE
    assert all(line.isprintable() for line in host_lines(hostile_report()))


@pytest.mark.parametrize(
    ("registered", "status"),
    [
        ({"report": report(), "play": "this play"}, "healthy"),
        ({"report": report(), "play": "an earlier play"}, "unchecked"),
        (None, "unchecked"),
        ({"skipped": True}, "unchecked"),
        ({"unreachable": True, "msg": "timed out"}, "unreachable"),
        ({"failed": True}, "refused"),
    ],
)
def test_a_host_has_a_status_whatever_became_of_its_task(registered, status):
    host = unpack(registered, "edge-1", "this play", TIME)
    assert (host["name"], host["status"], host["time"]) == ("edge-1", status, TIME)
