# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The wanted cpusets, and the systemd drop-ins that make them last."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field

from ...._core.cgroups import UNIT_TYPES, Cgroups
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._system.systemd import DROP_IN_FOLDER, HEADER

# systemd applies drop-ins by name, whatever their folder: `zz` outranks what `set-property` and runtimes write.
OWN_CPUS = "zz-coresplit-cpus.conf"
OWN_MEMS = "zz-coresplit-mems.conf"
SHARED_CPUS = "zz-coresplit-all.conf"  # For a whole kind of unit. An empty file of this name takes one unit out.
POOL_CPUS = "10-coresplit-pool.conf"  # A pod's default, which `set-property` must outrank with its `50-`.
OWN_WEIGHT = "zz-coresplit-weight.conf"  # Release 1.1.0 wrote it beside pools. It is only ever removed.
DROP_INS = (OWN_CPUS, OWN_MEMS, SHARED_CPUS, POOL_CPUS, OWN_WEIGHT)
EXCEPTION = HEADER + "# Empty on purpose: it hides the wider drop-in of the same name.\n"


@dataclass
class Confinement:
    cpus: dict[str, CpuSet] = field(default_factory=dict)  # By cgroup. On v1, one that is absent is made.
    mems: dict[str, CpuSet] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    moves: dict[int, str] = field(default_factory=dict)  # On v1: the cpuset that each PID belongs in.
    overrides: dict[str, CpuSet] = field(default_factory=dict)  # Those of `cpus` that differ from their drop-in's.
    forgotten: set[str] = field(default_factory=set)  # Cgroups that are to keep no runtime property of ours.

    def update(self, other: Confinement) -> None:
        self.cpus.update(other.cpus)
        self.mems.update(other.mems)
        self.files.update(other.files)
        self.moves.update(other.moves)
        self.overrides.update(other.overrides)
        self.forgotten.update(other.forgotten)


def unit_of(path: str) -> str | None:
    """The unit whose cgroup this is, where systemd's naming says that it is one."""
    *parents, name = path.strip("/").split("/")
    return name if name.endswith(UNIT_TYPES) and all(parent.endswith(".slice") for parent in parents) else None


def drop_in_path(unit: str, name: str) -> str:
    return f"{DROP_IN_FOLDER}/{unit}.d/{name}"


def unit_of_drop_in(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path)).removesuffix(".d")


def drop_in(unit: str, allowed: CpuSet, setting: str = "AllowedCPUs") -> str:
    # The empty assignment comes first because these settings accumulate.
    return f"{HEADER}[{unit.rpartition('.')[2].capitalize()}]\n{setting}=\n{setting}={allowed}\n"


def allowed_by(text: str | None) -> CpuSet:
    """The CPUs in one of our drop-ins."""
    line = next((line for line in reversed((text or "").splitlines()) if line.startswith("AllowedCPUs=")), "")
    return CpuSet.parse(line.partition("=")[2], "Our drop-in's AllowedCPUs")


def with_followers(path: str, wanted: CpuSet, current: dict[str, CpuSet]) -> dict[str, CpuSet]:
    """On v1 a child must fit its parent. One that had all of its parent follows it; another keeps what still fits."""
    result = {path: wanted}
    for child, had in current.items():
        parent = posixpath.dirname(child)
        if parent in result and child != path and had:
            result[child] = result[parent] if had == current.get(parent) else had & result[parent] or result[parent]
    return result


def configured(cgroups: Cgroups) -> dict[str, CpuSet]:
    online = cgroups.cpusets["/"].effective
    return {path: cpuset.configured & online or cpuset.configured for path, cpuset in cgroups.cpusets.items()}


def pending_cpus(confinement: Confinement, cgroups: Cgroups) -> dict[str, CpuSet]:
    """The cpusets that differ from the kernel's. On v2, an unset cpuset is as wide as can be."""
    current, unset = configured(cgroups), cgroups.cpusets["/"].effective if cgroups.unified else NO_CPUS
    return {path: cpus for path, cpus in sorted(confinement.cpus.items()) if (current.get(path) or unset) != cpus}
