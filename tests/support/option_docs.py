"""From the declared options to the roles' argument specs, cpu_split_info's options and the tables of variables."""

import json
import re
import textwrap
from dataclasses import replace

import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import AREAS, CONCERNS, OPTIONS
from ansible_collections.coresplit.aio.plugins.module_utils._core import declaration
from ansible_collections.coresplit.aio.plugins.plugin_utils._variables import PREFIX, RUN_OPTIONS, Variables

VARIABLES = {**OPTIONS, **{name: replace(each, default=getattr(Variables, name)) for name, each in RUN_OPTIONS.items()}}

_HOOKS = ("before_disruption", "after_disruption", "hook_seconds")
_ROLLOUT = ("allow", "site", "wave_sizes", "max_failed_sites", "soak_seconds", "approved_plan", *_HOOKS)
_READING = ("output", "root", "report_dir", "ignore_findings")
_WIDTH = 120

_SPEC_NOTE = "    # Written by tests/generate.py. It has no `choices`, which would refuse another letter case.\n"
_NEW_SPEC = """\
---
argument_specs:
  main:
    short_description: {description}
    author: {author}
"""
_FRAGMENT = '''\
# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that declare a split. Written by tests/generate.py."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
{}"""
'''


def files(checkout):
    fragment = "".join(_entry(name, option, 2, in_module=True) for name, option in OPTIONS.items())
    page, tasks = checkout / "docs/variables.md", checkout / "roles/measure/tasks/main.yml"
    return {
        **dict(_spec(checkout / "roles" / role / "meta", names) for role, names in names_by_role().items()),
        checkout / "plugins/doc_fragments/declaration.py": _FRAGMENT.format(fragment),
        page: _with_tables(page.read_text()),
        tasks: _with_declaration(tasks.read_text()),
    }


def names_by_role():
    return {
        "converge": {*OPTIONS, *_ROLLOUT, *_READING},
        **{area: {*_used_by(area), "manage", *_ROLLOUT, *_READING} for area in AREAS},
        "audit": {*OPTIONS, *_READING, "fail_when", "sample_seconds"},
        "measure": {*OPTIONS, "allow", "output", "root", "report_dir", "measure_seconds", "measure_trace", "baseline"},
        "reset": {*_ROLLOUT, "reset_to", "output"},
        "capture": {"capture_dir"},
    }


def _used_by(area):
    """What a narrow run of that area takes up."""
    return {name for concern in CONCERNS if concern.area == area for name in (*concern.uses, *concern.options)}


def _spec(folder, names):
    """What stands above `options` is the role's own, and is kept."""
    path = folder / "argument_specs.yml"
    about = yaml.safe_load((folder / "main.yml").read_text())["galaxy_info"]
    text = path.read_text() if path.exists() else _NEW_SPEC.format(**about)
    head = re.split(r"(?m)^(?:    # .*\n)*    options:", text)[0]
    born = yaml.safe_load(head)["argument_specs"]["main"].get("version_added", "1.0.0")
    options = {name: option for name, option in VARIABLES.items() if name in names}
    if folder.parent.name != "converge":
        options.update((name, _brief(options[name])) for name in names & names_by_role()["converge"])
    entries = (_entry(PREFIX + name, option, 6, born) for name, option in options.items())
    return path, f"{head}{_SPEC_NOTE}    options:\n{''.join(entries)}"


def _brief(option):
    """Its first sentence, for a role that shares it with converge."""
    return replace(option, description=re.split(r"(?<=\.) ", option.description)[0], default=None, unset="")


def _entry(name, option, indent, born="1.0.0", in_module=False):
    default = _default(option)
    text = _described(option, with_choices=not in_module) + (f" Default: {default}." if default else "")
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text)  # The links lead to pages of docs/.
    text = re.sub(f"`{PREFIX}(\\w+)`", r"O(\1)", text) if in_module else text
    lines = [*_folded(re.sub("`([^`]+)`", r"C(\1)", text), _WIDTH - indent - 2), f"type: {option.type}"]
    lines += [f"elements: {option.elements}"] * (option.type == "list")
    lines += [f"choices: [{', '.join(option.choices)}]"] * bool(in_module and option.choices)
    lines += [f"version_added: {option.since}"] * (option.since > born)
    return textwrap.indent(f"{name}:\n" + "".join(f"  {line}\n" for line in lines), " " * indent)


def _folded(text, width):
    line = f"description: {json.dumps(text) if re.search(': | #', text) else text}"
    if len(line) <= width:
        return [line]
    return ["description: >-", *(f"  {each}" for each in textwrap.wrap(text, width - 2, break_on_hyphens=False))]


def _described(option, with_choices=True):
    choices = ", ".join(f"`{each}`" for each in option.choices if with_choices)
    return option.description + (f" {'Any' if option.type == 'list' else 'One'} of {choices}." if choices else "")


def _default(option):
    value = option.default
    if option.unset or value in (None, (), []):
        return option.unset
    return f"`[{', '.join(value)}]`" if isinstance(value, (list, tuple)) else f"`{str(value).lower()}`"


def _with_declaration(tasks):
    """Each option is passed by itself, since Ansible warns of a template that stands for all of a task's."""
    lines = "".join(f'    {name}: "{{{{ _coresplit_request.options.{name} | default(omit) }}}}"\n' for name in OPTIONS)
    return re.sub(r"(?<=Written by tests/generate.py.\n)(?:    .*\n)*", lines, tasks)


def _with_tables(page):
    """A variable goes under the first of these headings that has it. The last takes those of any new concern."""
    tables = {
        "The split": (*declaration.OPTIONS, "protect_platform_memory"),
        "Converge and reset": (*_ROLLOUT, "reset_to"),
        "Hosts, audit and capture": RUN_OPTIONS,
        "The kubelet's managers": _used_by("kubelet"),
        "Quiet cores": ("live_isolation", "quiet_kernel", "power", "nic_queues"),
        "Pod pools and the watcher": _used_by("pods"),
        "Huge pages, NICs and boot arguments": VARIABLES,
    }
    left = dict(VARIABLES)
    for heading, names in tables.items():
        rows = "".join(_row(name, left.pop(name)) for name in list(left) if name in names)
        old = re.search(rf"(?s)\n## {heading}\n.*?\|---\|\n((?:\|[^\n]*\n)+)", page)
        page = page[: old.start(1)] + rows + page[old.end(1) :]
    return page


def _row(name, option):
    default = _default(option)
    return f"| `{PREFIX}{name}` | {_described(option)} | {default[:1].upper()}{default[1:]} |\n"
