"""The audit and capture playbooks, on trees that mirror hosts and on stand-ins. No real module runs on this machine."""

import json
from html import escape

import jsonschema
import pytest
from support.fleets import Fleet, copy_collection
from support.playbooks import ansible_playbook
from support.pods import PodTree
from support.reports import HOSTILE, SCHEMA, finding, survey
from support.trees import Tree

HOST = '<b>"o\'x"{{ 6 * 7 }}/..'
PROCESS = "<i>{{7*7}}\n\x1b"
POD = '<u>"{{ 8 * 8 }}"'


def play(folder, playbook, hosts, *arguments):
    """A host with no coresplit_root is unreachable: its ssh is a script that says so."""
    ssh = folder / "ssh"
    ssh.write_text("#!/bin/sh\necho No route to host >&2\nexit 255\n")
    ssh.chmod(0o755)
    shared = {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh), "coresplit_report_dir": "reports"}
    (folder / "inventory.json").write_text(
        json.dumps({"coresplit": {"hosts": hosts, "vars": {**shared, "coresplit_output": "full"}}})
    )
    done = ansible_playbook(folder, "-i", "inventory.json", playbook, *arguments)
    print(done.stdout)
    assert "Traceback" not in done.stdout
    return done


def reports(folder):
    fleet = json.loads((folder / "audit.json").read_text())
    jsonschema.validate(fleet, SCHEMA)
    return {host["name"]: host for host in fleet["hosts"]}


def statuses(folder):
    return {name: host["status"] for name, host in reports(folder).items()}


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return {"coresplit_root": str(Tree(tmp_path_factory.mktemp("bare")).cpus().root)}


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    """A daemon runs on every CPU, and a pod is throttled."""
    tree = Tree(tmp_path_factory.mktemp("loose")).cpus().memory()
    PodTree(tree).add(POD, quota=50000, periods=200, throttled=180)
    tree.process(1, "systemd", "0-1", "/init.scope").process(50, PROCESS, "0-7", "/system.slice/loose.service")
    return {"coresplit_root": str(tree.root)}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, bare, loose):
    folder = tmp_path_factory.mktemp("fleet")
    hosts = {
        "far": {},
        "bare": bare,
        HOST: {**loose, "ansible_host": "odd"},
        "excused": {**loose, "coresplit_ignore_findings": "daemons-off-platform"},
        "strict": {**bare, "coresplit_fail_when": "unchecked"},
        "half-core": {**bare, "coresplit_platform_cpus": "0"},
        "typo": {**bare, "coresplit_ignore_findings": ["split-cores"]},
        "undefined": {"ansible_host": "{{ nowhere }}"},
        "apart": {**bare, "coresplit_report_dir": "reports/{{ inventory_hostname }}"},
    }
    return folder / "reports", play(folder, "coresplit.aio.audit", hosts)


def test_every_host_has_a_status(fleet):
    folder, _ = fleet
    assert statuses(folder) == {
        "far": "unreachable",
        "bare": "incomplete",
        HOST: "failed",
        "excused": "incomplete",
        "strict": "failed",
        "half-core": "refused",
        "typo": "refused",
        "undefined": "refused",
    }
    assert statuses(folder / "apart") == {"apart": "incomplete"}
    assert sorted(path.name for path in folder.iterdir()) == ["apart", "audit.html", "audit.json", "audit.prom"]


def test_a_host_that_was_not_examined_says_why(fleet):
    hosts = reports(fleet[0])
    assert "No route to host" in hosts["far"]["reason"]
    assert 'coresplit_platform_cpus "0"' in hosts["half-core"]["reason"]
    assert 'Did you mean "split-core"?' in hosts["typo"]["reason"]


def test_the_recap_agrees_with_the_reports(fleet):
    folder, done = fleet
    recap = dict(map(str.strip, line.split(" : ")) for line in done.stdout.split("PLAY RECAP")[1].splitlines()[1:-1])
    for name, status in statuses(folder).items():
        assert "changed=0" in recap[name]
        assert ("unreachable=1" in recap[name]) == (status == "unreachable")
        assert ("failed=1" in recap[name]) == (status in ("failed", "refused"))


