# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""irqbalance as systemd runs it: its unit, and the environment file that has the last word."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ..._core.cpuset import CpuSet
from ..._formats import envfile
from ..._system import systemd
from ..._system.cgroups import MOUNT
from ..._system.machine import Machine
from ..._system.unit_command import is_local, read_command, variables
from . import irqbalance
from .model import Irqbalance

OWN_FILE = "/etc/coresplit-irqbalance.env"  # For a unit that reads no file which we could edit.
DROP_IN_NAME = "zz-environment-coresplit.conf"
DROP_IN = f"{systemd.HEADER}[Service]\nEnvironmentFile=-{OWN_FILE}\n"

_UNITS = ("irqbalance.service", "irqbalanced.service")  # The second is Yocto's.
_USUAL_FILES = ("/etc/sysconfig/irqbalance", "/etc/default/irqbalance")
_FIRST_PROCESSES = 3  # A wrapper may come before the program.


def drop_in_path(unit: str) -> str:
    return f"{systemd.DROP_IN_FOLDER}/{unit}.d/{DROP_IN_NAME}"


def read_irqbalance(machine: Machine) -> Irqbalance | None:
    running = _running_unit(machine)
    unit = running or next((unit for unit in _UNITS if systemd.is_installed(machine, unit)), None)
    usual = next(filter(machine.exists, _USUAL_FILES), None)
    if unit is None and usual is None:
        return None
    command = read_command(machine, unit or _UNITS[0])
    if command.words:
        path = _last_word(machine, command.environment_files)
    else:  # A copy of a host may lack the unit.
        path = usual or _USUAL_FILES[machine.exists("/etc/debian_version") or not machine.is_folder("/etc/sysconfig")]
    earlier = tuple(takewhile(path.__ne__, command.environment_files))
    assigned = variables(machine, replace(command, environment_files=earlier))
    inherited = {name: assigned[name][0] for name in irqbalance.VARIABLES if name in assigned}
    lists = (machine.value(f"/sys/devices/system/cpu/{name}") or "" for name in ("isolated", "nohz_full"))
    return Irqbalance(
        path=path,
        running=running is not None,
        banned=irqbalance.banned_cpus(machine.read(path) or "", path, inherited),
        isolated=CpuSet.union(CpuSet.parse(text) for text in lists if text != "(null)"),
        unit=unit or _UNITS[0],
        inherited=inherited,
        takes_arguments=not command.words or any(irqbalance.ARGUMENTS in word for word in command.words),
        runs_scripts=machine.value("/sys/fs/selinux/enforce") != "1",
    )


def _running_unit(machine: Machine) -> str | None:
    """Its cgroup answers as well as systemctl would, with no command."""
    for folder in (f"{MOUNT}/system.slice", f"{MOUNT}/systemd/system.slice"):
        units = [name for name in machine.folders(folder) if name.endswith(".service")]
        for unit in sorted(units, key=lambda name: name not in _UNITS):
            pids = re.findall("[0-9]+", machine.read(f"{folder}/{unit}/cgroup.procs") or "")[:_FIRST_PROCESSES]
            if any(unit in _UNITS or _is_irqbalance(machine, unit, pid) for pid in pids):
                return unit
    return None


def _is_irqbalance(machine: Machine, unit: str, pid: str) -> bool:
    """Anyone can give a cron job that name, so the unit must say so too."""
    is_named = (machine.read(f"/proc/{pid}/stat") or "").startswith(f"{pid} (irqbalance) ")
    return is_named and any("irqbalance" in word for word in (unit, *read_command(machine, unit).words))


def _last_word(machine: Machine, paths: Sequence[str]) -> str:
    """The file to edit: one under /etc that no later file overrides. One that exists is better than a new one."""
    editable = []
    for path in reversed(paths):
        has_settings = bool(envfile.parse(machine.read(path) or "", path).keys() & set(irqbalance.VARIABLES))
        if is_local(path) and (has_settings or "irq" in path):  # Any other may serve every service.
            editable.append(path)
        if has_settings:
            break
    return next(filter(machine.exists, editable), editable[0] if editable else OWN_FILE)
