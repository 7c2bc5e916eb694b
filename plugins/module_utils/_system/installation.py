# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts the boot program and its units on a host, and takes them off again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import filter as matching

from .._core.changes import ENABLED_UNIT, FILE, Change
from . import files, program, systemd, zipapp
from .machine import Machine, decode
from .program import Unit
from .systemd import DROP_IN_FOLDER, HEADER


def unit_path(name: str) -> str:
    return f"{DROP_IN_FOLDER}/{name}"


def missing(machine: Machine, units: Sequence[Unit]) -> list[Change]:
    """What it takes for these units to be installed and enabled, with this release's program."""
    changes = files.file_changes(machine, {unit_path(unit.name): HEADER + unit.text for unit in units})
    present = machine.read_bytes(program.PATH)
    if present != zipapp.build():
        changes.append(program_change("another program\n" if present else None, "the program\n"))
    for unit in units:
        target = re.search(r"^WantedBy=(\S+)", unit.text, re.MULTILINE)
        is_written = any(change.target == unit_path(unit.name) for change in changes)  # That enables it too.
        if target and not is_written and not machine.link(unit_path(f"{target[1]}.wants/{unit.name}")):
            changes.append(Change(ENABLED_UNIT, unit.name, None, "enabled"))
    return changes


def program_change(before: str | None, after: str | None) -> Change:
    """Words stand in for its bytes."""
    return Change(FILE, program.PATH, before, after)


def install(machine: Machine, changes: Sequence[Change]) -> None:
    # The program first, so that no unit ever names a command that it lacks.
    if any(change.target == program.PATH for change in changes):
        files.put(machine, program.PATH, decode(zipapp.build()))
    units = {change.target: change.after for change in changes if change.kind == FILE and change.target != program.PATH}
    remove_units(machine, [path for path, text in units.items() if text is None])
    for path, text in units.items():
        if text is not None:
            files.put(machine, path, text)
    enabled = {change.target for change in changes if change.kind == ENABLED_UNIT}
    enabled.update(path.rpartition("/")[2] for path, text in units.items() if "[Install]" in (text or ""))
    if enabled:
        systemd.systemctl(machine, "reenable", *sorted(enabled))
    elif units:
        systemd.reload(machine)


def remove_units(machine: Machine, paths: Sequence[str]) -> None:
    if services := [path.rpartition("/")[2] for path in paths if "[Install]" in (machine.read(path) or "")]:
        systemd.systemctl(machine, "disable", "--now", "--no-reload", *services)
    for path in paths:
        if path.endswith(".conf"):
            files.remove_with_folder(machine, path)
        else:
            files.put(machine, path, None)


def installed_units(machine: Machine) -> list[str]:
    names = matching(machine.entries(DROP_IN_FOLDER), "coresplit*.service")
    for folder in matching(machine.folders(DROP_IN_FOLDER), "*.service.d"):
        names += [f"{folder}/{name}" for name in matching(machine.entries(unit_path(folder)), "coresplit-*.conf")]
    # An operator's own unit may have such a name.
    return [path for path in map(unit_path, names) if (machine.read(path) or "").startswith(HEADER)]
