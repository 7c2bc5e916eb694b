# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read what else places tasks: the kernel's command line, TuneD's profile and systemd's masks."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from .._core import kernel_arguments
from .._core.cgroups import contains_pods, in_machine_slice
from .._core.errors import Refusal
from .._core.tuning import PLACING_KEYS, RIVAL_KEYS, Assignment, Tuning
from .._system.machine import Machine
from .._system.systemd import RUNTIME_UNITS
from .._system.unit_cpus import mask_settings
from .._system.units import read_manager, read_unit
from .host import Host

GRUB_FRAGMENT = "/etc/default/grub.d/zz-coresplit.cfg"  # Last, since a cloud image's fragment overwrites the variable.
TUNED_COMMAND_LINE = "/etc/tuned/bootcmdline"
_CPUS = "/sys/devices/system/cpu"
_COMMAND_LINE_SETTING = re.compile(r"(?m)^[ \t]*(?:export[ \t]+)?(GRUB_CMDLINE_LINUX\w*|TUNED_BOOT_CMDLINE)=(.*)")
_ISOLATING = re.compile(r"\b(?:isolcpus|nohz[_-]full|rcu[_-]nocbs|irqaffinity)=[\w,:/-]+")
_PROFILE_FOLDERS = ("/etc/tuned/profiles", "/etc/tuned", "/usr/lib/tuned/profiles", "/usr/lib/tuned")
_PROFILE_NAME = re.compile(r"\w[\w.-]*")
_MAX_PROFILES = 32
# By a file that marks each.
_GRUB_TOOLS = {"/etc/debian_version": "update-grub", "/etc/redhat-release": "grubby"}
_OTHER_TOOLS = {"/etc/kernel/proxmox-boot-uuids": "proxmox-boot-tool", "/etc/kernel/cmdline": "kernel-install"}


def read_tuning(machine: Machine, host: Host | None = None) -> Tuning:
    tuned = _tuned(machine)
    tuning = Tuning(machine.value("/proc/cmdline"), tuple(_placing(tuned)), tuned_rivals=_rivals(tuned))
    at_boot = tuning.boot_argument("systemd.cpu_affinity")
    affinities = [Assignment("/proc/cmdline", "", "systemd.cpu_affinity", at_boot)] if at_boot else []
    for unit in dict.fromkeys((None, *RUNTIME_UNITS, *(_runtime_units(host) if host else ()))):
        with contextlib.suppress(Refusal):  # systemd skips a file that it cannot parse, too.
            affinities += mask_settings(read_unit(machine, unit) if unit else read_manager(machine))
    return replace(
        tuning,
        affinities=tuple(dict.fromkeys(affinities)),
        boot_tool=boot_tool(machine),
        boot_settings=tuple(_boot_settings(machine)) if _ISOLATING.search(tuning.command_line or "") else (),
        shows_isolation=machine.exists(f"{_CPUS}/isolated"),
        can_be_tickless=can_be_tickless(machine),
    )


def boot_tool(machine: Machine) -> str:
    if machine.exists("/run/ostree-booted"):
        return "rpm-ostree"
    tools = _OTHER_TOOLS if booted_without_grub(machine) else _GRUB_TOOLS
    return next((tool for path, tool in tools.items() if machine.exists(path)), "")


def booted_without_grub(machine: Machine) -> bool:
    """GRUB always adds BOOT_IMAGE. A copy of a host may have kept none of the words that tell."""
    keys = set(map(kernel_arguments.key, kernel_arguments.words(machine.value("/proc/cmdline"))))
    return "BOOT_IMAGE" not in keys and (machine.live or not keys.isdisjoint(("root", "initrd")))


def can_be_tickless(machine: Machine) -> bool:
    """A kernel built without that mode has no such file. A copy of a host that lacks both files does not tell."""
    return machine.exists(f"{_CPUS}/nohz_full") or not machine.exists(f"{_CPUS}/isolated")


def captured_settings(machine: Machine) -> dict[str, str]:
    """The files that the command line comes from, with only their isolation arguments."""
    files: dict[str, str] = {}
    for each in _boot_settings(machine):
        files[each.path] = files.get(each.path, "") + f'{each.key}="{each.value}"\n'
    return files


def _boot_settings(machine: Machine) -> Iterator[Assignment]:
    with contextlib.suppress(Refusal):  # Only a fix is the worse for a file that cannot be read.
        fragments = [f"/etc/default/grub.d/{name}" for name in machine.entries("/etc/default/grub.d")]
        for path in (TUNED_COMMAND_LINE, "/etc/default/grub", *(each for each in fragments if each.endswith(".cfg"))):
            for name, text in _COMMAND_LINE_SETTING.findall(machine.read(path) or ""):
                if words := _ISOLATING.findall(text):
                    yield Assignment(path, "", name, " ".join(words))


def _runtime_units(host: Host) -> Iterator[str]:
    """Whatever they are called."""
    if host.kubelet and host.kubelet.traits.starts_runtime:
        yield host.kubelet.unit
    for process in host.processes or ():
        if process.is_runtime and not contains_pods(process.cgroup) and not in_machine_slice(process.cgroup):
            yield from (unit for unit in process.units[-1:] if unit.endswith(".service"))


def _placing(lines: list[Assignment]) -> Iterator[Assignment]:
    return (line for line in lines if line.key in PLACING_KEYS and line.value)


def _rivals(lines: list[Assignment]) -> tuple[Assignment, ...]:
    strongest = {(line.section, line.key): line for line in reversed(lines) if line.key in RIVAL_KEYS}
    switches = (line for line in strongest.values() if line.key == "enabled")
    off = {line.section for line in switches if line.value.lower() not in ("true", "1")}
    return tuple(line for line in reversed(strongest.values()) if line.value and line.section not in off)


def _tuned(machine: Machine) -> list[Assignment]:
    """The active profiles' lines. A profile comes before those that it overrides."""
    profiles = _PROFILE_NAME.findall(machine.read("/etc/tuned/active_profile") or "")[:_MAX_PROFILES][::-1]
    found = []
    for profile in profiles:  # The list grows with each profile's includes.
        paths = [f"{folder}/{profile}/tuned.conf" for folder in _PROFILE_FOLDERS]
        # A profile in /etc that includes its own name builds on the packaged one, so all are read.
        for line in (line for path in paths for line in _assignments(machine, path)):
            if (line.section, line.key) == ("main", "include"):
                included = dict.fromkeys(reversed(_PROFILE_NAME.findall(line.value)))
                profiles += [name for name in included if name not in profiles][: _MAX_PROFILES - len(profiles)]
            elif line.section != "variables":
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
