# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How the cgroup tree is put back as it was."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ...._core.cgroups import Cgroups, ancestors, contains_pods, is_pod_or_below
from ...._core.changes import CPUSET, Change
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Refusal
from ...._system import unit_cpus
from ...._system.machine import Machine
from ...._system.record import Original, Record, load
from ..pods import pool_file
from .confinement import OWN_CPUS, OWN_MEMS, allowed_by, configured, unit_of, unit_of_drop_in
from .request import Target
from .writing import read_drop_ins

_OUR_PROPERTY = "/50-AllowedCPUs.conf"


@dataclass(frozen=True)
class Scope:
    """Which cgroups, files and recorded values `state: absent` takes back."""

    targets: Sequence[Target]
    tree: Cgroups

    def has_cgroup(self, path: str) -> bool:
        workload = "pods" if contains_pods(path) or path in self._above_pods() else "daemons"
        paths = [path] if self.tree.unified else [path, *ancestors(path)]  # On v1 a child was narrowed with its parent.
        return path != "/" and any(
            each.workload == workload or each.path in paths or (each.unit and each.unit == unit_of(path))
            for each in self.targets
        )

    def has_file(self, path: str) -> bool:
        unit, name = unit_of_drop_in(path), posixpath.basename(path)
        of_pods = path == pool_file.PATH or "kubepods" in unit or unit in map(unit_of, self._above_pods())
        return any(
            each.workload == ("pods" if of_pods else "daemons")
            or (name in (OWN_CPUS, OWN_MEMS) and unit == (each.unit or unit_of(each.path or "")))
            for each in self.targets
        )

    def part_of(self, record: Record) -> Record:
        """A pod's own cgroup is never recorded, so one that is named goes back to following its parent."""
        named = Scope([each for each in self.targets if not each.workload], self.tree)
        in_pods = (path for path in self.tree.cpusets if is_pod_or_below(path) and named.has_cgroup(path))
        entries = {(CPUSET, path): Original(CPUSET, path, "", "", "") for path in in_pods}
        entries.update((key, entry) for key, entry in record.originals.items() if self.has_cgroup(entry.target))
        return replace(record, originals=entries)

    def _above_pods(self) -> list[str]:
        return [path for root in self.tree.pod_roots for path in ancestors(root)]


def given_since(machine: Machine, changes: Sequence[Change], unified: bool) -> list[Change]:
    """Of the lists that are about to change, those that a cgroup was born with because of us."""
    lists = [(each.target, each.before) for each in changes if each.kind == CPUSET and each.before]
    if not lists:
        return []
    if unified:
        drop_ins = read_drop_ins(machine)
        given = [(path, cpus) for path, cpus in lists if cpus in _from_drop_ins(unit_of(path) or "", drop_ins)]
    else:  # A runtime copies the parent's list.
        ours = {entry.target: entry.ours for entry in load(machine).of_kind(CPUSET)}
        given = [(path, cpus) for path, cpus in lists if any(ours.get(each) == cpus for each in ancestors(path))]
    return [Change(CPUSET, path, "", cpus) for path, cpus in given]


def _from_drop_ins(unit: str, drop_ins: Mapping[str, str]) -> Iterator[str]:
    """A folder of drop-ins is named for a unit, for a kind of unit, or for the start of a name, as `docker-.scope`."""
    for path, text in drop_ins.items():
        name = unit_of_drop_in(path)
        if name in (unit, unit.rpartition(".")[2]) or ("-." in name and fnmatchcase(unit, name.replace("-.", "-*."))):
            yield str(allowed_by(text))


def read_originals(entries: Collection[Original], state: Record, boot: str, unified: bool) -> dict[str, CpuSet]:
    """By cgroup. Empty where it had no list of its own, or one that no longer counts."""
    # Release 1.0.0 recorded its own earlier list for a daemon's cgroup that had got it from a drop-in.
    earlier = state.previous.layout.get("platform") if state.previous and unified else None
    return {
        # A manual list of an earlier boot is gone, and a drop-in's comes back by itself.
        entry.target: NO_CPUS
        if entry.boot != boot or (entry.original == earlier and not contains_pods(entry.target))
        else CpuSet.parse(entry.original or "")
        for entry in entries
    }


def refuse_offline(originals: Mapping[str, CpuSet], cgroups: Cgroups) -> None:
    """Cgroup v1 takes no offline CPU, and never gives one back when it comes online."""
    had = CpuSet.union(cpus for path, cpus in originals.items() if path in cgroups.cpusets)
    if offline := had - cgroups.cpusets["/"].effective:
        raise Refusal(
            f"CPUs {offline} are offline, so cgroup v1 cannot give them back to the cpusets that had them. Bring them "
            "online, or reboot, and then reset again."
        )


def own_cpus(machine: Machine, path: str, recorded: bool) -> CpuSet:
    """What a unit's other files give it. Where we have changed it, the runtime property is ours too."""
    unit = unit_of(path)
    lines = unit_cpus.own_lines(machine, unit) if unit and not contains_pods(path) else []
    theirs = (each for each in lines if not (recorded and each.path.startswith("/run/") and _OUR_PROPERTY in each.path))
    return unit_cpus.cpus_of(unit_cpus.in_force(theirs, "AllowedCPUs"))


def released_cpus(
    originals: Mapping[str, CpuSet],
    ours: Collection[CpuSet],
    cgroups: Cgroups,
    left: Collection[str],
    possible: CpuSet,
    own: Callable[[str], CpuSet],
) -> dict[str, CpuSet]:
    """Each recorded cgroup gets its original. Any other with a list of ours gets its own, or follows its parent.

    `left` are the cgroups in pods whose lists are another's.

    The list is always explicit, since the kernel refuses to empty a populated cpuset. On v2 it names every possible
    CPU, or one that is offline now would stay out.
    """
    pods_touched = any(contains_pods(path) for path in originals)
    families = {posixpath.dirname(path) for path in originals} - {"/"}
    online = cgroups.cpusets["/"].effective
    result: dict[str, CpuSet] = {}
    for path, had in configured(cgroups).items():
        parent = posixpath.dirname(path)
        limit = possible if cgroups.unified else result.get(parent) or cgroups.cpusets[parent].effective
        # A drop-in reaches a unit wherever it starts. Any other cgroup can only have copied its parent's list.
        reached = (cgroups.unified and unit_of(path)) or parent in result or parent in families
        is_ours = reached and (had in ours or cgroups.cpusets[path].configured in ours)
        # Undoing the kubelet's settings, just before, has given pods the CPUs that are online.
        is_just_online = cgroups.unified and contains_pods(path) and cgroups.cpusets[path].configured == online
        if path in originals:
            result[path] = (originals[path] or own(path)) & limit or limit
        elif path in left or parent in left or not had:
            continue
        elif (pods_touched if is_pod_or_below(path) else is_ours) or (ours and is_just_online):
            result[path] = own(path) & limit or limit
        elif not had <= limit:
            result[path] = had & limit or limit
    return result


def differing(wanted: Mapping[str, CpuSet], cgroups: Cgroups, possible: CpuSet) -> dict[str, CpuSet]:
    """Compared with offline CPUs too. On v2, an unset cpuset is as wide as can be."""
    unset = possible if cgroups.unified else NO_CPUS
    return {path: cpus for path, cpus in sorted(wanted.items()) if (cgroups.cpusets[path].configured or unset) != cpus}
