# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""PCI devices and the network interfaces on them, from sysfs."""

from __future__ import annotations

from .._core.devices import Device
from .machine import Machine

PCI_DEVICES = "/sys/bus/pci/devices"
_INTERFACES = "/sys/class/net"


def read_devices(machine: Machine) -> dict[str, Device]:
    """By interface name, and by PCI address."""
    return {
        name: Device(
            machine.number(f"{folder}/numa_node"),
            frozenset(int(number) for number in machine.entries(f"{folder}/msi_irqs") if number.isdecimal()),
        )
        for name, folder in _folders(machine).items()
    }


def irq_files(machine: Machine) -> list[str]:
    """Only their names count, so `read_devices` opens none of them."""
    folders = (f"{folder}/msi_irqs" for folder in _folders(machine).values())
    return [f"{folder}/{number}" for folder in folders for number in machine.entries(folder)]


def _folders(machine: Machine) -> dict[str, str]:
    folders = {}
    for name in machine.entries(_INTERFACES):
        if machine.is_folder(device := f"{_INTERFACES}/{name}/device"):
            # A virtio device sits below the PCI function that has its node and its IRQs.
            folders[name] = f"{device}/.." if machine.exists(f"{device}/features") else device
    return {**folders, **{address: f"{PCI_DEVICES}/{address}" for address in machine.entries(PCI_DEVICES)}}
