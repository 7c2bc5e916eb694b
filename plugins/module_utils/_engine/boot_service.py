# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The systemd service that applies the split again after a boot or a kubelet start."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from .._concerns.cpusets.confinement import DROP_IN_FOLDER, HEADER, drop_in_path
from .._core.changes import FILE, Change
from .._system import cgroups, files, record, systemd
from .._system.machine import Machine, decode
from . import zipapp

PROGRAM = f"{record.FOLDER}/boot.pyz"
_UNIT = f"{DROP_IN_FOLDER}/{systemd.BOOT_SERVICE}"
_RELEASE = "coresplit-release.service"
_RECAPTURE = "coresplit-recapture.service"
_WAY_OUT = "coresplit-way-out.conf"


def pending_changes(machine: Machine, kubelet_unit: str, exempt_units: Sequence[str]) -> list[Change]:
    wanted: dict[str, str | None] = dict.fromkeys(_installed(machine))
    wanted[_UNIT] = _main_unit([kubelet_unit, *systemd.installed_services(machine, systemd.RUNTIME_UNITS)])
    if cgroups.version(machine) != "v2" and (exempt := systemd.installed_services(machine, exempt_units)):
        wanted.update(_way_out(cgroups.mount(machine, "cpuset"), exempt))
    if not machine.live:  # A copy of a host holds neither its interpreter nor the program.
        return []
    changes = files.file_changes(machine, wanted)
    installed = machine.read_bytes(PROGRAM)
    if installed != zipapp.build():
        changes.append(Change(FILE, PROGRAM, "another program\n" if installed else None, "the program\n"))
    if not machine.link(f"{DROP_IN_FOLDER}/multi-user.target.wants/{systemd.BOOT_SERVICE}"):
        changes.append(Change("unit", systemd.BOOT_SERVICE, "disabled", "enabled"))
    return changes


def removal_changes(machine: Machine) -> list[Change]:
    program = [Change(FILE, PROGRAM, "the program\n", None)] if machine.exists(PROGRAM) else []
    return [*files.file_changes(machine, dict.fromkeys(_installed(machine))), *program]


def install(machine: Machine, changes: Sequence[Change]) -> None:
    for change in changes:
        if change.target == PROGRAM:
            files.put(machine, PROGRAM, decode(zipapp.build()))
        elif change.kind == FILE:
            files.put(machine, change.target, change.after)
    systemd.systemctl(machine, "reenable", systemd.BOOT_SERVICE)


def remove(machine: Machine) -> None:
    if machine.exists(_UNIT):
        systemd.systemctl(machine, "disable", "--now", "--no-reload", systemd.BOOT_SERVICE)
    for path in _installed(machine):
        if path.endswith(_WAY_OUT):
            files.remove_with_folder(machine, path)
        else:
            files.put(machine, path, None)
    files.put(machine, PROGRAM, None)
    systemd.reload(machine)


def _installed(machine: Machine) -> list[str]:
    drop_ins = (f"{DROP_IN_FOLDER}/{name}/{_WAY_OUT}" for name in machine.folders(DROP_IN_FOLDER))
    paths = (_UNIT, f"{DROP_IN_FOLDER}/{_RELEASE}", f"{DROP_IN_FOLDER}/{_RECAPTURE}", *drop_ins)
    return [path for path in paths if machine.exists(path)]


def _command(*arguments: str) -> str:
    interpreter = sys.executable.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return " ".join([f'"{interpreter}"', "-I", PROGRAM, *arguments])


def _main_unit(triggers: Sequence[str]) -> str:
    units = " ".join(triggers)
    return f"""{HEADER}[Unit]
Description=Keep the split between platform and application cores
After={units}
PartOf={units}
StartLimitIntervalSec=0

[Service]
# Nothing waits for a simple service, so it cannot hold up a boot.
Type=simple
ExecStart={_command()}
SyslogIdentifier=coresplit

[Install]
WantedBy=multi-user.target {units}
"""


def _way_out(cpuset_root: str, exempt: Sequence[str]) -> dict[str, str]:
    """On v1 a service is born in PID 1's cpuset, where its own CPUAffinity may not even be allowed."""
    release = f"""{HEADER}[Unit]
Description=Let an exempt unit start outside the platform cpuset

[Service]
Type=oneshot
ExecStart=-/bin/sh -c "echo 1 > {cpuset_root}/cgroup.procs"
"""
    recapture = f"""{HEADER}[Unit]
Description=Return daemons to the platform cpuset once an exempt unit has started
StartLimitIntervalSec=0

[Service]
Type=simple
ExecStart={_command("daemons")}
SyslogIdentifier=coresplit
"""
    hook = f"""{HEADER}[Unit]
Wants={_RELEASE} {_RECAPTURE}
After={_RELEASE}
Before={_RECAPTURE} {systemd.BOOT_SERVICE}
"""
    units = {f"{DROP_IN_FOLDER}/{_RELEASE}": release, f"{DROP_IN_FOLDER}/{_RECAPTURE}": recapture}
    return {**units, **{drop_in_path(unit, _WAY_OUT): hook for unit in exempt}}
