# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a platform answers. The defaults are those of a stock kubelet under systemd."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.audit_context import AuditContext
from .._core.errors import Refusal, quoted
from .._core.kubelet.fields import SWITCHES
from .._core.kubelet.merge import last_flag
from .._core.kubelet.state import FIXED, KUBELET_ARG, Flags, Paths, Source
from .._core.platform import STOCK, PlatformState
from .._formats import flags
from .._system.machine import Machine
from .._system.unit_command import Command


@dataclass(frozen=True)
class KubeletProcess:
    pid: int
    name: str
    words: tuple[str, ...]
    units: tuple[str, ...]  # The services that its cgroups name.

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


class Platform:
    name = ""
    markers: tuple[str, ...] = ()  # Any of these paths gives it away.
    units: tuple[str, ...] = ("kubelet.service",)
    processes: tuple[str, ...] = ("kubelet", "hyperkube")
    multi_call: tuple[str, ...] = ("hyperkube",)  # Those of them that have other commands, too.
    embedded = False  # The kubelet runs inside another program, so no command line shows its flags.
    program: str | None = "kubelet"  # What answers `--version`.
    flags = ""  # What it passes by default. A unit that spells the command out outranks this and the next.
    variables: tuple[str, ...] = ()  # Those that follow on the command line.
    generated: tuple[str, ...] = ()  # Files that it rewrites, and that something stronger can override.
    makes_drop_in_folder = False
    owns_kubelet = False  # It regenerates all of the kubelet's files, so an edit needs `override_owner`.
    writable = True
    caveat = ""  # What will become of an edit.
    traits = STOCK

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        process = clues.process
        if process and process.name not in self.processes:
            return False
        return bool(process and self.embedded) or any(map(machine.exists, self.markers))

    def environment_files(self, machine: Machine) -> tuple[str, ...]:
        """Where `variables` are set."""
        return ()

    def flag_sources(self, machine: Machine, command: Command) -> list[Source] | None:
        """None where the unit's command gives the flags."""
        return None

    def version_text(self, machine: Machine) -> str | None:
        """A record of its Kubernetes version, which saves asking the program."""
        return None

    def read_state(self, machine: Machine) -> PlatformState | None:
        return None

    def monitor(self, machine: Machine) -> str | None:
        """The command, with a place for `{action}`, for a kubelet that systemctl must not stop or start."""
        return None

    def captured(self, path: str, text: str, keeps_flag: Callable[[str], bool]) -> str | None:
        """What a capture may keep of one of its own files."""
        return None

    def kubelet_fix(self, context: AuditContext) -> str | None:
        """Its own way to give the kubelet the declared settings. Like the other fixes, shell that can be pasted."""
        return None

    def quota_fix(self, context: AuditContext) -> str | None:
        return self.kubelet_fix(context)

    def edit_fix(self, context: AuditContext) -> str | None:
        """What to do in place of editing the kubelet's files."""
        return None

    def boot_fix(self, context: AuditContext, arguments: Sequence[str]) -> str | None:
        return None

    def restart_fix(self) -> str | None:
        return None

    def live_advice(self, context: AuditContext) -> list[str]:
        return []


def parse_flags(words: Sequence[str]) -> Flags:
    return tuple(flags.parse(words, SWITCHES))


def argument_list(value: object, path: str) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value] if value else []
    if not all(isinstance(item, str) for item in items):
        raise Refusal(f'{KUBELET_ARG} in {path} is {quoted(value)}. Make it a list of texts, like ["max-pods=200"].')
    return items


def as_flag(argument: str) -> str:
    return "--" + argument.lstrip("-")
