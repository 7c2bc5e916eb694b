# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The moves that put recorded thread masks back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...._core.changes import Change
from ...._core.cpuset import CpuSet
from ...._core.masks import cpuset_of
from ...._core.processes import KTHREADD, Process
from ...._host.host import Host
from .moves import LIKE_KTHREADD, Decision, Move, kernel_reason


@dataclass(frozen=True)
class _Entry:
    tids: frozenset[str]  # Empty is every thread.
    original: CpuSet
    ours: CpuSet


def decide_undo(recorded: Iterable[Change], host: Host) -> tuple[Decision, list[Process]]:
    """From this boot's changes, oldest first. Also the processes that someone else has pinned since."""
    entries: dict[str, list[_Entry]] = {}
    for change in recorded:
        identity, _, threads = change.target.rpartition(":")
        if threads != LIKE_KTHREADD:
            original, ours = CpuSet.parse(change.before or ""), CpuSet.parse(change.after or "")
            entries.setdefault(identity, []).append(_Entry(frozenset(threads.split(",")) - {""}, original, ours))
    processes = host.processes or ()
    of_kthreadd = next((entries.get(_identity(each), []) for each in processes if each.pid == KTHREADD), [])
    decision, foreign = Decision(), []
    for process in processes:
        own = entries.get(_identity(process), [])
        if process.is_kernel_thread and not kernel_reason(process):
            # Those born since took kthreadd's mask, and have no entry.
            own = own + [entry for entry in of_kthreadd if entry.ours == process.cpus]
        if own:
            moves, untouched = _moves_back(process, own, cpuset_of(process, host.cgroups) or host.topology.online)
            decision.moves.extend(moves)
            foreign += [] if untouched else [process]
    return decision, foreign


def _identity(process: Process) -> str:
    return f"{process.pid}:{process.started}"


def _moves_back(process: Process, entries: Sequence[_Entry], cpuset: CpuSet) -> tuple[list[Move], bool]:
    """The moves, and whether every recorded thread is still as we left it."""
    # A cpuset that has changed since shows another part of our mask, or has wiped it out.
    ours = {cpuset, *(entry.ours & cpuset for entry in entries)}
    groups: dict[tuple[CpuSet, CpuSet], list[int]] = {}
    untouched = True
    for mask, tids in process.masks.items():
        for tid in tids:
            original = next((entry.original for entry in entries if not entry.tids or str(tid) in entry.tids), None)
            if original is None or original & cpuset == mask:
                continue
            if mask not in ours:
                untouched = False
            elif original & cpuset:
                groups.setdefault((mask, original), []).append(tid)
    # A thread that filled its cpuset was not pinned. Writing that list back would pin it.
    moves = [
        Move(process, tuple(tids), mask, original & cpuset, None if cpuset <= original else original)
        for (mask, original), tids in groups.items()
    ]
    return moves, untouched
