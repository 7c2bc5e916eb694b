# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which threads a `cpu_affinity` request selects, and where each of them would end up."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ...._core import inputs, masks
from ...._core.cgroups import is_within
from ...._core.changes import MASK, Change
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Refusal, quoted
from ...._core.processes import KTHREADD, Process
from ...._host.host import Host
from ..pods.patterns import matches, read_patterns

LIKE_KTHREADD = "kthreadd"
_NODE_BOUND = re.compile(r"(?:kswapd|kcompactd)[0-9]")
_NAME_LENGTH = 15  # /proc cuts a process's name here.


@dataclass(frozen=True)
class Request:
    cpus: CpuSet | None  # None is floating.
    pids: frozenset[int] = frozenset()
    names: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    cgroups: tuple[str, ...] = ()
    kernel_threads: bool = False
    inherited: bool = False
    trapped_on: CpuSet = NO_CPUS
    platform_pods: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @property
    def is_broad(self) -> bool:
        """Whether it can select a process that its author did not have in mind."""
        return any((self.names, self.users, self.units, self.cgroups, self.kernel_threads, self.inherited))


@dataclass(frozen=True)
class Move:
    """The threads of one process that share a mask."""

    process: Process
    tids: tuple[int, ...]
    before: CpuSet
    after: CpuSet  # As the kernel will show it.
    request: CpuSet | None  # As it is written; None is all ones.
    like_kthreadd: bool = False  # A kernel thread with its parent's mask, which an earlier run may have set.

    @property
    def change(self) -> Change:
        """The target is `PID:start time:threads`. No threads means all of them, later ones too."""
        whole = len(self.process.masks) == 1 and len(self.tids) == len(self.process.masks[self.before])
        threads = LIKE_KTHREADD if self.like_kthreadd else "" if whole else ",".join(map(str, self.tids))
        target = f"{self.process.pid}:{self.process.started}:{threads}"
        return Change(MASK, target, str(self.before), str(self.after), self.process.title)


@dataclass(frozen=True)
class Decision:
    selected: set[int] = field(default_factory=set)  # PIDs.
    moves: list[Move] = field(default_factory=list)
    # Threads that fill their cpuset. Floating writes to them too, since a pin can hide inside a cpuset.
    unseen: list[int] = field(default_factory=list)
    unmovable: dict[int, str] = field(default_factory=dict)  # The reason, by thread id.


def read_request(params: Mapping[str, Any], online: CpuSet) -> Request:
    floating = inputs.choice(params.get("state") or "pinned", "state", ("pinned", "floating")) == "floating"
    trap = params.get("trapped_on")
    request = Request(
        cpus=_read_cpus(params.get("cpus"), floating, online),
        pids=frozenset(inputs.count(pid, "pids") for pid in inputs.words(params.get("pids") or (), "pids")),
        names=_texts(params.get("names")),
        users=_texts(params.get("users")),
        units=inputs.units(params.get("units") or (), "units"),
        cgroups=tuple(posixpath.normpath("/" + path.lstrip("/")) for path in _texts(params.get("cgroups"))),
        kernel_threads=inputs.boolean(params.get("kernel_threads") or False, "kernel_threads"),
        inherited=inputs.boolean(params.get("inherited") or False, "inherited"),
        trapped_on=inputs.cpu_list(trap, "trapped_on") if trap is not None else NO_CPUS,
        platform_pods=read_patterns(params.get("platform_pods") or (), "platform_pods"),
        exclude=_texts(params.get("exclude")),
    )
    if request.trapped_on and not request.inherited:
        raise Refusal(f'trapped_on "{request.trapped_on}" only adds to what inherited selects. Set inherited: true.')
    if not request.pids and not request.is_broad:
        raise Refusal("No selector was given. Set pids, names, users, units, cgroups, kernel_threads or inherited.")
    if request.inherited and not floating:
        raise Refusal("inherited selects masks that trap pods, so it only frees them. Set state: floating.")
    return request


def decide(
    request: Request,
    host: Host,
    named: Collection[int] = (),
    owned: Collection[int] = (),
    origins: Sequence[Process] | None = None,
) -> Decision:
    """`named` and `owned` are the PIDs that `names` and `users` match. For `origins`, see `inherited_masks`."""
    decision, index = Decision(), masks.PodIndex(host.pods)
    processes = [process for process in host.processes or () if not _is_excluded(process, request.exclude)]
    trapped = _trapped(host, index, origins, request) if request.inherited else {}
    kthreadd = next((process.cpus for process in host.processes or () if process.pid == KTHREADD), None)
    for process in processes:
        if process.pid in request.pids:
            groups, spared = process.masks, _refusing(process, request)
        elif process.pid in named or _matches(process, request, owned):
            groups, spared = process.masks, _refusing(process, request) or _spared(process, index)
        elif process.pid in trapped:
            groups, spared = trapped[process.pid], {}
        else:
            continue
        decision.selected.add(process.pid)
        cpuset = masks.cpuset_of(process, host.cgroups) or host.topology.online
        _place(decision, process, groups, spared, request.cpus, cpuset, kthreadd)
    if request.cpus is not None:
        _refuse_to_trap(each for each in processes if each.pid in decision.selected and index.starts_containers(each))
    return decision


