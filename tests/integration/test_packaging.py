"""The collection as it is published: built, installed somewhere else, and put through Ansible's own checks."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import ansible_test
import pytest
import yaml
from support.playbooks import CHECKOUT

MODULES = {
    "boot_arguments",
    "cfs_quota",
    "hugepages",
    "cgroup_cpuset",
    "cpu_affinity",
    "cpu_power",
    "cpu_split_info",
    "cpu_split_state",
    "cpu_usage_info",
    "irq_affinity",
    "kubelet_reserved",
}
# The others make ansible-test download its own pip.
OFFLINE_SANITY = (
    "action-plugin-docs",
    "compile",
    "empty-init",
    "ignores",
    "line-endings",
    "no-assert",
    "no-get-exception",
    "no-illegal-filenames",
    "no-smart-quotes",
    "replace-urlopen",
    "shebang",
    "symlinks",
    "use-argspec-type-path",
    "use-compat-six",
)

pytestmark = pytest.mark.xdist_group("packaging")


def run(command, folder, status=0, **environment):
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
    assert done.returncode == status, done.stdout + done.stderr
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


@pytest.fixture
def copy(installed, tmp_path):
    folder = tmp_path / "ansible_collections" / "coresplit" / "aio"
    return shutil.copytree(installed, folder, ignore=shutil.ignore_patterns("__pycache__"))


def test_the_tarball_holds_the_product_and_nothing_else(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert {name.split("/")[0] for name in names if "/" in name} == {"docs", "meta", "playbooks", "plugins", "roles"}
    assert not [name for name in names if "__pycache__" in name or name.startswith(".")]
    assert tarball.stat().st_size < 1 << 20


def test_the_public_modules_are_these(installed):
    assert {path.stem for path in (installed / "plugins" / "modules").glob("[!_]*.py")} == MODULES


def test_ansibles_module_validator_faults_only_a_planted_mistake(copy):
    validator = Path(ansible_test.__file__).parent / "_util/controller/sanity/validate-modules/validate.py"
    version = yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"]
    modules = copy / "plugins" / "modules"
    source = (modules / "cpu_split_state.py").read_text().replace("module: cpu_split_state", "module: planted")
    (modules / "planted.py").write_text(source.replace('"layout": {"type": "dict"}', '"layout": {"type": "list"}'))
    options = ["--format=json", "--arg-spec", "--collection", "ansible_collections/coresplit/aio"]
    paths = [f"plugins/modules/{name}.py" for name in (*MODULES, "_claim", "planted")]
    command = [sys.executable, str(validator), *options, f"--collection-version={version}", *paths]
    report = json.loads(run(command, copy, status=3, ANSIBLE_COLLECTIONS_PATH=str(copy.parents[2])))
    assert list(report) == ["plugins/modules/planted.py"], report


def test_the_plugin_documentation_lints_clean(installed):
    command = ["antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", "."]
    assert run(command, installed, ANSIBLE_COLLECTIONS_PATH=str(installed.parents[2])) == ""


def test_the_sanity_tests_that_need_no_network_pass(copy, tmp_path):
    shutil.copytree(CHECKOUT / "tests/sanity", copy / "tests/sanity")
    tests = [f"--test={name}" for name in OFFLINE_SANITY]
    python = "{}.{}".format(*sys.version_info)
    output = run(["ansible-test", "sanity", "--local", "--python", python, *tests], copy, HOME=str(tmp_path))
    assert output.count("Running sanity test") == len(OFFLINE_SANITY)
