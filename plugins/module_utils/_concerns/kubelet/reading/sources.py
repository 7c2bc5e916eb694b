# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every place that a kubelet's next start takes settings from, weakest first."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from ...._core.errors import Refusal, quoted
from ...._core.kubelet.fields import SWITCHES, check_shapes
from ...._core.kubelet.merge import last_flag
from ...._core.kubelet.state import (
    ARGUMENTS,
    CONFIG,
    DROP_IN,
    ENVIRONMENT,
    EXEC_START,
    FIXED,
    KUBELET_ARG,
    Flags,
    Paths,
    Source,
)
from ...._formats import document, envfile, flags
from ...._platforms.distributions import DEBIAN_FLAGS, KUBEADM_FLAGS, RPM_FLAGS, SNAP_VARIABLES, UNKNOWN, Distribution
from ...._system.machine import Machine
from ...._system.unit_command import Command, expand, variables

API_VERSION = "kubelet.config.k8s.io/v1beta1"
KIND = "KubeletConfiguration"
_OUR_NAME = "99-coresplit"
_EXTRA_ARGS = "KUBELET_EXTRA_ARGS"
_MAX_DEPTH = 8


def flag_sources(machine: Machine, distribution: Distribution, command: Command, paths: Paths) -> list[Source]:
    """Those in files. Without a unit that spells the command out, the distribution's usual ones."""
    if distribution.rancher:
        return _kubelet_args(machine, distribution, command)
    if distribution.arguments_file:
        words = flags.split(machine.read(distribution.arguments_file) or "")
        found = _parse([expand(word, SNAP_VARIABLES) for word in words])
        return [Source(ARGUMENTS, distribution.arguments_file, flags=found, home=True)]
    if not is_spelt_out(command):
        words = ["kubelet", *(f"${name}" for name in distribution.variables)]
        command = Command(words=tuple(words), environment_files=_usual_files(machine, distribution))
    sources = _command_sources(machine, distribution, command)
    if paths.environment_file and all(source.path != paths.environment_file for source in sources):
        values = envfile.parse(machine.read(paths.environment_file) or "", paths.environment_file)
        name = next((name for name in reversed(values) if values[name].startswith("--")), _EXTRA_ARGS)
        found = _parse(flags.split(values.get(name, "")))
        sources.append(Source(ENVIRONMENT, paths.environment_file, name, flags=found, home=True))
    return sources


def is_spelt_out(command: Command) -> bool:
    """The kubelet's package alone brings a unit with no arguments; kubeadm's adds them."""
    return len(command.kubelet_words) > 1


def default_flags(distribution: Distribution) -> Source:
    return Source(FIXED, f"{distribution.name}'s defaults", flags=_parse(distribution.flags.split()), generated=True)


def with_documents(
    machine: Machine, distribution: Distribution, flagged: Sequence[Source], paths: Paths
) -> list[Source]:
    """The files that these flags name, and then the flags."""
    config, folder = paths.config_file or last_flag(flagged, "config"), last_flag(flagged, "config-dir")
    documents = []
    if config:
        generated = config in distribution.generated and not paths.config_file
        documents.append(_document(machine, CONFIG, _absolute(config), generated))
    if folder and machine.is_folder(_absolute(folder)):
        ours = posixpath.join(_absolute(folder), f"{_OUR_NAME}.conf")
        for path in sorted(
            {ours, *_drop_ins(machine, _absolute(folder), _MAX_DEPTH)}, key=lambda path: path.split("/")
        ):
            source = _document(machine, DROP_IN, path, path in distribution.generated)
            documents.append(replace(source, home=path == ours))
    # A drop-in of our own is the tidier home, but an owner's tools look only at the main file.
    if config and not documents[0].generated and (len(documents) == 1 or distribution.owner):
        documents[0] = replace(documents[0], home=True)
    sources = [*documents, *flagged]
    return [replace(each, home=False, generated=True) for each in sources] if distribution is UNKNOWN else sources


def file_faults(machine: Machine, distribution: Distribution, sources: Sequence[Source]) -> Iterator[tuple[str, str]]:
    folder = last_flag(sources, "config-dir")
    if folder and not distribution.rancher and not machine.is_folder(_absolute(folder)):
        yield folder, "is named by --config-dir, but is not a folder"
    for source in sources:
        if source.kind == DROP_IN and machine.exists(source.path):
            if (source.fields.get("apiVersion"), source.fields.get("kind")) != (API_VERSION, KIND):
                yield source.path, f"lacks apiVersion: {API_VERSION} or kind: {KIND}"
        elif source.kind == CONFIG and not source.fields and machine.exists(source.path):
            yield source.path, "is empty"


