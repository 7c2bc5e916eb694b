# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What someone has placed by hand, by mask or by cpuset, and would lose CPUs among the daemons."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...._core.cgroups import PLATFORM_CPUSET, UNIT_TYPES, Cgroups, ancestors, is_within
from ...._core.changes import CPUSET, Change
from ...._core.cpuset import CpuSet
from ...._core.masks import cpuset_of
from ...._core.processes import Process
from ...._core.wording import plain, some
from ...._host.host import Host

_SYSTEMDS = (*UNIT_TYPES, ".mount", ".socket", ".swap")


def is_unpinned(mask: CpuSet, process: Process, host: Host) -> bool:
    """Whether neither a mask nor a cpuset holds the thread. With isolcpus, it is born off the isolated CPUs."""
    online, isolated = host.topology.online, host.topology.boot_isolated
    if mask in (online, online - isolated):
        return True
    # A cpuset partition takes its CPUs from every other cgroup.
    cpuset, tree = cpuset_of(process, host.cgroups), host.cgroups.cpusets if host.cgroups else {}
    lists = (tree[path].configured for path in (process.cpuset, *ancestors(process.cpuset)) if path in tree)
    return (
        cpuset is not None and mask in (cpuset, cpuset - isolated) and all(not each or online <= each for each in lists)
    )


def describe_losses(
    host: Host, daemons: Iterable[Process], changes: Iterable[Change], platform: CpuSet, earlier: CpuSet
) -> Iterator[str]:
    """`earlier` is the platform's last list: we gave that, and nobody chose it."""
    tree = host.cgroups
    if tree is None:
        return
    written = {each.target: CpuSet.parse(each.after or "") for each in changes if each.kind == CPUSET}
    # On cgroup v2 nothing can narrow the root cgroup.
    moved = [each for each in daemons if each.cpus - platform and not (tree.unified and each.cpuset in ("", "/"))]
    yield from map(plain, _foreign_cgroups(moved, platform))
    yield from map(plain, _pinned_cgroups(tree, written, host.topology.online, earlier))
    yield from map(plain, _pinned_threads(host, moved, platform, earlier))


def let_loose(host: Host, exempt: Iterable[Process], changes: Iterable[Change]) -> Iterator[Process]:
    """The threads of exempt processes that only a cpuset holds, and that the changes will lift."""
    online, tree = host.topology.online, host.cgroups.cpusets if host.cgroups else {}
    lifted = {each.target for each in changes if each.kind == CPUSET and each.after == str(online)}
    for process in exempt:
        paths, cpuset = {process.cpuset, *ancestors(process.cpuset)}, cpuset_of(process, host.cgroups)
        lists = (tree[path].configured for path in paths - lifted if path in tree)
        if cpuset and cpuset in process.masks and paths & lifted and all(not each or online <= each for each in lists):
            yield replace(process, masks={cpuset: process.masks[cpuset]})


def _foreign_cgroups(moved: Iterable[Process], platform: CpuSet) -> Iterator[str]:
    members: dict[str, list[str]] = {}
    for process in moved:
        for top in {_top(process.cgroup), _top(process.cpuset)} - {"/"}:
            members.setdefault(top, []).append(process.title)
    for top, titles in sorted(members.items()):
        if top not in (PLATFORM_CPUSET, "/docker") and not top.endswith(_SYSTEMDS):
            yield f"systemd did not make the cgroup {top}. As daemons, these get CPUs {platform}: {some(titles)}."


def _pinned_cgroups(tree: Cgroups, written: Mapping[str, CpuSet], online: CpuSet, earlier: CpuSet) -> Iterator[str]:
    after = {"/": online}
    for path, cpuset in tree.cpusets.items():
        if path != "/":
            parent = after[posixpath.dirname(path)]
            after[path] = written.get(path, cpuset.configured) & parent or parent
            own = cpuset.configured & online
            loses = own not in (online, earlier) and (own & cpuset.effective) - after[path]
            if loses and any(is_within(path, each) for each in written):
                yield f"The cgroup {path} has CPUs {own} of its own, and gets {after[path]}."


def _pinned_threads(host: Host, moved: Iterable[Process], platform: CpuSet, earlier: CpuSet) -> Iterator[str]:
    by_mask: dict[CpuSet, list[str]] = {}
    for process in moved:
        for mask, tids in process.masks.items():
            if mask - platform and mask != earlier and not is_unpinned(mask, process, host):
                by_mask.setdefault(mask, []).append(_describe(process, tids))
        if process.looks_like_vm:
            yield (
                f"{_describe(process, ())} looks like a VM, but an ordinary user runs it, so it gets CPUs {platform}. "
                "To spare it, start it as root, or in a system service that sets User."
            )
    for mask, titles in by_mask.items():
        yield f"These are pinned to CPUs {mask}, and lose {mask - platform} as daemons: {'; '.join(titles)}."


def _describe(process: Process, tids: Iterable[int]) -> str:
    others = set(tids) - {process.pid}
    names = dict.fromkeys(thread.name for thread in process.pinned if thread.tid in others)
    threads = f", threads {', '.join(names)}," if names and len(process.masks) > 1 else ""
    place = process.cgroup if process.cpuset in ("", "/", PLATFORM_CPUSET) else process.cpuset
    return f"{process.title}{threads} in {place or '/'}"


def _top(path: str) -> str:
    return "/" + path.strip("/").partition("/")[0]
