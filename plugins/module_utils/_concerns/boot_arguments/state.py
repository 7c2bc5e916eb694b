# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What has been given to the boot loader, and the trial that is under way."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..._host.command_line import has_all
from ..._system import files, record, stored
from ..._system.machine import Machine

PATH = f"{record.FOLDER}/boot-arguments.json"
VERSION = 2
TIMER = "coresplit-trial.service"


@dataclass(frozen=True)
class Trial:
    arguments: tuple[str, ...]
    dropped: tuple[str, ...]  # What the old command line has, and the new one has not.
    armed_in: str  # A boot's id.
    had_kubelet: bool
    fault: str = ""  # Why it was rejected, if it got that far.
    log: str = ""  # The kubelet's last words in that boot.
    panic: str = ""  # kernel.panic, as the host had it before.


@dataclass(frozen=True)
class State:
    arguments: tuple[str, ...] = ()  # Ours, in the permanent entries.
    replaced: tuple[str, ...] = ()  # Others', which ours have taken the place of.
    pending_in: str = ""  # The boot that they were written in, if that one did not have them.
    trial: Trial | None = None
    failed: tuple[str, ...] = ()  # The last ones of a recorded declaration that failed their trial.

    def is_pending(self, booted: Sequence[str], boot: str) -> bool:
        return (bool(boot) and self.pending_in == boot) or not has_all(booted, self.arguments)


def load(machine: Machine) -> State:
    fix = "Move it away, and take our arguments out of the boot loader by hand."
    return stored.load(machine, PATH, VERSION, _state, fix) or State()


def save(machine: Machine, state: State) -> None:
    files.put(machine, PATH, None if state == State() else text(state), mode=0o600)


def text(state: State) -> str:
    return json.dumps({"version": VERSION, **asdict(state)}, indent=1) + "\n"


def _state(data: dict[str, Any]) -> State:
    """Version 1 lacks `failed`, and a trial's `log` and `panic`."""
    trial = data["trial"] and Trial(**_with_tuples(data["trial"], "arguments", "dropped"))
    return State(**{**_with_tuples({"failed": (), **data}, "arguments", "replaced", "failed"), "trial": trial})


def _with_tuples(data: dict[str, Any], *names: str) -> dict[str, Any]:
    return {**data, **{name: tuple(map(str, data[name])) for name in names}}
