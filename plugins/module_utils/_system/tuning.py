# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read what else places tasks: the kernel's command line, TuneD's profile and systemd's masks."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from .._core.cgroups import contains_pods, in_machine_slice
from .._core.errors import Refusal
from .._core.host import Host
from .._core.tuning import PLACING_KEYS, Assignment, Tuning
from .machine import Machine
from .systemd import RUNTIME_UNITS
from .unit_cpus import mask_settings
from .units import read_manager, read_unit

_PROFILE_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
_PROFILE_NAME = re.compile(r"\w[\w.-]*")
_MAX_PROFILES = 32
_BOOT_TOOLS = {
    "/run/ostree-booted": "rpm-ostree",
    "/etc/debian_version": "update-grub",
    "/etc/redhat-release": "grubby",
}


def read_tuning(machine: Machine, host: Host | None = None) -> Tuning:
    tuning = Tuning(machine.value("/proc/cmdline"), tuple(_tuned(machine)))
    at_boot = tuning.boot_argument("systemd.cpu_affinity")
    affinities = [Assignment("/proc/cmdline", "", "systemd.cpu_affinity", at_boot)] if at_boot else []
    for unit in dict.fromkeys((None, *RUNTIME_UNITS, *(_runtime_units(host) if host else ()))):
        with contextlib.suppress(Refusal):  # systemd skips a file that it cannot parse, too.
            affinities += mask_settings(read_unit(machine, unit) if unit else read_manager(machine))
    return replace(tuning, affinities=tuple(dict.fromkeys(affinities)), boot_tool=boot_tool(machine))


def boot_tool(machine: Machine) -> str:
    return next((tool for path, tool in _BOOT_TOOLS.items() if machine.exists(path)), "")


def _runtime_units(host: Host) -> Iterator[str]:
    """Whatever they are called."""
    if host.kubelet and host.kubelet.traits.starts_runtime:
        yield host.kubelet.unit
    for process in host.processes or ():
        if process.is_runtime and not contains_pods(process.cgroup) and not in_machine_slice(process.cgroup):
            yield from (unit for unit in process.units[-1:] if unit.endswith(".service"))


def _tuned(machine: Machine) -> list[Assignment]:
    profiles = _PROFILE_NAME.findall(machine.read("/etc/tuned/active_profile") or "")[:_MAX_PROFILES]
    found = []
    for profile in profiles:  # The list grows with each profile's includes.
        paths = [f"{folder}/{profile}/tuned.conf" for folder in _PROFILE_FOLDERS]
        # A profile in /etc that includes its own name builds on the packaged one, so all are read.
        for line in (line for path in paths for line in _assignments(machine, path)):
            if (line.section, line.key) == ("main", "include"):
                included = dict.fromkeys(_PROFILE_NAME.findall(line.value))
                profiles += [name for name in included if name not in profiles][: _MAX_PROFILES - len(profiles)]
            elif line.key in PLACING_KEYS and line.value and line.section != "variables":
                found.append(line)
    return found


def _assignments(machine: Machine, path: str) -> Iterator[Assignment]:
    section = ""
    for line in map(str.strip, (machine.read(path) or "").splitlines()):
        key, equals, value = line.partition("=")
        if line.startswith("["):
            section = line.strip("[]")
        elif equals and not line.startswith(("#", ";")):
            yield Assignment(path, section, key.strip(), value.strip())
