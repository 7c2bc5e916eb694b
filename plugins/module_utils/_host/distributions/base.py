# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a distribution answers. The defaults are those of a stock kubelet under systemd."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._system import systemd
from ..._system.machine import Machine
from ..._system.unit_command import Command
from ..audit_context import AuditContext
from ..kubelet.merge import last_flag
from ..kubelet.state import FIXED, Kubelet, Paths, Source
from .reading import parse_flags
from .traits import STOCK, DistributionState, Traits

STOCK_UNIT = "kubelet.service"


@dataclass(frozen=True)
class KubeletProcess:
    pid: int
    name: str
    words: tuple[str, ...]
    units: tuple[str, ...]  # The services that its cgroups name.
    in_container: bool = False

    @property
    def source(self) -> Source:
        return Source(FIXED, f"/proc/{self.pid}/cmdline", flags=parse_flags(self.words[1:]), generated=True)


@dataclass(frozen=True)
class Clues:
    """What a host is recognised by, besides its files."""

    process: KubeletProcess | None
    command: Command  # Of the process's unit, or else of kubelet.service.
    paths: Paths

    @property
    def config(self) -> str | None:
        return last_flag([self.process.source], "config") if self.process else None


@dataclass(frozen=True)
class Redactor:
    """What a capture may keep of the kubelet's settings."""

    keeps_flag: Callable[[str], bool]
    fields: Callable[[Mapping[str, Any]], dict[str, Any]]


class Distribution:
    name = ""
    title = ""

    # Is this host mine?
    markers: tuple[str, ...] = ()  # Any of these paths gives it away.
    processes: tuple[str, ...] = ("kubelet", "hyperkube")
    multi_call: tuple[str, ...] = ("hyperkube",)  # Those of them that have other commands, too.

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        process = clues.process
        if process and (process.name not in self.processes or process.in_container):
            return False
        if STOCK_UNIT not in self.units:
            if process:
                return self.started(process)
            if clues.command.is_spelt_out:  # Its files may be left from before the stock kubelet came.
                return any(systemd.is_installed(machine, unit) for unit in self.units)
        return any(map(machine.exists, self.markers))

    def started(self, process: KubeletProcess) -> bool:
        """For a distribution with units of its own."""
        return self.embedded

    # Where are the kubelet's settings?
    embedded = False  # The kubelet runs inside another program, so no command line shows its flags.
    program: str | None = "kubelet"  # What answers `--version`.
    flags = ""  # What it passes by default. A unit that spells the command out outranks this and the next.
    variables: tuple[str, ...] = ()  # Those that follow on the command line.
    own_variables: tuple[str, ...] = ()  # Those of its unit that say where settings are, for a capture to keep.
    own_options: tuple[str, ...] = ()  # Likewise its own program's flags.

    def default_flags(self, machine: Machine, command: Command) -> list[str]:
        return self.flags.split()

    def environment_files(self, machine: Machine) -> tuple[str, ...]:
        """Where `variables` are set."""
        return ()

    def flag_sources(self, machine: Machine, command: Command) -> list[Source] | None:
        """None where the unit's command gives the flags."""
        return None

    def documents(self, machine: Machine) -> list[Source]:
        """The kubelet's files that no flag names."""
        return []

    def faults(self, machine: Machine, command: Command) -> list[tuple[str, str]]:
        """(path, what is wrong with it) for each of its own files that would stop the kubelet."""
        return []

    def version_text(self, machine: Machine, command: Command) -> str | None:
        """A record of its Kubernetes version, which saves asking the program."""
        return None

    def captured(self, path: str, text: str, kind: str | None, redactor: Redactor) -> str | None:
        """What a capture may keep of one of its own files."""
        return None

    # Which files are regenerated, and by whom?
    generated: tuple[str, ...] = ()  # Patterns of those that a file of ours is to override.
    owned: tuple[str, ...] = ()  # Those of the others.
    generator = ""  # Who rewrites them, when, and from what: it follows a file's name in a sentence.
    automatic = False  # Nobody has to ask for that, so an edit of such a file is refused.
    makes_drop_in_folder = False
    writes_config_at_start = False  # So the lack of that file does not mean that the host has yet to join.
    overrides_unit = False  # Its unit is a good place for a drop-in of ours that adds flags.
    owns_kubelet = False  # It regenerates all of the kubelet's files, so an edit needs `override_owner`.
    caveat = ""  # What will become of an edit.
    boot_remedy = ""  # Where it owns the boot arguments: how to set them, with a place for `{arguments}`.

    def regenerates(self, path: str) -> bool:
        return any(fnmatch.fnmatchcase(path, pattern) for pattern in self.generated)

    def rewrites(self, path: str) -> bool:
        return any(fnmatch.fnmatchcase(path, pattern) for pattern in (*self.generated, *self.owned))

    def regenerated(self, machine: Machine, command: Command, documents: list[Source]) -> list[Source]:
        """The kubelet's files as it will have left them for a later start."""
        return documents

    def why_read_only(self, kubelet: Kubelet) -> str | None:
        """The cause and the fix, where no setting of this kubelet would last."""
        return None

    # Which defaults and checkpoint rules differ?
    traits = STOCK

    def read_traits(self, machine: Machine) -> Traits:
        return self.traits

    def read_state(self, machine: Machine) -> DistributionState | None:
        return None

    # How is it restarted?
    units: tuple[str, ...] = (STOCK_UNIT,)

    def monitor(self, machine: Machine) -> str | None:
        """The command, with a place for `{action}`, for a kubelet that systemctl must not stop or start."""
        return None

    # What is the native remedy? Each is shell that can be pasted, or None for this collection's own.
    def kubelet_fix(self, context: AuditContext) -> str | None:
        return None

    def quota_fix(self, context: AuditContext) -> str | None:
        return self.kubelet_fix(context)

    def edit_fix(self, context: AuditContext) -> str | None:
        return None

    def boot_fix(self, context: AuditContext, arguments: Sequence[str]) -> str | None:
        return None

    def restart_fix(self) -> str | None:
        return None

    def live_advice(self, context: AuditContext) -> list[str]:
        return []
