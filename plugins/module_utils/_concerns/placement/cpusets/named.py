# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How cgroups that the user names are given their CPUs or memory nodes."""

from __future__ import annotations

import posixpath

from ...._core.cgroups import Cgroups, ancestors, is_pod_or_below
from ...._core.cpuset import CpuSet
from ...._core.errors import Refusal, quoted
from .confinement import drop_in, drop_in_path, unit_of, with_followers


def cgroup_of(unit: str | None, cgroups: Cgroups) -> str | None:
    return next((each for each in cgroups.cpusets if unit_of(each) == unit), None)


def find_cgroup(path: str | None, unit: str | None, cgroups: Cgroups) -> str:
    found = path or cgroup_of(unit, cgroups)
    if found == "/" or unit == "-.slice":
        raise Refusal('The root cgroup "/" always has every CPU. Name a cgroup below it, or use workload: daemons.')
    if found and found in cgroups.cpusets:
        return found
    if path:
        raise Refusal(f"The cgroup {quoted(path)} does not exist in the cpuset hierarchy. Give a path below its root.")
    cause = "is not running. Start it first" if cgroups.unified else "has no cpuset on cgroup v1. Use workload: daemons"
    raise Refusal(f"The unit {quoted(unit)} {cause}, or check its name.")


def fit_to_tree(wanted: dict[str, CpuSet], current: dict[str, CpuSet], unified: bool, noun: str) -> dict[str, CpuSet]:
    """`current` has every cgroup, "/" too. A set that exceeds its parent is refused: v2 would silently cut it."""
    result: dict[str, CpuSet] = {}
    for path, ids in sorted(wanted.items()):
        for parent in [*ancestors(path), "/"]:
            limit = result.get(parent) or current[parent]
            if limit and not ids <= limit:
                fix = f'Choose from "{limit}"' + ("" if parent == "/" else ", or widen that in the same list")
                owner = "the host" if parent == "/" else f"its parent {parent}"
                raise Refusal(f'{path} cannot have {noun} "{ids}": {owner} has only "{limit}". {fix}.')
        result.update({path: ids} if unified else with_followers(path, ids, current))
    return result


def lasting_drop_ins(wanted: dict[str, CpuSet], name: str, setting: str) -> dict[str, str]:
    """For the units that come back after a reboot; scopes and pods do not."""
    units = {unit: ids for path, ids in wanted.items() if (unit := unit_of(path)) and _lasts(path)}
    return {drop_in_path(unit, name): drop_in(unit, ids, setting) for unit, ids in units.items()}


def normal_path(text: str) -> str:
    """A path below the hierarchy's root, whether or not it was written with the mount point."""
    path = posixpath.normpath("/" + text.strip().lstrip("/"))
    for mount in ("/sys/fs/cgroup/cpuset", "/sys/fs/cgroup"):
        if (path + "/").startswith(mount + "/"):
            return path[len(mount) :] or "/"
    return path


def _lasts(path: str) -> bool:
    return path == "/init.scope" or not (path.endswith(".scope") or is_pod_or_below(path))
