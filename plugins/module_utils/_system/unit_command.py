# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The command that a systemd unit starts, with its environment."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._formats import envfile, unitfile
from .machine import Machine
from .units import read_unit

_CONTAINER_TOOLS = ("ctr", "docker", "nerdctl", "podman")


@dataclass(frozen=True)
class Command:
    path: str = ""  # The file with the ExecStart that counts.
    words: tuple[str, ...] = ()
    environment: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # (value, file), by variable.
    environment_files: tuple[str, ...] = ()
    prepared: bool = False
    hooks: tuple[str, ...] = ()  # The commands that a restart runs between the old process and the new.
    unit: str = ""
    written: str = ""  # ExecStart as the file has it.

    @property
    def is_editable(self) -> bool:
        return is_local(self.path)

    @property
    def kubelet_words(self) -> tuple[str, ...]:
        """From the kubelet's own name on, past any wrapper. Nothing where a script or a container hides it."""
        names = ["" if word.startswith("-") else posixpath.basename(word) for word in self.words]
        if "kubelet" not in names or names[0] in _CONTAINER_TOOLS:
            return ()
        return self.words[names.index("kubelet") :]

    @property
    def is_spelt_out(self) -> bool:
        """The kubelet's package alone brings a unit with no arguments."""
        return len(self.kubelet_words) > 1


def read_command(machine: Machine, unit: str) -> Command:
    path, words, written = "", [], ""
    environment: dict[str, tuple[str, str]] = {}
    files: list[str] = []
    hooks: dict[str, list[str]] = {"ExecStop": [], "ExecStopPost": [], "ExecStartPre": []}
    for line in read_unit(machine, unit):
        key = line.key if line.section == "Service" else ""
        value = _with_specifiers(line.value, unit)
        if key == "ExecStart":
            path, words, written = line.path, unitfile.split(value.lstrip("-@+!:")), line.value
        elif key in hooks:
            hooks[key] = [*hooks[key], line.value] if line.value else []
        elif key == "EnvironmentFile":
            files = [*files, *_matching(machine, value.lstrip("-"))] if line.value else []
        elif key == "Environment":
            pairs = (word.partition("=") for word in unitfile.split(value))
            environment = {**environment, **{name: (text, line.path) for name, _, text in pairs}} if value else {}
    between = tuple(hook for each in hooks.values() for hook in each)
    return Command(path, tuple(words), environment, tuple(files), bool(hooks["ExecStartPre"]), between, unit, written)


def variables(machine: Machine, command: Command) -> dict[str, tuple[str, str]]:
    """(value, file) by name. Environment files beat the unit's own assignments."""
    assigned = dict(command.environment)
    for path in command.environment_files:
        assigned.update({name: (value, path) for name, value in envfile.parse(machine.read(path) or "", path).items()})
    return assigned


def is_local(path: str) -> bool:
    """A unit anywhere else is replaced with its package, or at boot."""
    return path.startswith("/etc/")


def is_variable(word: str) -> bool:
    """Whether systemd replaces it with any number of words."""
    return re.fullmatch(r"\$\w+", word) is not None


def expand(word: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], ""), word)


def _with_specifiers(value: str, unit: str) -> str:
    name = unit.rpartition(".")[0]
    prefix, _, instance = name.partition("@")
    meanings = {"%": "%", "n": unit, "N": name, "p": prefix, "i": instance, "E": "/etc", "t": "/run", "S": "/var/lib"}
    return re.sub("%(.)", lambda match: meanings.get(match[1], match[0]), value)


def _matching(machine: Machine, path: str) -> list[str]:
    folder, pattern = posixpath.split(path)
    if not re.search(r"[*?\[]", pattern):
        return [path]
    return [f"{folder}/{name}" for name in fnmatch.filter(machine.entries(folder), pattern) if name[0] != "."]
