# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""NICs and their queues, through sysfs and ethtool."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ..._core.devices import whole_address
from ..._core.errors import Failure, Refusal, quoted
from ..._system import stored
from ..._system.machine import Machine, decode

SNAPSHOT = "/coresplit/nic-queues.json"  # What a capture has in place of ethtool's answers.
_VERSION = 1
_INTERFACES = "/sys/class/net"
_PROGRAMS = [f"{prefix}/{folder}/ethtool" for prefix in ("/usr", "/usr/local", "") for folder in ("sbin", "bin")]
_COUNT = re.compile(r"(?m)^(RX|TX|Combined):\s+([1-9][0-9]{0,8})\s*$")
_SETTING = re.compile(r"combined [0-9]+|rx [0-9]+ tx [0-9]+")
_LINK_SECONDS = 60  # Time for a switch port to negotiate again.


@dataclass(frozen=True)
class Interface:
    is_hardware: bool = False
    is_virtual_function: bool = False
    address: str = ""
    lowers: tuple[str, ...] = ()  # Of a bond, a VLAN or a bridge.


@dataclass(frozen=True)
class Queues:
    """By ethtool's kind: combined, or else rx and tx. Both are empty where the driver cannot change them."""

    current: Mapping[str, int] = field(default_factory=dict)
    most: Mapping[str, int] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        """As ethtool takes it, like `combined 4`."""
        return " ".join(f"{kind} {count}" for kind, count in self.current.items())


@dataclass(frozen=True)
class Nics:
    """It reads nothing until it is asked, so a host that does not set the option pays nothing."""

    machine: Machine = field(compare=False)
    _queues: dict[str, Queues] = field(default_factory=dict, compare=False)

    @property
    def is_known(self) -> bool:
        """A capture from before 2.0.0 has no snapshot."""
        return self.machine.live or self._captured is not None or self.has_ethtool

    @cached_property
    def has_ethtool(self) -> bool:
        return self._captured[0] if self._captured else any(map(self.machine.exists, _PROGRAMS))

    @cached_property
    def interfaces(self) -> Mapping[str, Interface]:
        if self._captured:
            return self._captured[1]
        return {name: _interface(self.machine, name) for name in self.machine.entries(_INTERFACES)}

    def queues(self, name: str) -> Queues:
        if self._captured:
            return self._captured[2].get(name, Queues())
        if name not in self._queues:
            self._queues[name] = read_queues(self.machine, name)
        return self._queues[name]

    def snapshot(self, named: Collection[str]) -> str:
        """Each pod has an interface, so a virtual one is asked for its queues only if it is named."""
        asked = [name for name, each in self.interfaces.items() if each.is_hardware or name in named]
        interfaces = {name: asdict(each) for name, each in self.interfaces.items()}
        queues = {name: asdict(self.queues(name)) for name in asked if self.has_ethtool}
        return json.dumps(
            {"version": _VERSION, "ethtool": self.has_ethtool, "interfaces": interfaces, "queues": queues}
        )

    @cached_property
    def _captured(self) -> tuple[bool, dict[str, Interface], dict[str, Queues]] | None:
        if self.machine.live:
            return None
        return stored.load(self.machine, SNAPSHOT, _VERSION, _from_snapshot, "Make the capture again.")


def read_queues(machine: Machine, name: str) -> Queues:
    limits, _, settings = decode(machine.run(["ethtool", "-l", name], check=False)).partition("Current hardware")
    most, current = ({kind.lower(): int(count) for kind, count in _COUNT.findall(part)} for part in (limits, settings))
    kinds = ("combined",) if "combined" in current else ("rx", "tx")
    if not all(kind in most and kind in current for kind in kinds):
        return Queues()
    return Queues({kind: current[kind] for kind in kinds}, {kind: most[kind] for kind in kinds})


def set_queues(machine: Machine, name: str, setting: str, before: str) -> None:
    """It returns once the link is back, so the two members of a bond are never down together."""
    if not _SETTING.fullmatch(setting):
        raise Refusal(f'The queues {quoted(setting)} of {name} are not a count. Write them like "combined 4".')
    had_link = _has_link(machine, name)
    try:
        machine.run(["ethtool", "-L", name, *setting.split()])
    except Failure as error:
        raise Failure(
            f"{error} A driver refuses to drop a queue that its RSS table, a flow rule or an AF_XDP socket uses: "
            f"see `ethtool -x {name}` and `ethtool -n {name}`."
        ) from None
    if (now := read_queues(machine, name).setting) != setting:
        fault = f'has "{now}"'
    elif had_link and not _link_returns(machine, name):
        fault = f"had no link for {_LINK_SECONDS} seconds"
    else:
        return
    machine.run(["ethtool", "-L", name, *before.split()], check=False)
    raise Failure(f'{name} {fault} after it was given "{setting}", so it was given "{before}" again. See `dmesg`.')


def _has_link(machine: Machine, name: str) -> bool:
    return machine.value(f"{_INTERFACES}/{name}/carrier") == "1"


def _link_returns(machine: Machine, name: str) -> bool:
    for _ in range(_LINK_SECONDS):
        time.sleep(1)  # Before the first look too, since a driver may report the loss late.
        if _has_link(machine, name):
            return True
    return False


def _interface(machine: Machine, name: str) -> Interface:
    folder = f"{_INTERFACES}/{name}"
    entries = machine.entries(folder)
    if "device" not in entries:
        return Interface(lowers=tuple(each.removeprefix("lower_") for each in entries if each.startswith("lower_")))
    parts = f"{machine.link(folder)}/{machine.link(f'{folder}/device')}".split("/")
    address = next(filter(None, map(whole_address, reversed(parts))), "")
    return Interface(True, machine.exists(f"{folder}/device/physfn"), address)


def _from_snapshot(data: Mapping[str, Any]) -> tuple[bool, dict[str, Interface], dict[str, Queues]]:
    def counts(given: Mapping[str, Any]) -> dict[str, int]:
        return {kind: int(count) for kind, count in given.items()}

    interfaces = {
        name: Interface(**{**each, "lowers": tuple(map(str, each["lowers"]))})
        for name, each in data["interfaces"].items()
    }
    queues = {name: Queues(counts(each["current"]), counts(each["most"])) for name, each in data["queues"].items()}
    return bool(data["ethtool"]), interfaces, queues
