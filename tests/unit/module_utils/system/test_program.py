"""The units' command outlasts the Python that installed it."""

import shlex
import subprocess
import sys

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._system import program


def python(path, says):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho {says} "$@"\n')
    path.chmod(0o755)
    return path


def start(command, folder):
    """As systemd would."""
    words = [word.replace("$$", "$").replace("%%", "%") for word in shlex.split(command)]
    return subprocess.check_output(words, env={"PATH": str(folder)}, text=True).strip()


@pytest.fixture
def system(tmp_path, monkeypatch):
    link = tmp_path / "bin/python3"
    python(link.with_name("python3.13"), "old")
    link.symlink_to("python3.13")
    monkeypatch.setattr(program, "SYSTEM_PYTHON", str(link))
    monkeypatch.setattr(sys, "prefix", sys.base_prefix)
    return link


@pytest.mark.parametrize("name", ["python3", "python3.13"])
def test_the_systems_python_is_named_without_its_version(system, monkeypatch, name):
    monkeypatch.setattr(sys, "executable", str(system.with_name(name)))
    assert program.command("watch") == f'"{system}" -I {program.PATH} watch'


@pytest.mark.parametrize("path", ["bin/python3.11", 'my "100%" $HOME; x/python'])
def test_another_python_is_used_for_as_long_as_it_is_there(system, tmp_path, monkeypatch, path):
    chosen = python(tmp_path / path, "chosen")
    monkeypatch.setattr(sys, "executable", str(chosen))
    command = program.command("watch")

    assert start(command, system.parent) == f"chosen -I {program.PATH} watch"
    chosen.unlink()
    assert start(command, system.parent) == f"old -I {program.PATH} watch"


def test_a_virtual_environment_is_kept_for_its_libraries(system, tmp_path, monkeypatch):
    (tmp_path / "python").symlink_to(system)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert program.command().endswith(f'"{tmp_path}/python" -I {program.PATH}')
