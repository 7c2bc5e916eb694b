"""The layers of module_utils, and the independence of the concerns, as docs/architecture.md states them."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import AREAS, CONCERNS
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import OPTIONS
from ansible_collections.coresplit.aio.plugins.module_utils._core.layout import FUNCTIONS

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
UTILS = PLUGINS / "module_utils"
LAYERS = ("_core", "_formats", "_system", "_host", "_concerns", "_engine", "_agent", "_ansible")
CONTROLLER = ("action", "filter", "lookup", "plugin_utils")
FOLDERS = sorted(path.parent.name for path in UTILS.glob("_concerns/*/__init__.py"))
INPUT_AND_OUTPUT = {"os", "pathlib", "psutil", "shutil", "socket", "ssl", "subprocess", "sys", "tempfile", "time"}
DISTRIBUTION = re.compile(
    r"kubeadm|kubespray|starlingx|openshift|microshift|rancher|k3s|rke2|microk8s|k0s|nodeadm|(?<![a-z])eks(?![a-z])",
    re.I,
)


def files(place):
    return [*place.rglob("*.py"), *place.parent.glob(f"{place.name}.py")]


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


def imports(path):
    """Each name that a file imports, as a tuple. Ours start at the folder below plugins/."""
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(PLUGINS).parts[: -node.level] if node.level else ()
            yield from ((*base, *filter(None, (node.module or "").split(".")), alias.name) for alias in node.names)


def imported_below(path, *prefix):
    return {name[len(prefix)] for name in imports(path) if name[: len(prefix)] == prefix}


def imported_concerns(path):
    return imported_below(path, "module_utils", "_concerns").intersection(FOLDERS)


def singled_out(path):
    """The texts that a file compares with, or lists. Reading a result by its key is neither."""
    for node in nodes(path):
        if isinstance(node, (ast.Compare, ast.List, ast.Tuple, ast.Set)):
            yield from (each.value for each in ast.iter_child_nodes(node) if isinstance(each, ast.Constant))


def test_every_file_is_in_a_layer():
    assert {path.relative_to(UTILS).parts[0].removesuffix(".py") for path in files(UTILS)} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_below(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    used = [(path, other) for path in files(UTILS / layer) for other in imported_below(path, "module_utils")]
    assert used
    assert not [(path, other) for path, other in used if other in above]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_concern_imports_no_other_concern_nor_the_registry(folder):
    others = {*FOLDERS, "registry"} - {folder}
    paths = files(UTILS / "_concerns" / folder)
    used = [(path, other) for path in paths for other in imported_below(path, "module_utils", "_concerns")]
    assert "concern" in {other for _, other in used}
    assert not [(path, other) for path, other in used if other in others]


def test_of_the_files_that_concerns_share_only_the_registry_imports_one():
    shared = {path.stem: imported_concerns(path) for path in UTILS.glob("_concerns/*.py")}
    assert {name: found for name, found in shared.items() if found} == {"registry": set(FOLDERS)}


@pytest.mark.parametrize("place", ["module_utils/_engine", *CONTROLLER])
def test_the_engine_and_the_controller_name_no_concern(place):
    modules = {path.stem for path in PLUGINS.glob("modules/*.py") if not path.stem.startswith("cpu_split_")}
    names = {*FOLDERS, *AREAS, *(each.name for each in CONCERNS), *modules} - {*FUNCTIONS, *OPTIONS}
    for path in files(PLUGINS / place):
        assert not imported_concerns(path), path
        # The map of a host's CPUs has a column for pods, which is no area.
        assert names.intersection(singled_out(path)) <= ({"pods"} if path.name == "_cpus.py" else set()), path


def test_the_core_does_no_input_or_output():
    assert not [path for path in files(UTILS / "_core") if imported_below(path) & INPUT_AND_OUTPUT]


def test_only_the_ansible_entry_point_knows_ansible():
    knowing = [path.name for path in files(UTILS) if imported_below(path) & {"ansible", "ansible_collections"}]
    assert knowing == ["_ansible.py"]


def test_only_the_distributions_name_a_distribution():
    outside = [path for path in files(UTILS) if path.parent.name != "distributions"]
    assert DISTRIBUTION.search((UTILS / "_host/distributions/registry.py").read_text())
    assert not [(path.name, name) for path in outside for name in DISTRIBUTION.findall(path.read_text())]
