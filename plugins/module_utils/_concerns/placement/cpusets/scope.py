# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which cgroups, files and recorded values `state: absent` takes back."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...._core.cgroups import Cgroups, ancestors, contains_pods, is_pod_or_below
from ...._core.changes import CPUSET
from ...._system.record import Original, Record
from ..pods import pool_file
from .confinement import OWN_CPUS, OWN_MEMS, unit_of
from .request import Target


@dataclass(frozen=True)
class Scope:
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
        folder, name = posixpath.split(path)
        unit = posixpath.basename(folder).removesuffix(".d")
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
