# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What converge has settled on this host, as far as the watcher needs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._concerns.placement.watcher.settings import keeps_split
from ..._core.cpuset import CpuSet
from ..._core.declaration import Applied
from ..._system import cgroups, record
from ..._system.machine import Machine


@dataclass(frozen=True)
class Recorded:
    applied: Applied | None = None
    kept: Mapping[str, Applied] = field(default_factory=dict)

    @classmethod
    def load(cls, machine: Machine) -> Recorded:
        state = record.load(machine)
        return cls(state.applied, state.kept)

    @property
    def keeps_split(self) -> bool:
        return self.applied is not None and keeps_split(self.applied.options)

    @property
    def metrics_file(self) -> str:
        return str(self.applied.options.get("metrics_file") or "") if self.applied and self.keeps_split else ""

    def watched(self, area: str) -> Applied | None:
        """None where the area is not the watcher's to mend."""
        return self.kept.get(area) if self.keeps_split else None


def platform_cpus(applied: Applied) -> CpuSet:
    return CpuSet.parse(applied.layout["platform"])


class PodRoots:
    """Finding them walks the whole cgroup tree, so they are kept for as long as they exist."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._roots: tuple[str, ...] = ()

    def find(self, online: CpuSet) -> tuple[str, ...]:
        base = cgroups.mount(self._machine, "cpu")
        if not (self._roots and all(self._machine.is_folder(base + root) for root in self._roots)):
            tree = cgroups.read_cgroups(self._machine, online)
            self._roots = tree.pod_roots if tree else ()
        return self._roots
