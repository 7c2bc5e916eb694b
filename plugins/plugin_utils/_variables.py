# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one list of `coresplit_*` variables, read and checked on the controller."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from ansible.errors import AnsibleError

from ..module_utils._concerns.registry import CONSENTS, OPTIONS, read_options
from ..module_utils._core import inputs
from ..module_utils._core.declaration import write_options
from ..module_utils._core.errors import Refusal, quoted
from ..module_utils._core.option import Option, any_of, flag, one_of
from ..module_utils._core.steps import DEFAULT_CONSENTS
from ._waves import read_sizes

PREFIX = "coresplit_"
GROUP = "coresplit"


class Templar(Protocol):
    def template(self, variable: Any) -> Any: ...


@dataclass(frozen=True)
class Variables:
    """A host's variables, without their prefix. One that is unset has the default given here."""

    options: Mapping[str, object]  # The declaration, as cpu_split_info takes it.
    allow: tuple[str, ...] = DEFAULT_CONSENTS
    site: str | None = None
    hosts: str = GROUP
    root: str | None = None
    reset_to: str = "original"
    max_failed_sites: int | None = None
    before_disruption: str | None = None
    after_disruption: str | None = None
    report_dir: str | None = None
    capture_dir: str = "captures"
    ignore_findings: tuple[str, ...] = ()
    fail_when: str | None = None
    sample_seconds: int = 1
    wave_sizes: tuple[str, ...] = ()
    soak_seconds: int = 0
    hook_seconds: int = 900
    approved_plan: str | None = None
    measure_seconds: int = 30
    measure_trace: bool = False
    baseline: str | None = None
    output: str = "auto"
    warnings: tuple[str, ...] = ()


def read_variables(task_vars: Mapping[str, Any], templar: Templar) -> Variables:
    """Refuses with every fault at once."""
    faults, warnings = _check_names(task_vars)
    values = {}
    for name in RUN_OPTIONS:
        try:
            values[name] = read_variable(name, task_vars, templar)
        except Refusal as fault:
            faults.append(str(fault))
    try:
        options = read_declaration(task_vars, templar)
    except Refusal as fault:
        faults.append(str(fault))
    if faults:
        raise Refusal("\n".join(faults))
    given = {name: value for name, value in values.items() if value is not None}
    return Variables(options, **given, warnings=tuple(warnings))


def read_declaration(task_vars: Mapping[str, Any], templar: Templar) -> dict[str, object]:
    """The options of cpu_split_info."""
    given = {name: _given(name, task_vars, templar) for name in OPTIONS}
    if not given["metrics_file"]:  # On the host, only the watcher's metrics use it.
        given.pop("ignore_findings", None)
    return write_options(read_options(given, PREFIX))


def read_variable(name: str, task_vars: Mapping[str, Any], templar: Templar) -> Any:
    """One variable that is not part of the declaration, or None if it is unset."""
    value = _given(name, task_vars, templar)
    return None if value is None else RUN_OPTIONS[name].read(value, PREFIX + name)


def _given(name: str, task_vars: Mapping[str, Any], templar: Templar) -> object:
    if PREFIX + name not in task_vars:
        return None
    try:
        # Inside a map, `omit` drops its key from ansible-core 2.19 on. Before that it is a placeholder text.
        value = templar.template({name: task_vars[PREFIX + name]}).get(name)
    except AnsibleError as error:
        raise Refusal(f"{PREFIX}{name} cannot be worked out: {str(error).rstrip('.')}. Mend its template.") from None
    return None if isinstance(value, str) and value.startswith("__omit_place_holder__") else value


