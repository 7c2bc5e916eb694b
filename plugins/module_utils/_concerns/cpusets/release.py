# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How the cgroup tree is put back as it was."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Mapping

from ..._core.cgroups import Cgroups, contains_pods, is_pod_or_below
from ..._core.cpuset import CpuSet
from .confinement import configured


def released_cpus(
    originals: Mapping[str, CpuSet], ours: Collection[CpuSet], cgroups: Cgroups, placed: Collection[str]
) -> dict[str, CpuSet]:
    """Each recorded cgroup gets its original, and one that was born under our limit follows its parent.

    The list is always explicit, since the kernel refuses to empty a populated cpuset.
    """
    online = cgroups.cpusets["/"].effective
    pods_touched = any(contains_pods(path) for path in originals)
    families = {posixpath.dirname(path) for path in originals} - {"/"}
    result: dict[str, CpuSet] = {}
    for path, had in configured(cgroups).items():
        parent = posixpath.dirname(path)
        limit = online if cgroups.unified else result.get(parent) or cgroups.cpusets[parent].effective
        if path in originals:
            result[path] = originals[path] & limit or limit
        elif path in placed or parent in placed or not had:
            continue
        elif pods_touched if is_pod_or_below(path) else had in ours and (parent in result or parent in families):
            result[path] = limit
        elif not had <= limit:
            result[path] = had & limit or limit
    return result