def trapping_masks(request: Request, host: Host, origins: Sequence[Process] | None = None) -> list[masks.InheritedMask]:
    isolated, spared = host.topology.boot_isolated, matching_pods(host, request.platform_pods)
    return masks.inherited_masks(host.processes, host.pods, host.cgroups, isolated, origins, request.trapped_on, spared)


def matching_pods(host: Host, patterns: Collection[str]) -> frozenset[str]:
    """Their UIDs."""
    pods = host.pods or ()
    return frozenset(pod.uid for pod in pods if any(matches(each, pod.namespace, pod.name) for each in patterns))


def kernel_reason(process: Process) -> str | None:
    """Why a kernel thread is left alone. Only the bound ones would refuse; the others have a better place."""
    if process.is_bound:
        return masks.BOUND
    if _NODE_BOUND.match(process.name):
        return masks.NODE_BOUND
    return masks.IRQ_THREAD if process.name.startswith("irq/") else None


def _read_cpus(value: object, floating: bool, online: CpuSet) -> CpuSet | None:
    if floating:
        if value is not None:
            raise Refusal(f"cpus {quoted(value)} contradicts state floating, which allows every CPU. Drop one of them.")
        return None
    if value is None:
        raise Refusal('state pinned needs cpus. Give a CPU list, like "0-1", or set state: floating.')
    return inputs.online_cpus(value, "cpus", online)


def _texts(values: Iterable[object] | str | None) -> tuple[str, ...]:
    """Not `inputs.words`, since a process's name may contain spaces."""
    items = [values] if isinstance(values, str) else values or ()
    return tuple(str(item) for item in items if item is not None and str(item).strip())


def _is_excluded(process: Process, patterns: Iterable[str]) -> bool:
    return any(
        pattern == str(process.pid)
        or pattern in process.units
        or process.name in (pattern, pattern[:_NAME_LENGTH])
        or fnmatchcase(process.name, pattern)
        for pattern in patterns
    )


def _matches(process: Process, request: Request, owned: Collection[int]) -> bool:
    if process.is_kernel_thread:
        return request.kernel_threads
    return (
        process.pid in owned
        or any(unit == "-.slice" or unit in process.units for unit in request.units)
        or any(is_within(process.cgroup, path) or is_within(process.cpuset, path) for path in request.cgroups)
    )


def _trapped(
    host: Host, index: masks.PodIndex, origins: Sequence[Process] | None, request: Request
) -> dict[int, dict[CpuSet, tuple[int, ...]]]:
    """What `inherited` selects: thread ids by PID and mask."""
    found: dict[int, dict[CpuSet, tuple[int, ...]]] = {}
    for each in trapping_masks(request, host, origins):
        found.setdefault(each.process.pid, {})[each.mask] = each.tids
    for process in filter(index.starts_containers, host.processes or ()):
        cpuset = masks.cpuset_of(process, host.cgroups) or host.topology.online
        if cpuset in process.masks:
            found.setdefault(process.pid, {})[cpuset] = process.masks[cpuset]
    return found


def _refusing(process: Process, request: Request) -> dict[int, str]:
    """The threads that the kernel would not move."""
    if process.is_bound:
        return {process.pid: masks.BOUND}
    return {process.pid: masks.DEADLINE} if process.deadline and request.cpus is not None else {}


def _spared(process: Process, index: masks.PodIndex) -> dict[int, str]:
    """The threads that only `pids` may move."""
    container = index.of(process)[1]
    if process.is_vm:
        reason: str | None = masks.VM
    elif container and container.exclusive:
        reason = masks.EXCLUSIVE_CPUS
    else:
        reason = kernel_reason(process) if process.is_kernel_thread else None
    if reason:
        return {tid: reason for tids in process.masks.values() for tid in tids}
    return {thread.tid: masks.POLL_THREAD for thread in process.poll_threads}


def _place(
    decision: Decision,
    process: Process,
    groups: Mapping[CpuSet, tuple[int, ...]],
    spared: Mapping[int, str],
    cpus: CpuSet | None,
    cpuset: CpuSet,
    kthreadd: CpuSet | None,
) -> None:
    after = cpuset if cpus is None else cpus & cpuset
    for before, tids in groups.items():
        free = tuple(tid for tid in tids if tid not in spared) if spared else tids
        if before == after:
            decision.unseen.extend(free if cpus is None else ())
            continue
        if spared:
            decision.unmovable.update({tid: spared[tid] for tid in tids if tid in spared})
        if not after:
            decision.unmovable.update(dict.fromkeys(free, masks.OUTSIDE_CPUSET))
        elif free:
            alike = process.is_kernel_thread and process.pid != KTHREADD and before == kthreadd
            decision.moves.append(Move(process, free, before, after, cpus, alike))


def _refuse_to_trap(processes: Iterator[Process]) -> None:
    names = sorted({process.name for process in processes})
    if names:
        raise Refusal(
            f"The selection includes {', '.join(map(quoted, names))}. Containers inherit the mask of PID 1 and their "
            "runtime, so a pin there traps every new pod. Confine them with coresplit.aio.cgroup_cpuset instead, "
            "or name them in exclude."
        )