def _check_names(task_vars: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The faults, which are near misses of our names, and the warnings."""
    faults, warnings = [], []
    for name in (name for name in task_vars if str(name).lower().startswith(PREFIX) and name not in NAMES):
        is_registered = isinstance(task_vars[name], Mapping) and "changed" in task_vars[name]
        if not is_registered and (meant := _nearest(name[len(PREFIX) :].lower())):
            faults.append(
                f"{name} is not a variable of coresplit.aio, so it would have no effect. Did you mean {PREFIX}{meant}?"
            )
        else:
            warnings.append(f"{name} is not a variable of coresplit.aio, and has no effect on it.")
    warnings += [
        f"{PREFIX}{name} is null, so it is unset. An INI inventory reads None as null: for the policy, write none."
        for name in OPTIONS
        if name.endswith("_policy") and task_vars.get(PREFIX + name, "") is None
    ]
    return faults, warnings


def _nearest(word: str) -> str | None:
    known = [*OPTIONS, *RUN_OPTIONS]
    longer = [name for name in known if set(word.split("_")) <= set(name.split("_"))]
    return next(iter(difflib.get_close_matches(word, longer or known, n=1, cutoff=0 if longer else 0.75)), None)


def _text(value: object, name: str, expected: str) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int)) or not str(value).strip() or "\0" in str(value):
        raise Refusal(f"{name} {quoted(value)} is not {expected}. Give one as text, or leave the variable unset.")
    return str(value).strip()


def _site(value: object, name: str) -> str | None:
    return None if value == "" else _text(value, name, "a site's name")


def _pattern(value: object, name: str) -> str:
    parts = value if isinstance(value, (list, tuple)) and value else [value]
    return ",".join(_text(part, name, "a host pattern") for part in parts)


def _path(value: object, name: str) -> str:
    return os.path.expanduser(_text(value, name, "a path"))


def _optional_path(value: object, name: str) -> str | None:
    return None if value == "" else _path(value, name)


def _root(value: object, name: str) -> str | None:
    """As in cpu_split_info, / is the host itself. It must never come to mean the controller."""
    path = os.path.abspath(_path(value, name))
    return None if os.path.realpath(path) == "/" else path


# Those that steer a run on the controller. Their defaults are in `Variables`.
RUN_OPTIONS: Mapping[str, Option] = {
    "allow": any_of(tuple(CONSENTS), "The [consents](day-2.md#consents) given. A list replaces the default."),
    "site": Option(
        "str",
        _site,
        "The name that the two hosts of an AIO-DX pair share. Set it in the inventory: a peer outside the play has no "
        "play variables.",
    ),
    "wave_sizes": Option(
        "list",
        read_sizes,
        "How many sites go in each [wave](fleets.md#waves): counts or percentages. The last repeats.",
        unset='`[1, "10%", "100%"]`, but hosts with no site are disrupted one at a time',
        elements="raw",
        since="1.1.0",
    ),
    "max_failed_sites": Option(
        "int",
        inputs.count,
        "No further host starts once more sites than this have failed, been refused or been unreachable.",
        unset="stop at the first site that fails while it is changed or soaked",
    ),
    "soak_seconds": Option(
        "int",
        inputs.count,
        "Whole seconds to [wait after a wave](fleets.md#the-soak) before its hosts are examined again. 0 skips both.",
        since="2.0.0",
    ),
    "approved_plan": Option(
        "path",
        _optional_path,
        "The `plan.json` that was [approved](approval.md). A host whose plan now goes beyond it is held.",
        since="2.0.0",
    ),
    "before_disruption": Option("path", _path, "A [task file](day-2.md#hooks) to run just before a host is disrupted."),
    "after_disruption": Option("path", _path, "A task file to run once a disrupted host has been verified."),
    "hook_seconds": Option(
        "int",
        inputs.count,
        "The longest that a hook may take. A [pair's claim](day-2.md#two-runs-at-once) is made to last through it.",
        since="2.0.0",
    ),
    "reset_to": one_of(
        ("original", "previous", "recorded"),
        "What reset goes back to. `previous` is the declaration before the last. `recorded` backs out a run that "
        "stopped before it recorded its declaration.",
    ),
    "output": one_of(
        ("auto", "full", "brief"),
        "How much is printed. `brief` shows hosts that are alike once. `auto` is `full` for up to three hosts.",
        since="1.1.0",
    ),
    "hosts": Option("raw", _pattern, "The playbooks' host pattern, given with `-e`. No match is a failure."),
    "root": Option(
        "path",
        _root,
        "A capture on the controller for `audit` or check mode to read in place of the host. It is an archive, its "
        "folder, or an unpacked sosreport.",
    ),
    "report_dir": Option(
        "path",
        _path,
        "A folder on the controller for the [reports](approval.md) of a plan, a run, `audit` and `measure`.",
    ),
    "capture_dir": Option("path", _path, "A folder on the controller for the archives of `capture`."),
    "ignore_findings": replace(OPTIONS["ignore_findings"], read=inputs.words),  # As written, for an error to quote.
    "fail_when": Option(
        "str",
        partial(_text, expected="a JMESPath expression"),
        "A JMESPath expression over a host's report. If it is true the host fails, as it does on any `error` finding.",
    ),
    "sample_seconds": Option(
        "int",
        inputs.count,
        "Whole seconds for which the audit samples load. 0 takes no sample, and leaves those findings unchecked.",
    ),
    "measure_seconds": Option(
        "int", inputs.count, "Whole seconds for which `measure` watches each host.", since="2.0.0"
    ),
    "measure_trace": flag(
        "Whether `measure` also [traces](measuring.md#tracing), to catch short-lived tasks and the senders of IPIs. "
        "It needs the consent `tracing`.",
        since="2.0.0",
    ),
    "baseline": Option(
        "path",
        _path,
        "The `measure.json` of an earlier run, on the controller. Each figure is shown "
        "[beside that run's](measuring.md#before-and-after).",
        since="2.0.0",
    ),
}
NAMES = tuple(PREFIX + name for name in dict.fromkeys((*OPTIONS, *RUN_OPTIONS)))
