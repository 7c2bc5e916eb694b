# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The systemd service that applies the split again after a boot or a kubelet start, and the concerns' own units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._concerns.registry import CONCERNS
from .._core.changes import Change
from .._core.host import Applied, Host
from .._system import files, installation, program, systemd
from .._system.installation import installed_units, unit_path
from .._system.machine import Machine
from .._system.program import Unit

_RUNNING = "service"


def wanted_units(machine: Machine, host: Host, kept: Mapping[str, Applied]) -> list[Unit]:
    kubelet = host.kubelet.unit if host.kubelet else "kubelet.service"
    asking = ((each, kept[area]) for each in CONCERNS for area in each.unit_areas or (each.area,) if area in kept)
    own = (unit for concern, applied in asking for unit in concern.units(machine, host, applied))
    return [_main_unit([kubelet, *systemd.installed_services(machine, systemd.RUNTIME_UNITS)]), *dict.fromkeys(own)]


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
