# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cgroup tree, and what its names mean. Paths start at a hierarchy's root: `/system.slice`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .cpuset import CpuSet

UNIT_TYPES = (".slice", ".service", ".scope")
NO_MEMORY_LIMIT = 1 << 62  # cgroup v1 spells "max" as a number above this.

_POD_ROOT = re.compile(r"(?:[^/]*-)?kubepods\.slice|kubepods")
# Given a systemd parent while it uses cgroupfs itself, containerd puts the container beside its own processes.
_STRAY_CONTAINER = re.compile(r"(?:[^/]*-)?kubepods-[^/]*\.slice:.*")
# What is below one of these is named by a user or a container, so its names prove nothing.
_HANDED_OVER = re.compile(
    r"^/(?:user(?:\.slice)?|machine(?:\.slice)?|docker|libpod_parent|lxc(?:\.payload[^/]*)?)/"
    r"|\.scope/|\.service/[^/]+/|[/-][0-9a-f]{64}/"
)
_USER = re.compile(r"/user\.slice(?:/user-([0-9]+)\.slice)?(?:/|$)")
_USER_MANAGER = re.compile(r"/user@(?!0\.)[^/]+\.service(?:/|$)")
_IN_A_POD = re.compile(r"[/-]pod[0-9a-f][0-9a-f_-]{7}")
MACHINE_SLICES = ("/machine.slice", "/machine")  # Where VMs start. The second is libvirt's, without systemd.
QOS_LEVELS = ("burstable", "besteffort", "burstable.slice", "besteffort.slice")
PLATFORM_CPUSET = "/platform"  # On cgroup v1, where daemons are put.
_KATA_OVERHEAD = "/kata_overhead"  # Kata keeps a pod's hypervisor here, outside the pod's own cgroup.


@dataclass(frozen=True)
class Cpuset:
    configured: CpuSet  # Empty means "as the parent" on v2, and "unusable" on v1.
    effective: CpuSet


@dataclass(frozen=True)
class Cgroups:
    version: str  # "v1", "hybrid" or "v2". Hybrid keeps its controllers on v1.
    driver: str | None  # "systemd" or "cgroupfs", read from the pods' names; None before the first kubelet start.
    pod_roots: tuple[str, ...]  # Each `kubepods` cgroup; a distribution may have two.
    cpusets: Mapping[str, Cpuset]  # Every cgroup of the cpuset hierarchy, parents first.

    @property
    def unified(self) -> bool:
        return self.version == "v2"

    def below(self, path: str) -> list[str]:
        """The descendants, parents first."""
        return [other for other in self.cpusets if other != path and is_within(other, path)]

    def of_kubelet(self, cgroup_root: str, others: Collection[str] = ()) -> Cgroups:
        """With only the pod roots in this `cgroupRoot`, or in `others`. If it has none, the setting is not in force."""
        name = posixpath.basename(cgroup_root.rstrip("/")).removesuffix(".slice")

        def is_own(root: str) -> bool:
            parent = posixpath.basename(posixpath.dirname(root)).removesuffix(".slice")
            # The systemd driver spells `/a/b` as `/a.slice/a-b.slice`.
            return parent in (name, cgroup_root.strip("/").replace("-", "_").replace("/", "-"))

        if not any(map(is_own, self.pod_roots)):
            return self
        roots = tuple(root for root in self.pod_roots if is_own(root) or any(is_within(root, top) for top in others))
        return replace(self, pod_roots=roots, driver=driver_of(roots))


def driver_of(pod_roots: tuple[str, ...]) -> str | None:
    return ("systemd" if pod_roots[0].endswith(".slice") else "cgroupfs") if pod_roots else None


def is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith(ancestor.rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """Nearest first, without the hierarchy's root."""
    while (path := posixpath.dirname(path)).strip("/"):
        yield path


def slice_cgroup(parts: Sequence[str]) -> str:
    """From the parts of a slice's name: `a-b.slice` is in `a.slice`."""
    return "".join(f"/{'-'.join(parts[: end + 1])}.slice" for end in range(len(parts)))


def is_handed_over(path: str) -> bool:
    """Whether a user or a container, and not the host's root, chose this cgroup's name."""
    return _HANDED_OVER.search(path) is not None


def is_pod_root(path: str) -> bool:
    """Whether a kubelet of this host could have made it. One in a container, or a user's slice of that name, is not."""
    return _pods_top(path) == path and _POD_ROOT.fullmatch(posixpath.basename(path)) is not None


def contains_pods(path: str) -> bool:
    """Whether it is a pod root of this host, or below one."""
    return _pods_top(path) is not None


def _pods_top(path: str) -> str | None:
    if "kubepods" not in path:
        return None
    top = ""
    for name in path.strip("/").split("/"):
        top += f"/{name}"
        if _POD_ROOT.fullmatch(name) or _STRAY_CONTAINER.fullmatch(name):
            return None if is_handed_over(top) else top
    return None


def is_pod_or_below(path: str) -> bool:
    """Whether a cgroup goes away with one pod, as the pod root and the QoS classes do not."""
    return contains_pods(path) and _IN_A_POD.search(path) is not None


def in_machine_slice(path: str) -> bool:
    return any(is_within(path, top) for top in MACHINE_SLICES)


def in_kata_overhead(path: str) -> bool:
    return is_within(path, _KATA_OVERHEAD)


def in_user_cgroup(path: str) -> bool:
    """Whether it is in the slice of an ordinary user's logins and services. Root's own slice is not."""
    match = _USER.match(path)
    return (match is not None and match[1] != "0") or in_user_manager(path)


def in_user_manager(path: str) -> bool:
    """Whether it is in the subtree where an ordinary user makes cgroups at will."""
    return _USER_MANAGER.search(path) is not None
