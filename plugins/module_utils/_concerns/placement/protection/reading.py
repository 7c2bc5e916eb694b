# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The protection from reclaim that a host's slices have: ours, the kernel's, and what someone else has set."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...._core.cgroups import NO_MEMORY_LIMIT
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.sysfs import read_memory
from ...._system.systemd import DROP_IN_FOLDER, HEADER
from ...._system.unit_cpus import own_lines
from ..cpusets.confinement import drop_in_path

SYSTEM_SLICE = "system.slice"
MOUNTS = "/proc/mounts"
RECURSIVE = "memory_recursiveprot"  # The mount option by which a slice's protection reaches its units.
# systemd applies drop-ins by name. Ours comes first, so that a larger value that someone sets later wins.
_YIELDING = "00-coresplit-memory.conf"
_OUTRANKING = "zz-coresplit-memory.conf"
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *([KMGTPE%]?)")


@dataclass(frozen=True)
class DropIn:
    path: str
    amount: int  # Bytes.
    for_units: bool = False  # It also gives each unit in the slice this value, for a mount without RECURSIVE.

    @classmethod
    def of(cls, unit: str, amount: int, *, outranks: bool, for_units: bool) -> DropIn:
        return cls(drop_in_path(unit, _OUTRANKING if outranks else _YIELDING), amount, for_units)

    @property
    def text(self) -> str:
        default = f"DefaultMemoryMin={self.amount}\n" if self.for_units else ""
        return f"{HEADER}[Slice]\nMemoryMin={self.amount}\n{default}"


@dataclass(frozen=True)
class Protection:
    ours: Mapping[str, DropIn]  # By slice.
    in_force: Mapping[str, int]  # The kernel's `memory.min`, by top-level slice.
    recursive: bool = True


def read_protection(machine: Machine, *, mounts: bool = False) -> Protection:
    """The list of mounts is long on a host with many pods, so it is read only where it matters."""
    ours = {}
    for unit, path in drop_in_paths(machine):
        text = machine.read(path) or ""
        setting = re.search(r"^MemoryMin=([0-9]{1,20})", text, re.MULTILINE)
        ours[unit] = DropIn(path, int(setting[1]) if setting else 0, "DefaultMemoryMin=" in text)
    slices = (name for name in machine.folders(MOUNT) if name.endswith(".slice"))
    in_force = {unit: amount for unit in slices if (amount := kernel_value(machine, f"/{unit}")) is not None}
    options = mount_options(machine) if ours or mounts else None
    return Protection(ours, in_force, options is None or RECURSIVE in options.split(","))


def drop_in_paths(machine: Machine) -> list[tuple[str, str]]:
    """Each of our files, after its slice."""
    units = (name.removesuffix(".d") for name in machine.folders(DROP_IN_FOLDER) if name.endswith(".slice.d"))
    paths = ((unit, drop_in_path(unit, name)) for unit in units for name in (_YIELDING, _OUTRANKING))
    return [(unit, path) for unit, path in paths if machine.exists(path)]


def kernel_value(machine: Machine, cgroup: str) -> int | None:
    path = f"{MOUNT}{cgroup}/memory.min"
    return NO_MEMORY_LIMIT if machine.value(path) == "max" else machine.number(path)


def mount_options(machine: Machine) -> str | None:
    found = re.search(rf"^\S+ {MOUNT} cgroup2 ([\w,]+)", machine.read(MOUNTS) or "", re.MULTILINE)
    return found[1] if found else None


def set_by_others(machine: Machine, unit: str) -> int | None:
    """What a unit's other files give it. None where they say nothing."""
    values = [line.value for line in own_lines(machine, unit) if line.key == "MemoryMin"]
    if not values:
        return None
    if values[-1] == "infinity":
        return NO_MEMORY_LIMIT
    return sum(_bytes(machine, float(number), suffix) for number, suffix in _SIZE.findall(values[-1]))


def _bytes(machine: Machine, number: float, suffix: str) -> int:
    if suffix != "%":
        return int(number * (1 << 10 * " KMGTPE".index(suffix or " ")))
    memory = read_memory(machine)
    return int(memory.total * number / 100) if memory else 0
