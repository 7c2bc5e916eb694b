# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cgroup tree, and what its names mean. Paths start at a hierarchy's root: `/system.slice`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .cpuset import CpuSet

UNIT_TYPES = (".slice", ".service", ".scope")
NO_MEMORY_LIMIT = 1 << 62  # cgroup v1 spells "max" as a number above this.

_IN_PODS = re.compile(r"[/-]kubepods(?:$|[/.-])")
_IN_A_POD = re.compile(r"[/-]pod[0-9a-f][0-9a-f_-]{7}")
MACHINE_SLICES = ("/machine.slice", "/machine")  # Where VMs start. The second is libvirt's, without systemd.


@dataclass(frozen=True)
class Cpuset:
    configured: CpuSet  # Empty means "as the parent" on v2, and "unusable" on v1.
    effective: CpuSet


@dataclass(frozen=True)
class Cgroups:
    version: str  # "v1", "hybrid" or "v2". Hybrid keeps its controllers on v1.
    driver: str | None  # "systemd" or "cgroupfs", read from the pods' names; None before the first kubelet start.
    pod_roots: tuple[str, ...]  # Each `kubepods` cgroup; a platform may have two.
    cpusets: Mapping[str, Cpuset]  # Every cgroup of the cpuset hierarchy, parents first.

    @property
    def unified(self) -> bool:
        return self.version == "v2"

    def below(self, path: str) -> list[str]:
        """The descendants, parents first."""
        return [other for other in self.cpusets if other != path and is_within(other, path)]


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor.rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """Nearest first, without the hierarchy's root."""
    while (path := posixpath.dirname(path)).strip("/"):
        yield path


def contains_pods(path: str) -> bool:
    return _IN_PODS.search(path) is not None


def is_pod_or_below(path: str) -> bool:
    """Whether a cgroup goes away with one pod, as the pod root and the QoS classes do not."""
    return contains_pods(path) and _IN_A_POD.search(path) is not None


def in_machine_slice(path: str) -> bool:
    return any(is_within(path, top) for top in MACHINE_SLICES)
