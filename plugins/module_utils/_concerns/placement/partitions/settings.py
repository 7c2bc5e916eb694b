# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variable of live isolation, and the file that keeps it in force for the watcher."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...._core import inputs
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.option import Option
from ...._host import partitions
from ...._system import stored
from ...._system.machine import Machine

OPTION = "live_isolation"
ISOLATED, APPLICATION = FUNCTIONS = ("isolated", "application")
PATH = "/var/lib/coresplit/live-isolation.json"
VERSION = 1

OPTIONS = {
    OPTION: Option(
        "list",
        lambda value, name: list(inputs.choices(value, name, FUNCTIONS)),
        "The functions whose CPUs are [isolated with no reboot](live-isolation.md) while one pod has them to itself. "
        "It needs pools and Linux 6.7. `[]` turns it off.",
        choices=FUNCTIONS,
        since="2.0.0",
    )
}


@dataclass(frozen=True)
class Isolation:
    """With no function, it is off."""

    functions: Mapping[str, CpuSet] = field(default_factory=dict)  # The CPUs of each that is declared.
    platform: CpuSet = NO_CPUS

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> Isolation:
        functions = {str(name): CpuSet.parse(cpus) for name, cpus in data["functions"].items()}
        return cls(functions, CpuSet.parse(data["platform"]))

    def plain(self) -> dict[str, object]:
        return {"functions": {name: str(cpus) for name, cpus in self.functions.items()}, "platform": str(self.platform)}

    def text(self) -> str | None:
        data = {"version": VERSION, **self.plain()}
        return json.dumps(data, indent=1, sort_keys=True) + "\n" if self.functions else None


def is_in_use(machine: Machine) -> bool:
    """Whether it is on, or has left something to clear."""
    return machine.exists(PATH) or bool(partitions.load(machine))


def load(machine: Machine) -> Isolation:
    fix = "Run coresplit.aio.converge, which writes it again."
    return stored.load(machine, PATH, VERSION, Isolation.read, fix) or Isolation()
