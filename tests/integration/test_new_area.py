"""A concern with its own area needs a folder, an entry in the registry, a role and one run of the generator."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml
from support import toy
from support.playbooks import CHECKOUT, ansible_playbook

PARTS = ("docs", "meta", "playbooks", "plugins", "roles", "tests/support")


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    copy = tmp_path_factory.mktemp("with_motd") / "ansible_collections/coresplit/aio"
    for part in PARTS:
        shutil.copytree(CHECKOUT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "tests/generate.py", copy / "tests")
    toy.add_concern(copy / "plugins")
    toy.add_role(copy / "roles")
    return copy


@pytest.fixture(scope="module")
def generated(collection):
    """The text of each file that the generator changed."""
    environment = {**os.environ, "PYTHONPATH": str(collection.parents[2])}
    changed = subprocess.check_output([sys.executable, collection / "tests/generate.py"], env=environment, text=True)
    return {path: (collection / path).read_text() for path in changed.split()}


def test_the_generator_writes_every_other_mention_of_it(generated):
    assert sorted(generated) == [
        "docs/findings.md",
        "docs/variables.md",
        "plugins/doc_fragments/declaration.py",
        "roles/audit/meta/argument_specs.yml",
        "roles/converge/meta/argument_specs.yml",
        "roles/converge/tasks/main.yml",
        "roles/measure/meta/argument_specs.yml",
        "roles/measure/tasks/main.yml",
        "roles/motd/meta/argument_specs.yml",
    ]
    assert [path for path, text in generated.items() if "motd" not in text] == []
    options = yaml.safe_load(generated["roles/motd/meta/argument_specs.yml"])["argument_specs"]["main"]["options"]
    assert options["coresplit_motd"]["type"] == "bool"
    assert "coresplit_hugepages" not in options


@pytest.mark.usefixtures("generated")
@pytest.mark.parametrize(
    ("role", "tags", "is_alone"), [("motd", "all", True), ("converge", "motd", True), ("converge", "all", False)]
)
def test_its_role_its_tag_and_converge_plan_it_from_a_capture(collection, tmp_path, role, tags, is_alone):
    play = {
        "hosts": "all",
        "gather_facts": False,
        "roles": [f"coresplit.aio.{role}"],
        "vars": {"coresplit_motd": "Yes"},
    }
    (tmp_path / "play.json").write_text(json.dumps([play]))
    arguments = ("--check", "--tags", tags, "-i", CHECKOUT / "tests/preview/inventory.yml", "play.json")
    done = ansible_playbook(tmp_path, *arguments, collections=collection.parents[2])
    assert done.returncode == 0, done.stdout
    assert "Name the platform CPUs at login" in done.stdout.partition("cpu_split_state: ")[2]
    assert ("Confine host daemons" not in done.stdout) == is_alone
