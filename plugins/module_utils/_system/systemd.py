# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asking systemd to do things."""

from __future__ import annotations

from collections.abc import Iterable

from .machine import Machine, decode

UNIT_FOLDERS = ("/etc/systemd/system", "/run/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")
RUNTIME_UNITS = ("containerd.service", "crio.service", "docker.service")
DROP_IN_FOLDER = "/etc/systemd/system"
HEADER = "# Written by coresplit.aio. `ansible-playbook coresplit.aio.reset` removes it.\n"
BOOT_SERVICE = "coresplit.service"


def is_running(machine: Machine) -> bool:
    return machine.is_folder("/run/systemd/system")


def is_installed(machine: Machine, unit: str) -> bool:
    return any(machine.exists(f"{folder}/{unit}") for folder in UNIT_FOLDERS)


def installed_services(machine: Machine, units: Iterable[str]) -> list[str]:
    return [unit for unit in units if unit.endswith(".service") and is_installed(machine, unit)]


def reload(machine: Machine) -> None:
    if is_running(machine):
        systemctl(machine, "daemon-reload")


def systemctl(machine: Machine, *arguments: str) -> str:
    return decode(machine.run(["systemctl", *arguments]))


def show(machine: Machine, unit: str, *properties: str) -> dict[str, str]:
    lines = systemctl(machine, "show", "--property=" + ",".join(properties), "--", unit).splitlines()
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def set_property(machine: Machine, unit: str, *assignments: str) -> None:
    """Until the next boot. A direct write to the cgroup would last only until the next reload."""
    systemctl(machine, "set-property", "--runtime", "--", unit, *assignments)


def reapply_split(machine: Machine) -> None:
    """Have the boot service, if there is one, mend what a kubelet start has reset. Call it without the lock."""
    if is_installed(machine, BOOT_SERVICE):
        machine.run(["systemctl", "restart", "--no-block", BOOT_SERVICE], check=False)
