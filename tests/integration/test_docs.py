"""Every example in the README and the docs is checked against the thing that it shows."""

import ast
import json
import re
import shlex

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._engine.audit import finding_ids
from ansible_collections.coresplit.aio.plugins.plugin_utils._reports.verdict import read_rules
from ansible_collections.coresplit.aio.plugins.plugin_utils._variables import NAMES, read_variables
from support.playbooks import CHECKOUT, ansible_playbook

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("roles/*/README.md")])
TARGETS = re.findall(r"^([a-z]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Untemplated:
    def template(self, variable):
        return variable


def blocks(*languages):
    return [text for page in PAGES for language, text in FENCE.findall(page.read_text()) if language in languages]


def commands():
    lines = (line for text in blocks("sh") for line in text.replace("\\\n", "").splitlines())
    return sorted({line for line in lines if line and not line.startswith("#")})


def check_variables(variables):
    read = read_variables(variables, Untemplated())
    read_rules(read.ignore_findings, read.fail_when, finding_ids())


def test_every_block_is_of_a_kind_that_is_checked_here():
    assert {kind for page in PAGES for kind, _ in FENCE.findall(page.read_text())} <= {"sh", "yaml", "python", "text"}


def test_variable_examples_are_accepted():
    maps = [data for data in map(yaml.safe_load, blocks("yaml")) if isinstance(data, dict)]
    assert maps
    for data in maps:
        variables = data["coresplit"]["vars"] if "coresplit" in data else data
        assert set(variables) <= set(NAMES)
        check_variables(variables)


def test_task_and_play_examples_pass_ansibles_syntax_check(tmp_path):
    lists = [data for data in map(yaml.safe_load, blocks("yaml")) if isinstance(data, list)]
    plays = [play for data in lists for play in (data if "hosts" in data[0] else [{"hosts": "all", "tasks": data}])]
    (tmp_path / "examples.json").write_text(json.dumps(plays))
    done = ansible_playbook(
        tmp_path, "--syntax-check", "--inventory", "edge,", "-e", "slice=0", tmp_path / "examples.json"
    )
    assert plays
    assert done.returncode == 0, done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.parametrize("line", commands())
def test_a_command_names_things_that_exist(line):
    program, *words = shlex.split(line, comments=True)
    assert program in ("make", "ansible-playbook", "ansible-galaxy")
    if program == "make":
        assert words[0] in TARGETS
    elif program == "ansible-galaxy":
        version = yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["version"]
        assert words in (["collection", "build"], ["collection", "install", f"coresplit-aio-{version}.tar.gz"])
    else:
        (playbook,) = (word.removeprefix("coresplit.aio.") for word in words if word.startswith("coresplit.aio."))
        assert (CHECKOUT / "playbooks" / f"{playbook}.yml").is_file()
        for extra in (value for flag, value in zip(words, words[1:]) if flag == "-e"):
            check_variables(json.loads(extra) if extra.startswith("{") else dict([extra.split("=", 1)]))


def test_python_examples_use_the_labs_real_functions():
    source = "".join(path.read_text() for path in (CHECKOUT / "tests/lab").glob("*.py"))
    nodes = [node for text in blocks("python") for node in ast.walk(ast.parse(text))]
    called = {node.func.attr for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)}
    assert called
    assert [name for name in called if f"def {name}(" not in source] == []


def test_the_maps_and_the_plan_are_what_the_bundled_capture_gives(tmp_path):
    plan = ansible_playbook(
        tmp_path, "coresplit.aio.converge", "--check", "--diff", "-i", CHECKOUT / "tests/preview/inventory.yml"
    )
    shown = [text for text in blocks("text") if "may run there now" in text]
    printed = {line.strip() for line in plan.stdout.splitlines()}
    assert plan.returncode == 0, plan.stdout
    assert "Traceback" not in plan.stdout
    assert shown
    assert [line for text in shown for line in text.splitlines() if line.strip() not in {*printed, "..."}] == []


def test_every_variable_is_documented_and_no_other_is_named():
    named = {name for page in PAGES for name in re.findall(r"(?<![\w-])coresplit_[a-z_]+", page.read_text())}
    metrics = "".join(path.read_text() for path in CHECKOUT.glob("plugins/**/metrics.py"))
    assert [name for name in NAMES if f"`{name}`" not in (CHECKOUT / "docs/variables.md").read_text()] == []
    assert [name for name in named - set(NAMES) if name.removeprefix("coresplit_") not in metrics] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
