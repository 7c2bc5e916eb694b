# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every place that a kubelet's next start takes settings from, weakest first."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ...._core.kubelet.merge import last_flag
from ...._core.kubelet.state import (
    CONFIG,
    DROP_IN,
    ENVIRONMENT,
    EXEC_START,
    FIXED,
    Paths,
    Source,
)
from ...._formats import document, envfile, flags
from ...._platforms.base import Platform, parse_flags
from ...._system.machine import Machine
from ...._system.unit_command import Command, expand, variables

API_VERSION = "kubelet.config.k8s.io/v1beta1"
KIND = "KubeletConfiguration"
_OUR_NAME = "99-coresplit"
_EXTRA_ARGS = "KUBELET_EXTRA_ARGS"
_MAX_DEPTH = 8


def flag_sources(machine: Machine, platform: Platform, command: Command, paths: Paths) -> list[Source]:
    """Those in files. Without a unit that spells the command out, the platform's usual ones."""
    if (own := platform.flag_sources(machine, command)) is not None:
        return own
    if not command.is_spelt_out:
        words = ["kubelet", *(f"${name}" for name in platform.variables)]
        command = Command(words=tuple(words), environment_files=platform.environment_files(machine))
    sources = _command_sources(machine, platform, command)
    if paths.environment_file and all(source.path != paths.environment_file for source in sources):
        values = envfile.parse(machine.read(paths.environment_file) or "", paths.environment_file)
        name = next((name for name in reversed(values) if values[name].startswith("--")), _EXTRA_ARGS)
        found = parse_flags(flags.split(values.get(name, "")))
        sources.append(Source(ENVIRONMENT, paths.environment_file, name, flags=found, home=True))
    return sources


def default_flags(platform: Platform) -> Source:
    return Source(FIXED, f"{platform.name}'s defaults", flags=parse_flags(platform.flags.split()), generated=True)


def with_documents(machine: Machine, platform: Platform, flagged: Sequence[Source], paths: Paths) -> list[Source]:
    """The files that these flags name, and then the flags."""
    config, folder = paths.config_file or last_flag(flagged, "config"), last_flag(flagged, "config-dir")
    documents = []
    if config:
        generated = config in platform.generated and not paths.config_file
        documents.append(_document(machine, CONFIG, _absolute(config), generated))
    if folder and machine.is_folder(_absolute(folder)):
        ours = posixpath.join(_absolute(folder), f"{_OUR_NAME}.conf")
        for path in sorted(
            {ours, *_drop_ins(machine, _absolute(folder), _MAX_DEPTH)}, key=lambda path: path.split("/")
        ):
            source = _document(machine, DROP_IN, path, path in platform.generated)
            documents.append(replace(source, home=path == ours))
    # A drop-in of our own is the tidier home, but an owner's tools look only at the main file.
    if config and not documents[0].generated and (len(documents) == 1 or platform.owns_kubelet):
        documents[0] = replace(documents[0], home=True)
    sources = [*documents, *flagged]
    return sources if platform.writable else [replace(each, home=False, generated=True) for each in sources]


def file_faults(machine: Machine, platform: Platform, sources: Sequence[Source]) -> Iterator[tuple[str, str]]:
    folder = last_flag(sources, "config-dir")
    if folder and not platform.makes_drop_in_folder and not machine.is_folder(_absolute(folder)):
        yield folder, "is named by --config-dir, but is not a folder"
    for source in sources:
        if source.has_flags or not machine.exists(source.path):
            continue
        header = {"apiVersion": API_VERSION, "kind": KIND}
        is_whole = machine.live or source.kind == DROP_IN  # A copied main file may be an excerpt.
        if source.kind == CONFIG and not source.fields:
            yield source.path, "is empty"
        elif any(source.fields.get(key) != header[key] for key in header if is_whole or key in source.fields):
            yield source.path, f"lacks apiVersion: {API_VERSION} or kind: {KIND}"


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join("/", path))


def _document(machine: Machine, kind: str, path: str, generated: bool) -> Source:
    text = machine.read(path)
    fields = document.parse(text, path) if text else {}
    return Source(kind, path, fields=fields, generated=generated)


def _drop_ins(machine: Machine, folder: str, depth: int) -> Iterator[str]:
    inner = machine.folders(folder)
    for name in machine.entries(folder):
        if name in inner and depth:
            yield from _drop_ins(machine, posixpath.join(folder, name), depth - 1)
        elif name.endswith(".conf"):
            yield posixpath.join(folder, name)


def _command_sources(machine: Machine, platform: Platform, command: Command) -> list[Source]:
    assigned = variables(machine, command)
    values = {name: value for name, (value, _) in assigned.items()}
    words = command.kubelet_words[1:]
    last = next((word for word in reversed(words) if _is_variable(word)), None)
    sources: list[Source] = []
    for are_variables, group in groupby(words, _is_variable):
        if are_variables:
            for word in group:
                is_home = word[1:] == _EXTRA_ARGS or (word == last and f"${_EXTRA_ARGS}" not in words)
                sources += _variable_sources(word[1:], assigned, command, platform, is_home)
        else:
            editable = command.path.startswith("/etc/")  # A package's own unit is replaced with the package.
            found = parse_flags([expand(word, values) for word in group])
            kind = EXEC_START if editable else FIXED
            sources.append(Source(kind, command.path, flags=found, home=editable and not last, generated=not editable))
    return sources


def _is_variable(word: str) -> bool:
    return re.fullmatch(r"\$\w+", word) is not None


def _variable_sources(
    name: str, assigned: Mapping[str, tuple[str, str]], command: Command, platform: Platform, is_home: bool
) -> Iterator[Source]:
    value, path = assigned.get(name, ("", ""))
    found = parse_flags(flags.split(value))
    if path in command.environment_files:
        generated = path in platform.generated
        yield Source(ENVIRONMENT, path, name, flags=found, home=is_home and not generated, generated=generated)
        return
    if path:
        yield Source(FIXED, path, name, flags=found, generated=True)
    files = [file for file in command.environment_files if file not in platform.generated]
    if is_home and files:
        yield Source(ENVIRONMENT, files[-1], name, home=True, inherited=value)
