# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The command that a systemd unit starts, with its environment."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._formats import envfile, flags
from .machine import Machine
from .units import read_unit


@dataclass(frozen=True)
class Command:
    path: str = ""  # The file with the ExecStart that counts.
    words: tuple[str, ...] = ()
    environment: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # (value, file), by variable.
    environment_files: tuple[str, ...] = ()
    prepared: bool = False
    hooks: tuple[str, ...] = ()  # The commands that a restart runs between the old process and the new.

    @property
    def kubelet_words(self) -> tuple[str, ...]:
        """From the kubelet's own name on, past any wrapper. Nothing where a script hides it."""
        names = [posixpath.basename(word) for word in self.words]
        return self.words[names.index("kubelet") :] if "kubelet" in names else ()

    @property
    def is_spelt_out(self) -> bool:
        """The kubelet's package alone brings a unit with no arguments."""
        return len(self.kubelet_words) > 1


def read_command(machine: Machine, unit: str) -> Command:
    path, words = "", []
    environment: dict[str, tuple[str, str]] = {}
    files: list[str] = []
    hooks: dict[str, list[str]] = {"ExecStop": [], "ExecStopPost": [], "ExecStartPre": []}
    for line in read_unit(machine, unit):
        key = line.key if line.section == "Service" else ""
        if key == "ExecStart":
            path, words = line.path, flags.split(line.value.lstrip("-@+!:").replace("%%", "%"))
        elif key in hooks:
            hooks[key] = [*hooks[key], line.value] if line.value else []
        elif key == "EnvironmentFile":
            files = [*files, line.value.lstrip("-")] if line.value else []
        elif key == "Environment":
            pairs = (word.partition("=") for word in flags.split(line.value.replace("%%", "%")))
            environment = (
                {**environment, **{name: (value, line.path) for name, _, value in pairs}} if line.value else {}
            )
    between = tuple(hook for each in hooks.values() for hook in each)
    return Command(path, tuple(words), environment, tuple(files), bool(hooks["ExecStartPre"]), between)


def variables(machine: Machine, command: Command) -> dict[str, tuple[str, str]]:
    """(value, file) by name. Environment files beat the unit's own assignments."""
    assigned = dict(command.environment)
    for path in command.environment_files:
        assigned.update({name: (value, path) for name, value in envfile.parse(machine.read(path) or "", path).items()})
    return assigned


def expand(word: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: values.get(match[1], ""), word)