def test_the_terminal_has_the_map_and_findings_as_lines(fleet):
    lines = fleet[1].stdout.splitlines()
    assert "0     1 core   2         3         application  daemons pods" in lines
    assert any(line.startswith("== far: unreachable =") for line in lines)
    assert "ERROR    daemons-off-platform" in lines
    assert "Hosts: 2 failed, 1 unreachable, 3 refused, 3 incomplete" in lines
    assert any(line.startswith("unchecked: ") for line in lines)


def test_awkward_names_stay_text(fleet):
    folder, done = fleet
    host, page = reports(folder)[HOST], (folder / "audit.html").read_text()
    assert host["throttled"][0]["name"] == POD
    assert "<i>{{7*7}}" in " ".join(host["findings"][0]["evidence"])
    assert f"== {HOST}: failed" in done.stdout
    assert "<i>{{7*7}}" in done.stdout
    assert "\x1b" not in done.stdout + page
    for text in (HOST, POD, "<i>{{7*7}}"):
        assert escape(text).replace("&quot;", "&#34;").replace("&#x27;", "&#39;") in page
    assert r'pod="<u>\"{{ 8 * 8 }}\""} 0.9' in (folder / "audit.prom").read_text()


def test_a_live_host_costs_one_module_that_only_reads(tmp_path):
    hosts = Fleet(copy_collection(tmp_path / "collections"), tmp_path)
    hosts.add("right", survey()).add("odd", survey(findings=[finding(severity="warning", message=HOSTILE)]))
    run = hosts.run("coresplit.aio.audit", "-e", "coresplit_report_dir=reports")
    assert run.code == 0
    assert [(call["module"], call["writes"], call["become"]) for call in run.calls] == [
        ("cpu_split_info", False, True)
    ] * 2
    assert run.calls[0]["args"] == {"sample_seconds": 1, "plan": False}
    assert statuses(tmp_path / "reports") == {"right": "healthy", "odd": "warning"}
    assert reports(tmp_path / "reports")["odd"]["findings"][0]["message"] == HOSTILE


def test_reports_are_written_when_no_host_answers(tmp_path):
    assert play(tmp_path, "coresplit.aio.audit", {"a": {}, "b": {}}, "--check").returncode == 4
    assert statuses(tmp_path / "reports") == {"a": "unreachable", "b": "unreachable"}


def test_hosts_that_a_serial_play_never_reaches_are_unchecked(tmp_path, bare, loose):
    own = {"hosts": "coresplit", "gather_facts": False, "serial": 1, "roles": ["coresplit.aio.audit"]}
    (tmp_path / "site.yml").write_text(json.dumps([{**own, "vars": {"coresplit_report_dir": "own"}}]))
    assert play(tmp_path, "site.yml", {"a": bare, "b": loose, "c": bare}).returncode == 2
    assert statuses(tmp_path / "own") == {"a": "incomplete", "b": "failed", "c": "unchecked"}


def test_a_capture_gives_the_same_findings(tmp_path, loose, fleet):
    assert play(tmp_path, "coresplit.aio.capture", {"excused": loose, "../b": loose, "far": {}}).returncode == 4
    archives = {path.name: path.stat().st_mode & 0o777 for path in (tmp_path / "captures").iterdir()}
    assert archives == {"excused.tar.gz": 0o600, "%2E.%2Fb.tar.gz": 0o600}

    offline = {"coresplit_root": "captures/{{ inventory_hostname }}.tar.gz"}
    play(tmp_path, "coresplit.aio.audit", {"excused": {}, "far": {}}, "-e", json.dumps(offline))
    hosts, original = reports(tmp_path / "reports"), reports(fleet[0])["excused"]
    assert (hosts["excused"]["findings"], hosts["excused"]["usage"]) == (original["ignored"], original["usage"])
    assert hosts["far"]["status"] == "refused"
