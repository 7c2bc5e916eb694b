# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The units that run outside the platform CPUs. Whether one is to be confined is for the daemons' rule to say."""

from __future__ import annotations

import contextlib
import os
import posixpath
from collections.abc import Iterator

from ..._core.cgroups import contains_pods, in_machine_slice
from ..._core.cpuset import CpuSet
from ..._system import cgroups
from ..._system.machine import Machine


def wide_cgroups(machine: Machine, platform: CpuSet, parent: str = "/") -> Iterator[str]:
    """The slices and units that reach beyond the platform CPUs, other than those of pods and VMs."""
    for name in machine.folders(cgroups.MOUNT + parent):
        path = posixpath.join(parent, name)
        if contains_pods(path) or in_machine_slice(path):
            continue
        cpus = CpuSet.parse(machine.value(f"{cgroups.MOUNT}{path}/cpuset.cpus.effective") or "")
        if not cpus or not cpus <= platform:  # Where the controller is off, a cgroup is as wide as its parent.
            yield path
            if path.endswith(".slice"):
                yield from wide_cgroups(machine, platform, path)


def units_by_inode(machine: Machine, paths: list[str]) -> dict[int, str]:
    """The inode tells a unit from an earlier one of the same name. A slice counts by the units in it."""
    found = {}
    for path in (path for path in paths if not path.endswith(".slice")):
        with contextlib.suppress(FileNotFoundError):
            found[os.stat(machine.locate(cgroups.MOUNT + path)).st_ino] = path
    return found


def is_populated(machine: Machine, path: str) -> bool:
    return "populated 1" in (machine.read(f"{cgroups.MOUNT}{path}/cgroup.events") or "")
