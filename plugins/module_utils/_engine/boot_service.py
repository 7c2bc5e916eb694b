# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The systemd service that applies the split again after a boot or a kubelet start, and the concerns' own units."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from .._concerns.registry import CONCERNS
from .._core.changes import FILE, Change
from .._core.declaration import Applied
from .._host.host import Host
from .._system import files, installation, program, systemd
from .._system.installation import installed_units, unit_path
from .._system.machine import Machine
from .._system.program import Unit

_RUNNING = "service"


def wanted_units(machine: Machine, host: Host, kept: Mapping[str, Applied]) -> list[Unit]:
    asking = ((each, kept[area]) for each in CONCERNS for area in each.unit_areas or (each.area,) if area in kept)
    own = (unit for concern, applied in asking for unit in concern.units(machine, host, applied))
    triggers = [host.kubelet_unit, *systemd.installed_services(machine, systemd.RUNTIME_UNITS)]
    return [_main_unit(triggers), *dict.fromkeys(own)]


def pending_changes(machine: Machine, units: Sequence[Unit]) -> list[Change]:
    if not machine.live:  # A copy of a host has neither its interpreter nor the program.
        return []
    staying = [*(unit.name for unit in units), *(name for concern in CONCERNS for name in concern.lasting_units)]
    obsolete = [path for path in installed_units(machine) if path not in map(unit_path, staying)]
    changes = [*files.file_changes(machine, dict.fromkeys(obsolete)), *installation.missing(machine, units)]
    for unit in units:
        if unit.resident and (state := systemd.show(machine, unit.name, "ActiveState")["ActiveState"]) != "active":
            changes.append(Change(_RUNNING, unit.name, state, "active"))
    return changes


def foreseen_changes(machine: Machine, host: Host, kept: Mapping[str, Applied]) -> list[Change]:
    """For a plan from a copy of a host: the files that would come and go. Their text cannot be compared there."""
    if machine.live:
        return []
    wanted, recorded = _paths(machine, host, kept), _paths(machine, host, host.kept) if host.applied else []
    # A copy that does not list our units is taken to have what its record calls for.
    is_listed = machine.exists(unit_path(systemd.BOOT_SERVICE))
    present = [path for path in (*wanted, *recorded) if machine.exists(path)] if is_listed else []
    present += [path for path in recorded if not (is_listed and posixpath.dirname(path) == systemd.DROP_IN_FOLDER)]
    lasting = [unit_path(name) for concern in CONCERNS for name in concern.lasting_units]
    return [
        *(Change(FILE, path, None, "ours\n") for path in wanted if path not in present),
        *(Change(FILE, path, "ours\n", None) for path in recorded if path in present and path not in wanted + lasting),
    ]


def new_services(changes: Sequence[Change]) -> list[str]:
    paths = (change.target for change in changes if change.kind == FILE and change.before is None)
    return [posixpath.basename(path) for path in paths if path.endswith(".service")]


def removal_changes(machine: Machine) -> list[Change]:
    packed = [installation.program_change("the program\n", None)] if machine.exists(program.PATH) else []
    return [*files.file_changes(machine, dict.fromkeys(installed_units(machine))), *packed]


def start_residents(machine: Machine, units: Sequence[Unit], changes: Sequence[Change]) -> None:
    changed = {change.target for change in changes}
    for unit in units:
        if unit.resident and changed & {unit.name, unit_path(unit.name), program.PATH}:
            systemd.systemctl(machine, "restart", unit.name)


def remove(machine: Machine) -> None:
    installation.remove_units(machine, installed_units(machine))
    files.put(machine, program.PATH, None)
    systemd.reload(machine)


def _paths(machine: Machine, host: Host, kept: Mapping[str, Applied]) -> list[str]:
    return [*dict.fromkeys(unit_path(unit.name) for unit in wanted_units(machine, host, kept)), program.PATH]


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
