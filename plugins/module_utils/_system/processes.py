# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Processes and their threads' masks, from /proc."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from .._core.cgroups import contains_pods
from .._core.cpuset import CpuSet
from .._core.errors import Refusal
from .._core.processes import KTHREADD, PF_KTHREAD, PF_NO_SETAFFINITY, Process, Thread
from .identity import is_trusted, runs_hypervisor
from .machine import Machine, decode

_DEAD = ("Z", "X")
_SCHED_DEADLINE = "6"
_STATUS_LINE = re.compile(r"^(Name|State|PPid|Kthread):[ \t]?(.*)$", re.MULTILINE)
_LIST_KEY = b"\nCpus_allowed_list:"
_MASK_KEY = b"\nCpus_allowed:"

_Masks = dict[CpuSet, list[int]]
_as_cpuset = lru_cache(maxsize=1024)(CpuSet)


class _Stat(NamedTuple):
    name: str
    dead: bool
    parent: int
    flags: int
    threads: int = 0  # Zero is unknown.
    started: int = 0
    deadline: bool = False


def read_processes(
    machine: Machine, online: CpuSet, *, only: Collection[int] | None = None, thread_names: bool = True
) -> tuple[Process, ...] | None:
    """None where /proc lists no process. Without `thread_names`, which cost a file each, `pinned` stays empty."""
    pids = _ids(machine.entries("/proc"))
    if not pids:
        return None
    found = (_read_process(machine, pid, online, thread_names) for pid in pids if only is None or pid in only)
    return tuple(process for process in found if process)


def reread_masks(machine: Machine, online: CpuSet, processes: Iterable[Process]) -> tuple[Process, ...]:
    """The same processes with the threads and masks that they have now, for which a live host opens no file."""
    found = []
    for process in processes:
        tids = [process.pid] if process.is_kernel_thread else _threads(machine, process.pid)
        if not any(process.pid in group for group in process.masks.values()):
            tids = [tid for tid in tids if tid != process.pid]  # Its main thread had ended.
        if masks := _read_masks(machine, process.pid, tids, online):
            found.append(process if masks == process.masks else replace(process, masks=masks))
    return tuple(found)


def _read_process(machine: Machine, pid: int, online: CpuSet, thread_names: bool) -> Process | None:
    stat = _parse_stat(machine.read(f"/proc/{pid}/stat") or "")
    known = stat or _stat_from_status(machine, pid)
    if known is None:
        return None
    tids = [pid] if known.threads == 1 else _threads(machine, pid)
    if known.dead:  # Other threads can outlive the main one.
        tids = [tid for tid in tids if tid != pid]
    masks = _read_masks(machine, pid, tids, online)
    if not masks:
        return None
    flags = known.flags
    if stat is None and flags & PF_KTHREAD and all(len(cpus) == 1 for cpus in masks):
        flags |= PF_NO_SETAFFINITY  # With no flags to read, one CPU is the sign of a per-CPU thread.
    # The kernel lets no bound thread leave the root cgroup, and most of a large host's processes are such.
    cgroup, cpuset = ("/", "/") if known.flags & PF_NO_SETAFFINITY else _read_cgroups(machine, pid)
    # Only root makes kernel threads and pods, so their place says what they are.
    is_placed = bool(flags & PF_KTHREAD) or contains_pods(cgroup) or contains_pods(cpuset)
    trusted = None if is_placed else is_trusted(machine, pid, cgroup)
    return Process(
        pid=pid,
        name=known.name,
        cgroup=cgroup,
        cpuset=cpuset,
        masks=masks,
        pinned=_pinned(machine, pid, known.name, masks) if thread_names else (),
        parent=known.parent,
        started=known.started,
        flags=flags,
        deadline=known.deadline,
        trusted=trusted,
        runs_hypervisor=not is_placed and trusted is not False and len(tids) > 1 and runs_hypervisor(machine, pid),
    )


def _threads(machine: Machine, pid: int) -> list[int]:
    return _ids(machine.entries(f"/proc/{pid}/task")) or [pid]


def _read_masks(machine: Machine, pid: int, tids: Iterable[int], online: CpuSet) -> dict[CpuSet, tuple[int, ...]]:
    masks = _get_affinities(tids) if machine.live else _read_statuses(machine, pid, tids, online)
    return {cpus: tuple(group) for cpus, group in masks.items()}


def _ids(names: Iterable[str]) -> list[int]:
    return sorted([int(name) for name in names if name.isdecimal()])


