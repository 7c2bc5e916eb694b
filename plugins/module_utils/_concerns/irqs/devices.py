# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Devices whose IRQs have CPUs of their own."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ..._core import inputs
from ..._core.cpuset import CpuSet
from ..._core.devices import Device, unknown_device, whole_address
from ..._core.errors import Refusal, quoted
from ..._host.host import Host
from ..._host.irqs.model import Irq
from ..._system import files, record, stored
from ..._system.devices import read_devices
from ..._system.machine import Machine

OPTION = "irq_devices"
_GIVEN = "/run/coresplit/irq-devices.json"


def read_option(value: object, name: str) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key.strip() for key in value):
        raise Refusal(
            f'{name} {quoted(value)} is not a map of device to CPUs. Write it like {{ens1f0: "6-7"}}, '
            "with a PCI address in quotes."
        )
    return {key.strip(): str(inputs.cpu_list(cpus, f"{name}[{key}]")) for key, cpus in value.items()}


def as_choices(settings: Mapping[str, Any], host: Host) -> list[dict[str, str]]:
    """For irq_affinity's `devices`, where the first match wins. A map may be reordered, so the narrowest leads."""
    return _narrowest_first(settings.get(OPTION, {}), host.irqs, host.devices)


def last_given(machine: Machine, irqs: Collection[Irq]) -> list[dict[str, str]]:
    """The `devices` of the last call since boot that had any, or else those of the recorded declaration."""
    if found := stored.load(machine, _GIVEN, 1, lambda data: list(data["devices"]), "Remove it, or give devices."):
        return found
    kept = record.load(machine).kept.get("irqs")
    given = read_option(kept.options.get(OPTION, {}), OPTION) if kept else {}
    return _narrowest_first(given, irqs, read_devices(machine)) if given else []


def remember(machine: Machine, choices: Iterable[Mapping[str, Any]]) -> None:
    """The kernel does not tell a device's own CPUs from any other mask."""
    plain = [{"name": str(each["name"]), "cpus": str(inputs.cpu_list(each["cpus"], "cpus"))} for each in choices]
    text = json.dumps({"version": 1, "devices": plain}) if plain else None
    if machine.read(_GIVEN) != text:
        files.put(machine, _GIVEN, text)


def check(settings: Mapping[str, Any], host: Host, prefix: str) -> None:
    for pattern, cpus in settings.get(OPTION, {}).items():
        inputs.online_cpus(cpus, f"{prefix}{OPTION}[{pattern}]", host.topology.online)
        if not _named(pattern, host.devices) and not matching(pattern, host.irqs, host.devices):
            advice = "A name from /proc/interrupts serves too."
            raise Refusal(f"{unknown_device(pattern, host.devices, prefix + OPTION)} {advice}")


def matching(pattern: str, irqs: Iterable[Irq], devices: Mapping[str, Device]) -> list[Irq]:
    numbers, names = owned(pattern, devices), {irq: (str(irq.number), *irq.devices) for irq in irqs}
    found = _names_for(pattern, {name for each in names.values() for name in each})
    return [irq for irq, each in names.items() if irq.number in numbers or not found.isdisjoint(each)]


def owned(pattern: str, devices: Mapping[str, Device]) -> set[int]:
    """The IRQs of whole devices. Many drivers name theirs after neither the interface nor the address."""
    return {number for device in _named(pattern, devices) for number in device.irqs}


def declared_cpus(settings: Mapping[str, Any], host: Host) -> dict[Irq, CpuSet]:
    irqs, choices = host.irqs, reversed(as_choices(settings, host))
    return {irq: CpuSet.parse(each["cpus"]) for each in choices for irq in matching(each["name"], irqs, host.devices)}


def _narrowest_first(
    given: Mapping[str, str], irqs: Collection[Irq], devices: Mapping[str, Device]
) -> list[dict[str, str]]:
    names = sorted(given, key=lambda name: (len(matching(name, irqs, devices)), name))
    return [{"name": name, "cpus": given[name]} for name in names]


def _named(pattern: str, devices: Mapping[str, Device]) -> list[Device]:
    """Wildcards match interfaces, and not addresses: `*1` is meant for `eth1`."""
    if address := whole_address(pattern):
        return [devices[address]] if address in devices else []
    return [devices[name] for name in _names_for(pattern, [name for name in devices if not whole_address(name)])]


def _names_for(pattern: str, names: Collection[str]) -> set[str]:
    """Many names have brackets, as `vfio-msix[1]` does, so they stand for a choice only where nothing else matches."""
    if pattern in names:
        return {pattern}
    spellings = (pattern.replace("[", "[[]"), pattern)
    return next(filter(None, ({name for name in names if fnmatchcase(name, each)} for each in spellings)), set())
