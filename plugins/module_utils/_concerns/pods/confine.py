# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How pods are held on a set of CPUs, or let go."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Mapping

from ..._core.cgroups import Cgroups, ancestors, is_within
from ..._core.cpuset import CpuSet
from ..cpusets.confinement import (
    EXCEPTION,
    OWN_CPUS,
    SHARED_CPUS,
    Confinement,
    configured,
    drop_in,
    drop_in_path,
    unit_of,
)


def confine_pods(cpus: CpuSet, cgroups: Cgroups, placed: Collection[str], drop_ins: Mapping[str, str]) -> Confinement:
    """`placed` are the containers whose cpusets are the kubelet's to write; `drop_ins` are our files as they stand."""
    online, current = cgroups.cpusets["/"].effective, configured(cgroups)
    by_systemd = cgroups.unified and cgroups.driver != "cgroupfs"
    result = Confinement()
    # Before the kubelet's first start there is no root to look at, and its default name is the best guess.
    for root in cgroups.pod_roots or (["/kubepods.slice"] if by_systemd else []):
        # A starting kubelet writes every CPU to its root, which fails on v1 under a narrower parent.
        # It also undoes any limit on that slice, so under systemd the root's children carry ours.
        wide = [*ancestors(root), *([root] if by_systemd else [])]
        result.cpus.update({path: online for path in wide if path in current})
        for path in (path for path in current if is_within(path, root) and path not in wide):
            if path in placed or posixpath.dirname(path) in placed:
                continue
            carries_limit = posixpath.dirname(path) == root if by_systemd else path == root
            if carries_limit or not cgroups.unified:
                result.cpus[path] = cpus
            elif current[path] and not cpus <= current[path]:
                result.cpus[path] = online
        if by_systemd:
            result.files.update(_prefix_drop_ins(posixpath.basename(root), cpus, online))
            for path, unit in ((path, unit) for path in wide if (unit := unit_of(path))):
                # Whatever narrowed it may be a drop-in, which the next reload would apply again.
                if (current.get(path) or online) != online or drop_in_path(unit, OWN_CPUS) in drop_ins:
                    result.files[drop_in_path(unit, OWN_CPUS)] = drop_in(unit, online)
    return result


def outlives_kubelet_start(cgroups: Cgroups) -> bool:
    return cgroups.unified and cgroups.driver == "systemd"


def _prefix_drop_ins(root_unit: str, cpus: CpuSet, online: CpuSet) -> dict[str, str | None]:
    """One drop-in for the QoS slices and Guaranteed pods. Deeper slices match it too, and inherit instead."""
    stem = root_unit.removesuffix(".slice")
    texts = {
        f"{stem}-.slice": drop_in(root_unit, cpus),
        f"{stem}-burstable-.slice": EXCEPTION,
        f"{stem}-besteffort-.slice": EXCEPTION,
    }
    return {drop_in_path(unit, SHARED_CPUS): None if cpus == online else text for unit, text in texts.items()}
