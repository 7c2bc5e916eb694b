# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the kubelet rejects in the kernel, and in the cgroups that it is told to use."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from ...._core.cgroups import is_within, slice_cgroup
from ...._core.errors import quoted
from ...._host.kubelet.state import PROTECTED_SYSCTLS, RESERVED_CGROUPS
from .start import RELEASES, Objection, Start, before, since

_ENFORCED = "enforceNodeAllocatable"
_COMPRESSIBLE = [f"{level}-compressible" for level in RESERVED_CGROUPS.values()]
_LEVELS = ("pods", "none", *RESERVED_CGROUPS.values(), *_COMPRESSIBLE)


def enforcement(start: Start) -> Iterator[Objection]:
    settings, levels = start.settings, start.settings.enforced
    for level in dict.fromkeys(levels):
        if level not in _LEVELS:
            yield start.objection(_ENFORCED, f"has {quoted(level)}", f"Choose from {', '.join(_LEVELS)}.")
        elif level in _COMPRESSIBLE:
            yield start.objection(_ENFORCED, f"has {level}, which {start.needs_release(32)}", "Remove it.", before(32))
        elif f"{level}-compressible" in levels:
            yield start.objection(_ENFORCED, f"has both {level} and {level}-compressible", "Keep one.")
        if levels.count(level) > 1:
            yield start.objection(_ENFORCED, f"has {quoted(level)} twice", "Keep one.", since(32))
    if "none" in levels and len(levels) > 1:
        yield start.objection(_ENFORCED, "has none beside other entries", "Keep none alone, or remove it.")
    if settings.values.get("cgroupsPerQOS") is False and levels:
        fault, fix = f"is false, but {_ENFORCED} is not empty", "Turn it on, or empty that list."
        yield start.objection("cgroupsPerQOS", fault, fix, before(30) if levels == ["none"] else RELEASES)


def names(start: Start) -> Iterator[Objection]:
    settings = start.settings
    for field, level in RESERVED_CGROUPS.items():
        named, enforced = settings.values.get(field), settings.enforces(level)
        if enforced and not named:
            yield start.objection(_ENFORCED, f"enforces {level}, but {field} is unset", f"Set it, or take {level} out.")
        elif enforced and not settings.mapping(reservation := field.removesuffix("Cgroup")):
            yield start.objection(_ENFORCED, f"enforces {level}, but {reservation} is empty", f"Take {level} out.")
        if named and settings.values.get("reservedSystemCPUs"):
            fault, fix = "cannot be set beside a list of reserved CPUs", "Remove it."
            if enforced:
                fault += f", and {settings.where(_ENFORCED)} enforces {level} on it"
                fix = f"Take {level} out of {_ENFORCED}, which lifts the limits on that cgroup."
            yield start.objection(field, fault, fix)
    if settings.values.get("systemCgroups") == "/":
        yield start.objection("systemCgroups", "is the root", "Name a cgroup below it.")
    elif settings.values.get("systemCgroups") and not settings.values.get("cgroupRoot"):
        yield start.objection("systemCgroups", "is set without cgroupRoot", "Set cgroupRoot to /.")


def tree(start: Start) -> Iterator[Objection]:
    settings, kubelet, cgroups = start.settings, start.kubelet, start.cgroups
    if cgroups is None:
        return
    if not cgroups.unified and settings.values.get("failCgroupV1") is not False:
        fault = "is true, as it is by default from kubelet 1.35, and this host has cgroup v1"
        releases = since(31 if settings.values.get("failCgroupV1") else 35)
        yield start.objection("failCgroupV1", fault, "Set failCgroupV1: false, or boot with cgroup v2.", releases)
    # Nothing of the tree was seen, or something makes cgroups just before the kubelet starts.
    if len(cgroups.cpusets) < 2 or kubelet.prepared or kubelet.traits.pod_roots:
        return
    needed = [field for field, level in RESERVED_CGROUPS.items() if settings.enforces(level)]
    drivers = {settings.values.get("cgroupDriver"), cgroups.driver} - {None} or {"cgroupfs", "systemd"}
    for field in (*needed, *(["cgroupRoot"] if settings.values.get("cgroupsPerQOS") is not False else [])):
        name = str(settings.values.get(field) or "/")
        paths = sorted(_path(name, field, str(driver)) for driver in drivers)
        if not any(is_within(each, path) for path in paths for each in (*cgroups.cpusets, *cgroups.pod_roots)):
            fault, fix = f"is {quoted(name)}, which does not exist", "Create that cgroup."
            if drivers == {"systemd"} and paths[0] != name:
                fault = f"is {quoted(name)}, which the systemd driver reads as {quoted(paths[0])}. That does not exist"
                fix = "Name a slice that does."
            yield start.objection(field, fault, fix)


def _path(name: str, field: str, driver: str) -> str:
    """Under systemd, the root is a path of slices without their endings, and the others one slice's name."""
    parts = [part for part in name.split("/") if part]
    if driver != "systemd" or not parts:
        return posixpath.join("/", *parts)
    if field == "cgroupRoot":
        parts = [part.replace("-", "_") for part in parts]
    else:
        parts = parts[-1].removesuffix(".slice").split("-")
    return slice_cgroup(parts)


def swap(start: Start) -> Iterator[Objection]:
    devices = start.kubelet.preconditions.swap
    # A host that has not joined a cluster yet is still being set up.
    if devices and start.kubelet.initialised and start.settings.values.get("failSwapOn") is not False:
        message = f"The host has swap on ({', '.join(map(quoted, devices))}), and failSwapOn is not false."
        yield Objection("failSwapOn", message, "Run swapoff --all and keep it off, or set failSwapOn: false.")


def sysctls(start: Start) -> Iterator[Objection]:
    name = "protectKernelDefaults"
    for key, value in start.kubelet.preconditions.sysctls.items() if start.settings.values.get(name) else ():
        if value != PROTECTED_SYSCTLS[key]:
            yield start.objection(name, f"is true, and {key} is {value}", f"Set {key} to {PROTECTED_SYSCTLS[key]}.")
