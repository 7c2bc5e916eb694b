# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Open vSwitch, through ovs-vsctl."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.devices import whole_address
from ..._core.errors import MALFORMED, Failure, Refusal
from ..._system.machine import Machine, decode

MASK = "pmd-cpu-mask"
SNAPSHOT = "/coresplit/ovs.json"  # What a capture has in place of the database.
_SOCKET = "/run/openvswitch/db.sock"
_QUERY = "--format=json -- --columns=other_config list Open_vSwitch -- --columns=name,options list Interface"


@dataclass(frozen=True)
class Switch:
    mask: str | None = None  # As it is spelt in the database.
    ports: Mapping[str, str] = field(default_factory=dict)  # The device of each: a PCI address, or its own name.
    fault: str = ""  # Why it could not be read.

    @property
    def cpus(self) -> CpuSet:
        try:
            return CpuSet.parse_mask((self.mask or "0").lower().removeprefix("0x"))
        except Refusal:
            return NO_CPUS


def read(machine: Machine) -> Switch | None:
    """None where it does not run. A fault is kept, since most runs have no need of the switch."""
    try:
        if text := None if machine.live else machine.read(SNAPSHOT):
            data = json.loads(text)
            ports = {name: str(device) for name, device in data["ports"].items()}
            return Switch(data["mask"] and str(data["mask"]), ports, str(data["fault"]))
        return _ask(machine) if machine.exists(_SOCKET) else None
    except (Failure, Refusal, IndexError, *MALFORMED) as error:
        return Switch(fault=str(error))


def snapshot(switch: Switch) -> str:
    return json.dumps(asdict(switch), sort_keys=True)


def mask_of(cpus: CpuSet) -> str:
    return "0x" + cpus.mask().replace(",", "")


def set_mask(machine: Machine, mask: str | None) -> None:
    """It returns once ovs-vswitchd has taken the change up."""
    edit = ["remove", "Open_vSwitch", ".", "other_config", MASK]
    if mask is not None:
        edit = ["set", "Open_vSwitch", ".", f"other_config:{MASK}={json.dumps(mask)}"]
    machine.run(["ovs-vsctl", "--timeout=60", "--", *edit])


def _ask(machine: Machine) -> Switch:
    answer = decode(machine.run(["ovs-vsctl", "--timeout=10", *_QUERY.split()]))
    settings, interfaces = (json.loads(line)["data"] for line in answer.splitlines())
    ports = {}
    for name, (_map, options) in interfaces:
        ports[name] = whole_address(dict(options).get("dpdk-devargs", "").partition(",")[0]) or name
    return Switch(dict(settings[0][0][1]).get(MASK), ports)
