# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The CPUs that systemd's files give a unit: by a mask, by a command that sets one, or by a cpuset."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .._core.cpuset import NO_CPUS, CpuSet
from .._core.errors import Refusal
from .._core.tuning import Assignment, UnitCpus
from .machine import Machine
from .units import read_unit

# Not /run/systemd/transient, which has a unit for each container.
_INSTALLED = (
    *("/etc/systemd/system.control", "/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator"),
    *("/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"),
)
_OURS = "coresplit"  # In the name of each of our drop-ins.
_HINT = re.compile(rb"CPUAffinity|AllowedCPUs|taskset|numactl")
_TASKSET = re.compile(
    r"\btaskset(?P<options>(?: +(?:-[apc]+|--(?:all-tasks|pid|cpu-list)))*)"
    r" +(?P<cpus>(?:0x)?[0-9a-fA-F][0-9a-fA-F,:-]*) "
)
_NUMACTL = re.compile(
    r"\bnumactl(?: +\S+)*? +(?P<option>-[CN]|--physcpubind|--cpunodebind)[ =]*(?P<cpus>[0-9][0-9,-]*) "
)
COMMANDS = ("ExecStart", "ExecStartPost")


def mask_settings(lines: Sequence[Assignment]) -> list[Assignment]:
    """What gives a unit's main process, or PID 1, a mask. Of a command line only those words are kept."""
    commands = (replace(each, value=mask_command(each.value)) for key in COMMANDS for each in in_force(lines, key))
    return [*in_force(lines, "CPUAffinity"), *(each for each in commands if each.value)]


def mask_command(line: str) -> str:
    """The words of a command line that set a mask, in one spelling. Empty if it sets none."""
    if match := _TASKSET.search(f"{line} "):
        return f"taskset {'-c ' if 'c' in match['options'] else ''}{match['cpus']}"
    if match := _NUMACTL.search(f"{line} "):
        return f"numactl {'-C' if match['option'] in ('-C', '--physcpubind') else '-N'} {match['cpus']}"
    return ""


def in_force(lines: Iterable[Assignment], key: str) -> list[Assignment]:
    """Assignments accumulate, and an empty one resets."""
    found: list[Assignment] = []
    for line in lines:
        if line.key == key:
            found = [*found, line] if line.value else []
    return found


def cpus_of(settings: Iterable[Assignment]) -> CpuSet:
    """Empty for a NUMA node's CPUs, and for what systemd would not understand either."""
    return CpuSet.union(map(_cpus, settings))


def own_lines(machine: Machine, unit: str) -> list[Assignment]:
    """A unit's files without our drop-ins."""
    with contextlib.suppress(Refusal):  # systemd does not load a unit that it cannot parse.
        return [line for line in read_unit(machine, unit) if _OURS not in line.path.rpartition("/")[2]]
    return []


def read_unit_cpus(machine: Machine) -> tuple[UnitCpus, ...]:
    """Every installed service and slice that names CPUs."""
    found = []
    for unit in sorted(set(_candidates(machine))):
        # What `set-property --runtime` wrote may be ours.
        lines = [line for line in own_lines(machine, unit) if not line.path.startswith("/run/systemd/system.control/")]
        is_installed = unit.endswith(".slice") or any(not line.path.endswith(".conf") for line in lines)
        # A command's own mask replaces systemd's.
        masks = mask_settings(lines)
        settings = [each for each in masks if each.key in COMMANDS] or masks or in_force(lines, "AllowedCPUs")
        if is_installed and (cpus := cpus_of(settings)):
            parent = next((line.value for line in reversed(lines) if line.key == "Slice"), "")
            found.append(UnitCpus(unit, cpus, tuple(settings), parent or "system.slice"))
    return tuple(found)


def _candidates(machine: Machine) -> Iterator[str]:
    """Units with a file that mentions a setting. That spares parsing hundreds."""
    for folder in _INSTALLED:
        if folder.startswith("/lib/") and machine.link("/lib"):
            continue
        for name in machine.entries(folder):
            unit, path = name.removesuffix(".d"), f"{folder}/{name}"
            if unit.endswith((".service", ".slice")):
                paths = [f"{path}/{each}" for each in machine.entries(path)] if unit != name else [path]
                if any(_HINT.search(_content(machine, each)) for each in paths):
                    yield unit


def _content(machine: Machine, path: str) -> bytes:
    with contextlib.suppress(Refusal):  # Without root, some units are unreadable.
        return machine.read_bytes(path) or b""
    return b""


def _cpus(setting: Assignment) -> CpuSet:
    words = setting.value.replace('"', "").split()
    with contextlib.suppress(Refusal):
        if setting.key not in COMMANDS:
            return CpuSet.parse(",".join(words))
        if len(words) == 2:
            return CpuSet.parse_mask(words[1].removeprefix("0x"))
        if words[1] != "-N":
            return CpuSet.parse(words[2])
    return NO_CPUS
