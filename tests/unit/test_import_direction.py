"""Each layer of module_utils imports only from the layers below it."""

import ast
import re
from pathlib import Path

import pytest

UTILS = Path(__file__).resolve().parents[2] / "plugins" / "module_utils"
LEVELS = {
    "_core": 0,
    "_formats": 1,
    "_system": 2,
    "_host": 3,
    "_concerns": 4,
    "_engine": 5,
    "_ansible": 6,
    "_agent": 6,
}
INPUT_AND_OUTPUT = {"os", "pathlib", "psutil", "shutil", "socket", "ssl", "subprocess", "sys", "tempfile", "time"}
PLATFORM = re.compile(
    r"kubeadm|kubespray|starlingx|openshift|microshift|rancher|k3s|rke2|microk8s|k0s|nodeadm|(?<![a-z])eks(?![a-z])",
    re.I,
)
FILES = sorted(path.relative_to(UTILS).with_suffix("").as_posix() for path in UTILS.rglob("*.py"))


def imports(name):
    """The layers of ours, and the outside packages, that a file imports."""
    ours, outside = set(), set()
    for node in ast.walk(ast.parse((UTILS / f"{name}.py").read_text())):
        if isinstance(node, ast.Import):
            outside |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level:
            base = [*name.split("/")[: -node.level], *filter(None, (node.module or "").split("."))]
            ours |= {[*base, alias.name][0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            outside.add(node.module.partition(".")[0])
    return ours, outside


@pytest.mark.parametrize("layer", LEVELS)
def test_a_layer_imports_only_from_below(layer):
    files = [name for name in FILES if name.split("/")[0] == layer]
    upward = {(name, other) for name in files for other in imports(name)[0] - {layer} if LEVELS[other] >= LEVELS[layer]}
    assert files
    assert not upward


def test_the_engine_names_no_concern():
    folders = {path.name for path in (UTILS / "_concerns").iterdir() if (path / "concern.py").exists()}
    sources = [path.read_text() for path in (UTILS / "_engine").glob("*.py")]
    named = re.findall(r"_concerns\.(\w+)|_concerns import (.*)", "".join(sources))
    imported = {word for match in named for word in re.findall(r"\w+", " ".join(match))}
    assert "kubelet" in folders
    assert "registry" in imported
    assert not imported & folders


def test_every_file_is_in_a_layer():
    assert {name.split("/")[0] for name in FILES} == set(LEVELS)


def test_the_core_does_no_input_or_output():
    assert not [name for name in FILES if name.startswith("_core/") and imports(name)[1] & INPUT_AND_OUTPUT]


def test_only_the_ansible_entry_point_knows_ansible():
    assert [name for name in FILES if imports(name)[1] & {"ansible", "ansible_collections"}] == ["_ansible"]


def test_only_the_platforms_name_a_platform():
    outside = [path for path in UTILS.rglob("*.py") if "distributions" not in path.parts]
    assert PLATFORM.search((UTILS / "_host/distributions/registry.py").read_text())
    assert not [(path.name, name) for path in outside for name in PLATFORM.findall(path.read_text())]
