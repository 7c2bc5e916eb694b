# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Moving threads on a host that keeps starting and ending them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ...._core.changes import Change
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.masks import EXITED, NOT_KEPT
from ...._core.processes import Process
from ...._host.partitions import held_cpus, without_partitions
from ...._system import affinity
from ...._system.session import Session
from ...._system.sysfs import read_online
from .moves import Decision, Move

_MAX_ROUNDS = 8
_Key = tuple[int, CpuSet, CpuSet]


class Sweep:
    """Each round moves the threads that no round has tried, then observes again, which is also its read-back."""

    def __init__(self, session: Session) -> None:
        self.selected: set[int] = set()  # PIDs.
        self.done: list[Move] = []  # With only the threads that did move, or in check mode would.
        self.unmovable: dict[int, str] = {}  # The reason, by thread id.
        self._session = session
        self._held = held_cpus(session.machine)
        self._online = read_online(session.machine) if self._held else NO_CPUS
        self._tried: set[int] = set()
        self._changed: set[_Key] = set()  # Late threads join their process's change.

    def run(
        self,
        processes: Sequence[Process],
        decide: Callable[[Sequence[Process]], Decision],
        observe: Callable[[], Sequence[Process]],
    ) -> None:
        decision = decide(processes)
        if self._session.check_mode:
            self._predict(self._take(decision))
            return
        for _ in range(_MAX_ROUNDS):
            moves = self._take(decision)
            changes = self._new_changes(moves)
            self._session.begin(list(changes.values()))
            affinity.set_masks(self._session.machine, decision.unseen, None)
            if not moves:
                return
            for move in moves:
                self.unmovable.update(affinity.set_masks(self._session.machine, move.tids, move.request))
                self._tried.update(move.tids)
            processes = observe()
            self._read_back(moves, processes)
            self._session.retract([change for key, change in changes.items() if key not in self._changed])
            decision = decide(processes)
        if self._take(decision):
            self._session.warnings.append(
                f"Threads with the old mask were still appearing after {_MAX_ROUNDS} sweeps. "
                "Select the process that starts them too, or confine it with coresplit.aio.cgroup_cpuset."
            )

    def _take(self, decision: Decision) -> list[Move]:
        self.selected |= decision.selected
        self.unmovable.update(decision.unmovable)
        return _without(decision.moves, self._tried)

    def _new_changes(self, moves: Iterable[Move]) -> dict[_Key, Change]:
        keyed = {_key(move): move for move in moves}
        return {key: self._change(move) for key, move in keyed.items() if key not in self._changed}

    def _change(self, move: Move) -> Change:
        """If it named the mask that a partition has left, undo would pin the threads off the partition's CPUs."""
        return replace(move.change, before=str(without_partitions(move.before, self._held, self._online)))

    def _predict(self, moves: Sequence[Move]) -> None:
        for move in moves:
            self.unmovable.update(
                affinity.foresee_refusals(self._session.machine, move.process.pid, move.tids, move.request is not None)
            )
        self.done = _without(moves, set(self.unmovable))
        self._session.begin([self._change(move) for move in self.done])

    def _read_back(self, moves: Sequence[Move], processes: Sequence[Process]) -> None:
        masks_now = {process.pid: process.masks for process in processes}
        for move in _without(moves, set(self.unmovable)):
            masks = masks_now.get(move.process.pid, {})
            failed = {} if masks.get(move.after) == move.tids else _failures(move, masks)
            self.unmovable.update(failed)
            if len(failed) < len(move.tids):
                self.done += _without([move], set(failed))
                self._changed.add(_key(move))


def _key(move: Move) -> _Key:
    return move.process.pid, move.before, move.after


def _failures(move: Move, masks: Mapping[CpuSet, tuple[int, ...]]) -> dict[int, str]:
    """A thread that shows some third mask did move: it has a cpuset of its own."""
    gone = set(move.tids).difference(*masks.values())
    stayed = set(move.tids).intersection(masks.get(move.before, ()))
    return {**dict.fromkeys(gone, EXITED), **dict.fromkeys(stayed, NOT_KEPT)}


def _without(moves: Sequence[Move], tids: set[int]) -> list[Move]:
    if not tids:
        return list(moves)
    rest = (replace(move, tids=tuple(tid for tid in move.tids if tid not in tids)) for move in moves)
    return [move for move in rest if move.tids]
