# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cgroup file system: v1, hybrid and v2."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from .._core.cgroups import Cgroups, Cpuset, ancestors, driver_of, is_pod_root
from .._core.cpuset import NO_CPUS, CpuSet
from .machine import Machine

MOUNT = "/sys/fs/cgroup"
_V1_FOLDERS = {
    "cpu": ("cpu,cpuacct", "cpu", "cpuacct,cpu"),
    "cpuset": ("cpuset",),
    "memory": ("memory",),
    "hugetlb": ("hugetlb",),
}
_MAX_DEPTH = 32


def version(machine: Machine) -> str | None:
    """None where there is no cgroup tree to read."""
    names = machine.entries(MOUNT)
    if "cgroup.controllers" not in names and any(name in names for each in _V1_FOLDERS.values() for name in each):
        return "hybrid" if "unified" in names else "v1"
    return "v2" if names else None


def mount(machine: Machine, controller: str) -> str:
    """The folder of the hierarchy that holds a controller."""
    if version(machine) == "v2":
        return MOUNT
    folders = [f"{MOUNT}/{name}" for name in _V1_FOLDERS[controller]]
    return next((folder for folder in folders if machine.is_folder(folder)), folders[0])


def read_cgroups(machine: Machine, online: CpuSet, only: Iterable[str] | None = None) -> Cgroups | None:
    """`only` spares a walk of the whole tree: just these cgroups are read, and those above them."""
    found = version(machine)
    if found is None:
        return None
    base = mount(machine, "cpuset")
    cpusets = {"/": Cpuset(NO_CPUS, online)}
    for path in walk(machine, base, "/") if only is None else _with_parents(only):
        cpusets[path] = read_cpuset(machine, base + path, cpusets[posixpath.dirname(path)].effective, found == "v2")
    roots = list(filter(is_pod_root, cpusets))
    if found != "v2" and only is None:
        # With the systemd driver, the cpuset hierarchy has no pod root until the first container starts.
        others = filter(is_pod_root, walk(machine, mount(machine, "cpu"), "/", depth=3))
        roots = list(dict.fromkeys([*roots, *others]))
    return Cgroups(found, driver_of(tuple(roots)), tuple(roots), cpusets)


def read_cpuset(machine: Machine, folder: str, inherited: CpuSet, unified: bool) -> Cpuset:
    configured = CpuSet.parse(machine.value(f"{folder}/cpuset.cpus") or "", "cpuset.cpus")
    effective = machine.value(f"{folder}/cpuset.cpus.effective" if unified else f"{folder}/cpuset.effective_cpus")
    if effective is None:  # The controller is off here, or the file was not captured.
        return Cpuset(configured, configured & inherited or inherited)
    return Cpuset(configured, CpuSet.parse(effective, "An effective cpuset"))


def walk(machine: Machine, base: str, path: str, depth: int = _MAX_DEPTH) -> list[str]:
    """The cgroups below `path` in the hierarchy mounted at `base`, parents first."""
    found = []
    for name in machine.folders(base + path) if depth else ():
        child = posixpath.join(path, name)
        found += [child, *walk(machine, base, child, depth - 1)]
    return found


def _with_parents(paths: Iterable[str]) -> list[str]:
    return sorted({each for path in paths if path.strip("/") for each in (path, *ancestors(path))})
