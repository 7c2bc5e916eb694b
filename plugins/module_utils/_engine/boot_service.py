# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The systemd service that applies the split again after a boot or a kubelet start, and the concerns' own units."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import filter as matching

from .._concerns.registry import CONCERNS
from .._core.changes import FILE, Change
from .._core.host import Applied, Host
from .._system import files, program, systemd
from .._system.machine import Machine, decode
from .._system.program import Unit
from .._system.systemd import DROP_IN_FOLDER, HEADER
from . import zipapp

_ENABLED = "unit"
_RUNNING = "service"


def wanted_units(machine: Machine, host: Host, kept: Mapping[str, Applied]) -> list[Unit]:
    kubelet = host.kubelet.unit if host.kubelet else "kubelet.service"
    own = (unit for each in CONCERNS if each.area in kept for unit in each.units(machine, host, kept[each.area]))
    return [_main_unit([kubelet, *systemd.installed_services(machine, systemd.RUNTIME_UNITS)]), *own]


def pending_changes(machine: Machine, units: Sequence[Unit]) -> list[Change]:
    if not machine.live:  # A copy of a host has neither its interpreter nor the program.
        return []
    wanted = {**dict.fromkeys(_installed(machine)), **{_path(unit.name): HEADER + unit.text for unit in units}}
    changes = files.file_changes(machine, wanted)
    installed = machine.read_bytes(program.PATH)
    if installed != zipapp.build():
        changes.append(Change(FILE, program.PATH, "another program\n" if installed else None, "the program\n"))
    for unit in units:
        target = re.search(r"^WantedBy=(\S+)", unit.text, re.MULTILINE)
        if target and not machine.link(_path(f"{target[1]}.wants/{unit.name}")):
            changes.append(Change(_ENABLED, unit.name, "disabled", "enabled"))
        if unit.resident and (state := systemd.show(machine, unit.name, "ActiveState")["ActiveState"]) != "active":
            changes.append(Change(_RUNNING, unit.name, state, "active"))
    return changes


def removal_changes(machine: Machine) -> list[Change]:
    packed = [Change(FILE, program.PATH, "the program\n", None)] if machine.exists(program.PATH) else []
    return [*files.file_changes(machine, dict.fromkeys(_installed(machine))), *packed]


def install(machine: Machine, changes: Sequence[Change]) -> None:
    # The program first, so that no unit ever names a command that it lacks.
    if any(change.target == program.PATH for change in changes):
        files.put(machine, program.PATH, decode(zipapp.build()))
    units = {change.target: change.after for change in changes if change.kind == FILE and change.target != program.PATH}
    _remove(machine, [path for path, text in units.items() if text is None])
    for path, text in units.items():
        if text is not None:
            files.put(machine, path, text)
    enabled = {change.target for change in changes if change.kind == _ENABLED}
    enabled.update(path.rpartition("/")[2] for path, text in units.items() if "[Install]" in (text or ""))
    if enabled:
        systemd.systemctl(machine, "reenable", *sorted(enabled))
    elif units:
        systemd.reload(machine)


def start_residents(machine: Machine, units: Sequence[Unit], changes: Sequence[Change]) -> None:
    changed = {change.target for change in changes}
    for unit in units:
        if unit.resident and changed & {unit.name, _path(unit.name), program.PATH}:
            systemd.systemctl(machine, "restart", unit.name)


def remove(machine: Machine) -> None:
    _remove(machine, _installed(machine))
    files.put(machine, program.PATH, None)
    systemd.reload(machine)


def _remove(machine: Machine, paths: Sequence[str]) -> None:
    if services := [path.rpartition("/")[2] for path in paths if "[Install]" in (machine.read(path) or "")]:
        systemd.systemctl(machine, "disable", "--now", "--no-reload", *services)
    for path in paths:
        if path.endswith(".conf"):
            files.remove_with_folder(machine, path)
        else:
            files.put(machine, path, None)


def _installed(machine: Machine) -> list[str]:
    names = matching(machine.entries(DROP_IN_FOLDER), "coresplit*.service")
    for folder in matching(machine.folders(DROP_IN_FOLDER), "*.service.d"):
        names += [f"{folder}/{name}" for name in matching(machine.entries(_path(folder)), "coresplit-*.conf")]
    # An operator's own unit may have such a name.
    return [path for path in map(_path, names) if (machine.read(path) or "").startswith(HEADER)]


def _path(name: str) -> str:
    return f"{DROP_IN_FOLDER}/{name}"


def _main_unit(triggers: Sequence[str]) -> Unit:
    units = " ".join(triggers)
    text = f"""[Unit]
Description=Keep the split between platform and application cores
After={units}
PartOf={units}
StartLimitIntervalSec=0

[Service]
# Nothing waits for a simple service, so it cannot delay a boot.
Type=simple
ExecStart={program.command()}
SyslogIdentifier=coresplit

[Install]
WantedBy=multi-user.target {units}
"""
    return Unit(systemd.BOOT_SERVICE, text)
