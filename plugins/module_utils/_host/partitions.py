# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cpuset partitions and exclusive lists that are ours. The kernel does not say who made one, and CRI-O does too."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._core.cpuset import CpuSet
from .._core.errors import Refusal
from .._system import files, lock, stored
from .._system.machine import Machine

PATH = f"{lock.FOLDER}/partitions.json"  # Like the cgroups, it ends with the boot.
VERSION = 1


@dataclass(frozen=True)
class Holdings:
    """Both are by cgroup. An entry is saved before its write, and may outlast its cgroup."""

    partitions: Mapping[str, CpuSet] = field(default_factory=dict)
    lists: Mapping[str, CpuSet] = field(default_factory=dict)  # Our part of each `cpuset.cpus.exclusive`.

    def __bool__(self) -> bool:
        return bool(self.partitions or self.lists)


def load(machine: Machine) -> Holdings:
    with contextlib.suppress(Refusal):  # Only root can read it, and an audit or cpu_affinity may run as another user.
        return stored.load(machine, PATH, VERSION, _holdings, "") or Holdings()
    return Holdings()


def save(machine: Machine, held: Holdings) -> None:
    data = {name: {path: str(cpus) for path, cpus in each.items()} for name, each in vars(held).items()}
    text = json.dumps({"version": VERSION, **data}, indent=1, sort_keys=True) + "\n"
    files.write_checked(machine, {PATH: text if held else None})


def held_cpus(machine: Machine) -> CpuSet:
    """The kernel takes these out of every other cgroup's effective CPUs, and so out of every other thread's mask."""
    return CpuSet.union(load(machine).partitions.values())


def without_partitions(mask: CpuSet, held: CpuSet, online: CpuSet) -> CpuSet:
    """What a mask would be if the `held` CPUs had not been taken: one with all the others was never chosen."""
    return online if held and mask | held == online else mask


def _holdings(data: Mapping[str, Any]) -> Holdings:
    parts = ({str(path): CpuSet.parse(cpus) for path, cpus in data[name].items()} for name in ("partitions", "lists"))
    return Holdings(*parts)
