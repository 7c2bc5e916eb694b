"""The collection as it is published: built, installed somewhere else, and put through Ansible's own checks."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import ansible_test
import pytest
import yaml

CHECKOUT = Path(__file__).resolve().parents[2]
MODULES = {
    "cfs_quota",
    "cgroup_cpuset",
    "cpu_affinity",
    "cpu_split_info",
    "cpu_split_state",
    "irq_affinity",
    "kubelet_reserved",
}

pytestmark = pytest.mark.xdist_group("packaging")


def run(command, folder, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHONPATH"))}
    done = subprocess.run(
        command,
        cwd=folder,
        env={**clean, "PATH": path, "LC_ALL": "C.UTF-8", **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run(["ansible-galaxy", "collection", "build", str(CHECKOUT)], folder)
    (built,) = folder.glob("coresplit-aio-*.tar.gz")
    return built


@pytest.fixture(scope="module")
def installed(tarball):
    run(["ansible-galaxy", "collection", "install", "--offline", "--force", "-p", ".", tarball.name], tarball.parent)
    return tarball.parent / "ansible_collections" / "coresplit" / "aio"


def test_the_tarball_holds_the_product_and_nothing_else(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert {name.split("/")[0] for name in names if "/" in name} == {"docs", "meta", "playbooks", "plugins", "roles"}
    assert not [name for name in names if "__pycache__" in name or name.startswith(".")]
    assert tarball.stat().st_size < 1 << 20


def test_the_public_modules_are_the_seven(installed):
    assert {path.stem for path in (installed / "plugins" / "modules").glob("*.py")} == MODULES


def test_ansibles_module_validator_finds_nothing(installed):
    validator = Path(ansible_test.__file__).parent / "_util" / "controller" / "sanity" / "validate-modules"
    version = yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"]
    options = ["--format", "json", "--arg-spec", "--collection", "ansible_collections/coresplit/aio"]
    command = [sys.executable, str(validator / "validate.py"), *options, "--collection-version", version]
    paths = [f"plugins/modules/{name}.py" for name in MODULES]
    report = json.loads(run([*command, *paths], installed, ANSIBLE_COLLECTIONS_PATH=str(installed.parents[2])))
    assert {path: found["errors"] for path, found in report.items()} == {path: [] for path in paths}


def test_the_plugin_documentation_lints_clean(installed):
    command = ["antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", "."]
    assert run(command, installed, ANSIBLE_COLLECTIONS_PATH=str(installed.parents[2])) == ""
