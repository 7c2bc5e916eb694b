# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""PCI devices and the network interfaces on them, from sysfs."""

from __future__ import annotations

from collections.abc import Mapping

from .._core.devices import Device
from .machine import Machine

PCI_DEVICES = "/sys/bus/pci/devices"
_INTERFACES = "/sys/class/net"
_LOWER = "lower_"


def read_devices(machine: Machine) -> dict[str, Device]:
    """By interface name, and by PCI address. A bond, a VLAN or Hyper-V's NIC has the IRQs of the interfaces below."""
    own = {
        name: Device(
            machine.number(f"{folder}/numa_node"),
            frozenset(int(number) for number in machine.entries(f"{folder}/msi_irqs") if number.isdecimal()),
        )
        for name, folder in _folders(machine).items()
    }
    lowers = {name: _lowers(machine, name) for name in machine.entries(_INTERFACES)}
    found = dict(own)
    for name in lowers:
        if not (name in own and own[name].irqs) and (below := _devices_below(name, lowers, own)):
            nodes = {device.node for device in below}
            node = own[name].node if name in own else None
            irqs = frozenset(number for device in below for number in device.irqs)
            found[name] = Device(nodes.pop() if node is None and len(nodes) == 1 else node, irqs)
    return found


def irq_files(machine: Machine) -> list[str]:
    """Only their names count, so `read_devices` opens none of them."""
    folders = (f"{folder}/msi_irqs" for folder in _folders(machine).values())
    return [f"{folder}/{number}" for folder in folders for number in machine.entries(folder)]


def _lowers(machine: Machine, name: str) -> list[str]:
    return [each.removeprefix(_LOWER) for each in machine.entries(f"{_INTERFACES}/{name}") if each.startswith(_LOWER)]


def _devices_below(name: str, lowers: Mapping[str, list[str]], own: Mapping[str, Device]) -> list[Device]:
    names = [name]
    for each in names:  # The list grows as it is walked.
        names += [lower for lower in lowers.get(each, ()) if lower not in names]
    return [own[each] for each in names[1:] if each in own]


def _folders(machine: Machine) -> dict[str, str]:
    folders = {}
    for name in machine.entries(_INTERFACES):
        if machine.is_folder(device := f"{_INTERFACES}/{name}/device"):
            # A virtio device sits below the PCI function that has its node and its IRQs.
            folders[name] = f"{device}/.." if machine.exists(f"{device}/features") else device
    return {**folders, **{address: f"{PCI_DEVICES}/{address}" for address in machine.entries(PCI_DEVICES)}}
