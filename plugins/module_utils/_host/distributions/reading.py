# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading the kinds of file that the kubelet's settings come in."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from ..._core.errors import Refusal
from ..._formats import document, flags
from ..._system.machine import Machine
from ..._system.unit_command import Command, expand, is_variable, variables
from ..kubelet.fields import SWITCHES
from ..kubelet.state import ARGUMENTS, EXEC_START, EXTRA_ARGS, FIXED, KUBELET_ARG, Flags, Source

OUR_NAME = "99-coresplit"
WRAPPERS = (KUBELET_ARG, EXTRA_ARGS)  # Their values are flags themselves.
_MAX_DEPTH = 8
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


def parse_flags(words: Sequence[str]) -> Flags:
    return tuple(flags.parse(words, SWITCHES))


def absolute(path: str) -> str:
    """A service starts in /."""
    return posixpath.normpath(posixpath.join("/", path))


def read_map(machine: Machine, path: str) -> dict[str, Any]:
    text = machine.read(path)
    return document.parse(text, path) if text else {}


def walk(machine: Machine, folder: str, suffix: str, depth: int = _MAX_DEPTH) -> Iterator[str]:
    inner = machine.folders(folder)
    for name in machine.entries(folder):
        if name in inner and depth:
            yield from walk(machine, posixpath.join(folder, name), suffix, depth - 1)
        elif name.endswith(suffix):
            yield posixpath.join(folder, name)


def walk_order(path: str) -> list[str]:
    """Go reads a folder's files where the folder's name sorts."""
    return path.split("/")


def argument_list(value: object, path: str) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value] if value else []
    if not all(isinstance(item, str) for item in items):
        raise Refusal(f'{KUBELET_ARG} in {path} is not a list of texts. Write it like ["max-pods=200"].')
    return items


def argument(item: str) -> tuple[str, str]:
    """The name and value of an item of `kubelet-arg`. A sign after the name keeps the default value too."""
    name, equals, value = item.lstrip("-").partition("=")
    return name.rstrip("+-").replace("_", "-"), value if equals else "true"


def options(machine: Machine, command: Command) -> list[tuple[str, str]]:
    """The flags of a program that starts the kubelet."""
    return [flag for _, found in _option_runs(machine, command) for flag in found]


def wrapped_sources(machine: Machine, command: Command, key: str, unwrap: Callable[[str], Flags]) -> list[Source]:
    """The kubelet's flags within such a program's flag `key`. Those that come from a variable cannot be edited."""
    sources = []
    for is_literal, found in _option_runs(machine, command):
        inner = tuple(flag for name, value in found if name == key for flag in unwrap(value))
        if inner:
            editable = is_literal and command.is_editable
            sources.append(
                Source(EXEC_START if editable else FIXED, command.path, key, flags=inner, generated=not editable)
            )
    return sources


def _option_runs(machine: Machine, command: Command) -> Iterator[tuple[bool, list[tuple[str, str]]]]:
    values = {name: value for name, (value, _) in variables(machine, command).items()}
    for are_variables, run in groupby(command.words, is_variable):
        if are_variables:
            words = [word for name in run for word in flags.split(values.get(name[1:], ""))]
        else:
            words = [expand(word, values) for word in run]
        yield not are_variables, flags.parse(words, (), WRAPPERS)


def snap_arguments(machine: Machine, snap: str, path: str) -> Source:
    """A file of flags, which may use the snap's variables."""
    folders = {
        "SNAP": f"/snap/{snap}/current",
        "SNAP_DATA": f"/var/snap/{snap}/current",
        "SNAP_COMMON": f"/var/snap/{snap}/common",
    }
    words = [
        _VARIABLE.sub(lambda match: folders.get(match[1], ""), word) for word in flags.split(machine.read(path) or "")
    ]
    return Source(ARGUMENTS, path, flags=parse_flags(words), home=True)


def snap_version(machine: Machine, snap: str) -> str:
    return (machine.read(f"/snap/{snap}/current/meta/snap.yaml") or "").partition("version:")[2]