def _parse(words: Sequence[str]) -> Flags:
    return tuple(flags.parse(words, SWITCHES))


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join("/", path))


def _document(machine: Machine, kind: str, path: str, generated: bool) -> Source:
    text = machine.read(path)
    fields = document.parse(text, path) if text else {}
    check_shapes(fields, path)
    return Source(kind, path, fields=fields, generated=generated)


def _drop_ins(machine: Machine, folder: str, depth: int) -> Iterator[str]:
    inner = machine.folders(folder)
    for name in machine.entries(folder):
        if name in inner and depth:
            yield from _drop_ins(machine, posixpath.join(folder, name), depth - 1)
        elif name.endswith(".conf"):
            yield posixpath.join(folder, name)


def _usual_files(machine: Machine, distribution: Distribution) -> tuple[str, ...]:
    """Of kubeadm's two places for extra flags, a host uses one."""
    is_rpm = machine.is_folder("/etc/sysconfig") and not machine.exists("/etc/debian_version")
    is_rpm = not machine.exists(DEBIAN_FLAGS) and (is_rpm or machine.exists(RPM_FLAGS))
    return tuple(path for path in distribution.environment_files if path != (DEBIAN_FLAGS if is_rpm else RPM_FLAGS))


def _command_sources(machine: Machine, distribution: Distribution, command: Command) -> list[Source]:
    assigned = variables(machine, command)
    values = {name: value for name, (value, _) in assigned.items()}
    words = command.kubelet_words[1:]
    last = next((word for word in reversed(words) if _is_variable(word)), None)
    sources: list[Source] = []
    for are_variables, group in groupby(words, _is_variable):
        if are_variables:
            for word in group:
                is_home = word[1:] == _EXTRA_ARGS or (word == last and f"${_EXTRA_ARGS}" not in words)
                sources += _variable_sources(word[1:], assigned, command, distribution, is_home)
        else:
            editable = command.path.startswith("/etc/")  # A package's own unit is replaced with the package.
            found = _parse([expand(word, values) for word in group])
            kind = EXEC_START if editable else FIXED
            sources.append(Source(kind, command.path, flags=found, home=editable and not last, generated=not editable))
    return sources


def _is_variable(word: str) -> bool:
    return re.fullmatch(r"\$\w+", word) is not None


def _variable_sources(
    name: str, assigned: Mapping[str, tuple[str, str]], command: Command, distribution: Distribution, is_home: bool
) -> Iterator[Source]:
    value, path = assigned.get(name, ("", ""))
    found = _parse(flags.split(value))
    if path in command.environment_files:
        generated = path in distribution.generated
        yield Source(ENVIRONMENT, path, name, flags=found, home=is_home and not generated, generated=generated)
        return
    if path:
        yield Source(FIXED, path, name, flags=found, generated=True)
    files = [file for file in command.environment_files if file != KUBEADM_FLAGS]
    if is_home and files:
        yield Source(ENVIRONMENT, files[-1], name, home=True, inherited=value)


def _kubelet_args(machine: Machine, distribution: Distribution, command: Command) -> list[Source]:
    main = f"/etc/rancher/{distribution.name}/config.yaml"
    ours = f"{main}.d/{_OUR_NAME}.yaml"
    parts = {f"{main}.d/{name}" for name in machine.entries(f"{main}.d") if name.endswith((".yaml", ".yml"))}
    sources: list[Source] = []
    for path in (main, *sorted({ours, *parts})):
        text = machine.read(path)
        content = document.parse(text, path) if text else {}
        for key in (KUBELET_ARG, f"{KUBELET_ARG}+"):
            if key in content or (path == ours and key != KUBELET_ARG):
                found = _parse([as_flag(item) for item in argument_list(content.get(key), path)])
                source = Source(KUBELET_ARG, path, key, flags=found, home=path == ours)
                sources = [source] if key == KUBELET_ARG else [*sources, source]  # Without the plus, it replaces.
    given = [as_flag(value) for name, value in flags.parse(command.words, ()) if name == KUBELET_ARG]
    return [*sources, Source(FIXED, command.path, flags=_parse(given), generated=True)] if given else sources


def argument_list(value: object, path: str) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value] if value else []
    if not all(isinstance(item, str) for item in items):
        raise Refusal(f'{KUBELET_ARG} in {path} is {quoted(value)}. Make it a list of texts, like ["max-pods=200"].')
    return items


def as_flag(argument: str) -> str:
    return "--" + argument.lstrip("-")