def _parse_stat(text: str) -> _Stat | None:
    # A name may contain anything, parentheses too, but nothing after it does.
    head, _, tail = text.rpartition(")")
    fields = tail.split()
    try:
        numbers = int(fields[1]), int(fields[6]), int(fields[17]), int(fields[19])
    except (IndexError, ValueError):
        return None
    return _Stat(head.partition("(")[2], fields[0] in _DEAD, *numbers, fields[38:39] == [_SCHED_DEADLINE])


def _stat_from_status(machine: Machine, pid: int) -> _Stat | None:
    status = _read_status(machine, f"/proc/{pid}") or _read_status(machine, f"/proc/{pid}/task/{pid}")
    if not status:
        return None
    digits = re.fullmatch(r"\s*([0-9]{1,9})\s*", status.get("PPid", ""))
    parent = int(digits[1]) if digits else 0
    name = _read_name(machine, f"/proc/{pid}") or status.get("Name", "")
    in_kernel = status.get("Kthread") == "1" or parent == KTHREADD or (pid, name) == (KTHREADD, "kthreadd")
    return _Stat(name, status.get("State", "").strip().startswith(_DEAD), parent, PF_KTHREAD if in_kernel else 0)


def _read_status(machine: Machine, folder: str) -> dict[str, str]:
    text = machine.read(f"{folder}/status")
    if not text:
        return {}
    status = dict(_STATUS_LINE.findall(text))
    name = re.sub(r"\\([n\\])", lambda escape: "\n" if escape[1] == "n" else "\\", status.get("Name", ""))
    return {**status, "Name": name}


def _read_name(machine: Machine, folder: str) -> str:
    comm = machine.read(f"{folder}/comm")
    return _read_status(machine, folder).get("Name", "") if comm is None else comm.removesuffix("\n")


def _get_affinities(tids: Iterable[int]) -> _Masks:
    """A system call is ten times cheaper than a thread's status file, and leaves offline CPUs out by itself."""
    groups: dict[frozenset[int], list[int]] = {}
    last: set[int] | None = None
    group: list[int] = []
    for tid in tids:
        try:
            cpus = os.sched_getaffinity(tid)
        except OSError:
            continue
        if cpus != last:  # Neighbours nearly always agree.
            last, group = cpus, groups.setdefault(frozenset(cpus), [])
        group.append(tid)
    return {_as_cpuset(cpus): group for cpus, group in groups.items() if cpus}


def _read_statuses(machine: Machine, pid: int, tids: Iterable[int], online: CpuSet) -> _Masks:
    spellings: dict[tuple[bytes, bytes], list[int]] = {}
    for tid in tids:
        status = machine.read_bytes(f"/proc/{pid}/task/{tid}/status")
        if status is None and tid == pid:
            status = machine.read_bytes(f"/proc/{pid}/status")
        spellings.setdefault(_spelling(b"\n" + (status or b"")), []).append(tid)
    masks: _Masks = {}
    for (key, value), group in spellings.items():
        try:
            cpus = (CpuSet.parse if key == _LIST_KEY else CpuSet.parse_mask)(decode(value)) & online
        except Refusal:  # A status file that was cut short says nothing.
            continue
        if cpus:
            masks.setdefault(cpus, []).extend(group)
    return masks


def _spelling(status: bytes) -> tuple[bytes, bytes]:
    key = _LIST_KEY if _LIST_KEY in status else _MASK_KEY
    return key, status.partition(key)[2].partition(b"\n")[0]


def _pinned(machine: Machine, pid: int, name: str, masks: Mapping[CpuSet, Collection[int]]) -> tuple[Thread, ...]:
    return tuple(
        Thread(tid, name if tid == pid else _read_name(machine, f"/proc/{pid}/task/{tid}"), cpus)
        for cpus, tids in masks.items()
        if len(cpus) == 1 or (len(masks) > 1 and pid not in tids)
        for tid in tids
    )


def read_cgroup_paths(machine: Machine, pid: int) -> dict[str, str]:
    """Its cgroups by controller. That of cgroup v2 has the empty name."""
    paths: dict[str, str] = {}
    for line in (machine.read(f"/proc/{pid}/cgroup") or "").split("\n"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if path:
            paths.update(dict.fromkeys(controllers.split(","), path))
    return paths


def _read_cgroups(machine: Machine, pid: int) -> tuple[str, str]:
    """Its place in systemd's hierarchy, and in the cpuset one."""
    paths = read_cgroup_paths(machine, pid)
    unified = paths.get("", "")
    cpuset = paths.get("cpuset") or unified or machine.value(f"/proc/{pid}/cpuset") or ""
    return paths.get("name=systemd") or unified or cpuset, cpuset
