# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The programs beside the kubelet that give containers their cpusets, and whose work is left alone."""

from __future__ import annotations

from ...._host.host import Host
from ...._host.kubelet.state import Kubelet
from ...._system.machine import Machine

_DRA_DRIVER = "the DRA CPU driver"
# By process name, which /proc cuts to 15 characters. NRI's socket is no sign: containerd 2 always has one.
_PROGRAMS = {
    "dracpu": _DRA_DRIVER,
    "nri-resource-po": "an NRI resource policy",
    "cri-resmgr": "CRI Resource Manager",
    "koordlet": "Koordinator",
    "katalyst-agent": "Katalyst",
}


def registered_writer(machine: Machine) -> str:
    """A driver's registration is there even while its pod restarts."""
    names = machine.entries(f"{Kubelet.root_dir}/plugins_registry")
    return _DRA_DRIVER if any(name.startswith(("dra.cpu-", "dra.cpu.")) for name in names) else ""


def running_writer(host: Host) -> str:
    found = (process for process in host.processes or () if process.name in _PROGRAMS and not process.is_users)
    return next((_PROGRAMS[process.name] for process in found), "")


def other_writer(host: Host) -> str:
    """For a host with the concerns' facts. Empty where there is none."""
    return host.facts.get("cpusets") or running_writer(host)
