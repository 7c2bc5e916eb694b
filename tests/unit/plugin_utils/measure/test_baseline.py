import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.baseline import read_baseline
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.files import render
from ansible_collections.coresplit.aio.plugins.plugin_utils._measure.report import with_last_figures
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.report import as_json, bare
from support import reports
from support.measurements import report
from support.playbooks import CHECKOUT
from support.reports import TIME

FAR = bare("far", TIME, "unreachable", "No route to host")
TEXT = render([report("a"), report("b", cores=2), FAR], TIME)["measure.json"]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "measure.json"
    path.write_text(TEXT)
    return path


def refusal(path, hosts=("a",)):
    with pytest.raises(Refusal) as caught:
        read_baseline(str(path), hosts)
    assert str(caught.value).startswith(f"coresplit_baseline {path}")
    return str(caught.value)


def test_a_fleet_may_have_grown_since(file):
    found = read_baseline(str(file), ["b", "new", "far"])
    assert {name: each["recommendation"]["platform_cores"] for name, each in found.items()} == {"b": 2}


def test_the_folder_of_the_reports_will_do(file):
    assert read_baseline(str(file.parent), ["a"])["a"]["file"] == str(file)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    clean = read_baseline(str(file), ["a"])
    file.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert read_baseline(str(file), ["a"]) == clean


def test_other_hosts_are_named(file):
    assert "is of other hosts: it has a, b, far, and this run has c" in refusal(file, ["c"])
    assert "far was unreachable in that run" in refusal(file, ["far"])


def test_a_missing_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "nowhere.json")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param(TEXT[:500], "is not valid JSON", id="cut"),
        pytest.param("[]", "is not a report", id="foreign"),
        pytest.param(TEXT.replace('"version": 1', '"version": 2'), "from a newer release", id="newer"),
        pytest.param(as_json([reports.report("a")], TIME), "another playbook", id="audit"),
        pytest.param(TEXT.replace('"waiting": 0.1', '"waiting": "x"'), "platform.consumers[0].waiting of a", id="text"),
        pytest.param(TEXT.replace('"seconds": 30.0', '"seconds": NaN'), "seconds of a", id="nan"),
        pytest.param(TEXT.replace('"online": "0-7"', '"online": "7-"'), "topology.online of a", id="list"),
        pytest.param(TEXT.replace('"disturbances": []', '"disturbances": {}'), "disturbances of a", id="shape"),
        pytest.param(TEXT.replace('"platform": {', '"plat": {'), "platform of a", id="key"),
    ],
)
def test_a_wrong_file_is_refused_with_its_fault(file, text, said):
    file.write_text(text)
    assert said in refusal(file)


def test_a_host_that_two_runs_missed_keeps_its_figures(file):
    missed = with_last_figures(FAR, with_last_figures(FAR, report("far", cores=5)))
    file.write_text(render([missed], TIME)["measure.json"])
    assert read_baseline(str(file), ["far"])["far"]["recommendation"]["platform_cores"] == 5


def test_baselines_do_not_nest(file):
    file.write_text(render([report("a", before=report("a"))], TIME)["measure.json"])
    assert "baseline" not in read_baseline(str(file), ["a"])["a"]


def test_what_a_guest_gave_in_version_1_is_still_a_baseline():
    path = CHECKOUT / "tests/fixtures/measure-version-1.json"
    (host,) = json.loads(path.read_text())["hosts"]
    found = read_baseline(str(path), [host["name"]])[host["name"]]
    assert found["platform"] == host["platform"]
    assert "kubelet.service" in render([{**report(), "baseline": found}, host], TIME)["measure.html"]
