"""A concern needs its own folder and an entry in the registry. No other file changes."""

import base64
import io
import shutil
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pytest
from support.toy import add_concern

CHECKOUT = Path(__file__).resolve().parents[4]
MOTD = "/etc/motd"
DECLARED = {"motd": "yes", "platform_cpus": "0-1"}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Imports from a copy of the plugins that has the toy concern."""
    plugins = tmp_path_factory.mktemp("collection") / "with_motd"
    shutil.copytree(CHECKOUT / "plugins", plugins, ignore=shutil.ignore_patterns("__pycache__"))
    add_concern(plugins)
    sys.path.append(str(plugins.parent))
    yield lambda name: import_module(f"with_motd.{name}")
    sys.path.remove(str(plugins.parent))


@pytest.fixture
def machine(load, tree):
    tree.cpus().memory().cgroup("/init.scope", {"cpuset.cpus": "0-1"}).process(1, "systemd", "0-1", "/init.scope")
    return load("module_utils._system.machine").Machine(str(tree.write(MOTD, "Welcome\n").root))


@pytest.fixture
def call(load, machine):
    def run(job, **params):
        session = load("module_utils._system.session").Session(machine)
        try:
            return load(f"module_utils._engine.{job}").run(session, {"root": machine.root, **params})
        finally:
            session.unlock()

    return run


@pytest.fixture
def converged(call, tree):
    steps = {step["stage"]: step for step in call("info", **DECLARED)["steps"]}
    for stage in ("motd", "state"):
        assert steps[stage]["module"] == "cpu_split_state"
        call("state", **steps[stage]["args"])
    assert tree.read(MOTD) == "Platform CPUs: 0-1\n"


def found(result):
    return {finding["id"]: finding["evidence"] for finding in result["findings"]}


def test_its_option_is_a_variable(load):
    pytest.importorskip("ansible", reason="The oldest Python of a host has no controller.")
    assert "coresplit_motd" in load("plugin_utils._variables").NAMES


def test_it_does_nothing_until_it_is_asked_for(call):
    result = call("info")
    assert "motd" not in [step["stage"] for step in result["steps"]]
    assert "motd-outdated" not in found(result)


def test_it_is_audited_on_the_host_and_from_a_capture(call, tmp_path):
    capture = tmp_path / "host.tar.gz"
    capture.write_bytes(base64.b64decode(call("info", capture=True)["archive"]))
    assert found(call("info", **DECLARED))["motd-outdated"] == ["Welcome"]
    assert found(call("info", root=str(capture), **DECLARED))["motd-outdated"] == ["Welcome"]


def test_once_applied_it_is_remembered_and_has_no_finding(converged, call):
    result = call("info")
    assert result["declaration"]["motd"] == {"value": True, "source": "last applied"}
    assert "motd-outdated" not in found(result)


def test_it_is_applied_again_at_boot(converged, load, machine, tree):
    tree.write(MOTD, "Written at boot\n")
    assert load("module_utils._agent.main").run(machine, ["motd"]) == 0
    assert tree.read(MOTD) == "Platform CPUs: 0-1\n"
    program = zipfile.ZipFile(io.BytesIO(load("module_utils._system.zipapp").build()))
    assert "coresplit/_concerns/motd/concern.py" in program.namelist()


def test_reset_undoes_it(converged, call, tree):
    assert "undo-motd" in [step["stage"] for step in call("reset")["steps"]]
    assert tree.read(MOTD) == "Welcome\n"
