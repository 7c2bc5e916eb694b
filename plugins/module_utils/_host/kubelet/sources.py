# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every place that a kubelet's next start takes settings from, weakest first."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from ..._formats import envfile, flags
from ..._formats.source import BOM
from ..._system.machine import Machine
from ..._system.unit_command import Command, expand, is_local, is_variable, variables
from ..distributions.base import Distribution
from ..distributions.reading import OUR_NAME, absolute, parse_flags, read_map, walk, walk_order
from .merge import last_flag
from .state import CONFIG, DROP_IN, ENVIRONMENT, EXEC_START, FIXED, UNIT_VARIABLE, Paths, Source

API_VERSION = "kubelet.config.k8s.io/v1beta1"
KIND = "KubeletConfiguration"
_EXTRA_ARGS = "KUBELET_EXTRA_ARGS"


def flag_sources(machine: Machine, distribution: Distribution, command: Command, paths: Paths) -> list[Source]:
    """Those in files. Without a unit that spells the command out, the distribution's usual ones."""
    if (own := distribution.flag_sources(machine, command)) is not None:
        return own
    sources = _command_sources(machine, distribution, _spelt_out(machine, distribution, command))
    if paths.environment_file and all(source.path != paths.environment_file for source in sources):
        values = envfile.parse(machine.read(paths.environment_file) or "", paths.environment_file)
        name = next((name for name in reversed(values) if values[name].startswith("--")), _EXTRA_ARGS)
        found = parse_flags(flags.split(values.get(name, "")))
        sources.append(Source(ENVIRONMENT, paths.environment_file, name, flags=found, home=True))
    return sources


def default_flags(machine: Machine, distribution: Distribution, command: Command) -> Source:
    found = parse_flags(distribution.default_flags(machine, command))
    return Source(FIXED, f"{distribution.name}'s defaults", flags=found, generated=True)


def documents(machine: Machine, distribution: Distribution, flagged: Sequence[Source], paths: Paths) -> list[Source]:
    """The files that these flags name, as they are now."""
    config, folder = paths.config_file or last_flag(flagged, "config"), last_flag(flagged, "config-dir")
    found = distribution.documents(machine)
    if folder and machine.is_folder(absolute(folder)):
        ours = posixpath.join(absolute(folder), f"{OUR_NAME}.conf")
        for path in sorted({ours, *walk(machine, absolute(folder), ".conf")}, key=walk_order):
            found.append(replace(_document(machine, DROP_IN, path, distribution.regenerates(path)), home=path == ours))
    if not config:
        return found
    main = _document(machine, CONFIG, absolute(config), distribution.regenerates(config) and not paths.config_file)
    # A drop-in of our own is the tidier home. An owner's file is the last resort, and needs consent.
    is_last_resort = distribution.owns_kubelet and not any(source.home for source in flagged)
    return [replace(main, home=not found and (not main.generated or is_last_resort)), *found]


def ignored_lines(machine: Machine, distribution: Distribution, command: Command) -> Iterator[str]:
    """Assignments of the kubelet's variables that systemd drops, which it does without failing the unit."""
    command = _spelt_out(machine, distribution, command)
    used = {word.strip("${}") for word in command.words if word.startswith("$")}
    for path in command.environment_files:
        for prefix, name, value in envfile.ignored(machine.read(path) or "", path):
            if name in used and value.strip():
                cause = "a byte order mark" if prefix == BOM else f'"{prefix}"'
                yield f"{path} has {cause} before {name}, so systemd ignores that line"


def file_faults(machine: Machine, distribution: Distribution, sources: Sequence[Source]) -> Iterator[tuple[str, str]]:
    folder = last_flag(sources, "config-dir")
    if folder and not distribution.makes_drop_in_folder and not machine.is_folder(absolute(folder)):
        yield folder, "is named by --config-dir, but is not a folder"
    for source in sources:
        if source.has_flags or source.key or not machine.exists(source.path):
            continue
        header = {"apiVersion": API_VERSION, "kind": KIND}
        is_whole = machine.live or source.kind == DROP_IN  # A copied main file may be an excerpt.
        if source.kind == CONFIG and not source.fields:
            yield source.path, "is empty"
        elif any(source.fields.get(key) != header[key] for key in header if is_whole or key in source.fields):
            yield source.path, f"lacks apiVersion: {API_VERSION} or kind: {KIND}"


def _document(machine: Machine, kind: str, path: str, generated: bool) -> Source:
    return Source(kind, path, fields=read_map(machine, path), generated=generated)


def _spelt_out(machine: Machine, distribution: Distribution, command: Command) -> Command:
    if command.is_spelt_out:
        return command
    words = ["kubelet", *(f"${name}" for name in distribution.variables)]
    return Command(words=tuple(words), environment_files=distribution.environment_files(machine))


def _command_sources(machine: Machine, distribution: Distribution, command: Command) -> list[Source]:
    assigned = variables(machine, command)
    values = {name: value for name, (value, _) in assigned.items()}
    words = command.kubelet_words[1:]
    last = next((word for word in reversed(words) if is_variable(word)), None)
    editable = command.is_editable and not distribution.regenerates(command.path)
    literal = Source(EXEC_START if editable else FIXED, command.path, generated=not editable)
    sources: list[Source] = []
    for are_variables, group in groupby(words, is_variable):
        if are_variables:
            for word in group:
                is_home = word[1:] == _EXTRA_ARGS or (word == last and f"${_EXTRA_ARGS}" not in words)
                sources += _variable_sources(word[1:], assigned, command, distribution, is_home)
        else:
            sources.append(replace(literal, flags=parse_flags([expand(word, values) for word in group])))
    # What follows the whole command outranks every variable.
    if editable and not distribution.rewrites(command.path):
        end = literal if is_variable(words[-1]) else sources.pop()
        sources.append(replace(end, home=True))
    elif distribution.overrides_unit and command.written:
        ours = f"/etc/systemd/system/{command.unit}.d/{OUR_NAME}.conf"
        sources.append(Source(EXEC_START, ours, home=True, inherited=command.written))
    return sources


def _variable_sources(
    name: str, assigned: Mapping[str, tuple[str, str]], command: Command, distribution: Distribution, is_home: bool
) -> Iterator[Source]:
    value, path = assigned.get(name, ("", ""))
    found = parse_flags(flags.split(value))
    generated = distribution.regenerates(path)
    if path in command.environment_files:
        yield Source(ENVIRONMENT, path, name, flags=found, home=is_home and not generated, generated=generated)
        return
    files = [file for file in command.environment_files if is_home and not distribution.regenerates(file)]
    if is_local(path) and not generated and not files:
        yield Source(UNIT_VARIABLE, path, name, flags=found, home=is_home)
    elif path:
        yield Source(FIXED, path, name, flags=found, generated=True)
    if files:
        yield Source(ENVIRONMENT, files[-1], name, home=True, inherited=value)
