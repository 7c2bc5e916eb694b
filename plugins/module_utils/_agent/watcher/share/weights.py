# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Scales the daemons' CPU weights for a while. systemd is not told, so it keeps each unit's own."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass

from ...._concerns.placement.watcher.settings import OWN_WEIGHTS
from ...._system import files
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.program import log

_LEAST, _MOST = 1, 10000
UNEVEN = 2.0  # Each side has at least a third within this ratio. Steering closer would only chase noise.
_LARGEST_STEP = 16.0
_DAMPING = 0.8  # Use follows weight, but late, since the scheduler averages load.
_RELAXING = 1.25


@dataclass(frozen=True)
class Sample:
    daemons: float  # CPUs used.
    pods: float
    is_starved: bool  # Whether the side that used less was waiting for a CPU.
    busy_daemons: Collection[str] = ()


def is_uneven(daemons: float, pods: float) -> bool:
    return max(daemons, pods) > UNEVEN * min(daemons, pods)


def next_factor(factor: float, sample: Sample) -> float:
    if not is_uneven(sample.daemons, sample.pods):
        return factor
    if not sample.is_starved:  # It has all that it wants, so the weights drift back to the host's own.
        return min(factor * _RELAXING, 1) if factor < 1 else max(factor / _RELAXING, 1)
    more, less = max(sample.daemons, sample.pods), min(sample.daemons, sample.pods)
    step = min(float((more / less) ** _DAMPING), _LARGEST_STEP) if less > 0 else _LARGEST_STEP
    return factor * step if sample.daemons < sample.pods else factor / step


class Weights:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.factor = 1.0
        self._own: dict[str, int] = {}  # By cgroup, as are the next two.
        self._ours: dict[str, int] = {}
        self._busy: set[str] = set()

    def are_in_force(self) -> bool:
        return all(self._read(top) in (ours, None) for top, ours in self._ours.items())

    def scale(self, factor: float, tops: Collection[str], busy: Collection[str]) -> None:
        """Only cgroups that have been busy are lowered, so that a login or PID 1 does not pay for another's load."""
        if factor == 1 or not tops:
            self.restore()
            return
        found = {top: weight for top in {*tops, *self._ours} if (weight := self._read(top))}
        # A weight that is not the one we wrote comes from systemd or an operator.
        own = {top: self._own[top] if weight == self._ours.get(top) else weight for top, weight in found.items()}
        if not own:
            return
        if not self._ours:
            log("The platform CPUs are saturated. Steering the daemons' CPU weight, so that neither side starves.")
        if own != self._own:  # First, so that the unit can put them back even if we are killed.
            files.put(self._machine, OWN_WEIGHTS, "".join(f"{own[top]} {_path(top)}\n" for top in sorted(own)))
        self._own, self._ours, self._busy = own, dict(found), {*self._busy, *busy}
        self.factor = min(max(factor, _LEAST / max(own.values())), _MOST / min(own.values()))
        for top, weight in own.items():
            is_scaled = top in tops and (self.factor > 1 or top in self._busy)
            self._ours[top] = min(max(round(weight * self.factor), _LEAST), _MOST) if is_scaled else weight
            if self._ours[top] != found[top]:
                self._write(top, self._ours[top])

    def restore(self) -> None:
        for top, ours in self._ours.items():
            if self._read(top) == ours:
                self._write(top, self._own[top])
        if self._ours:
            log("The daemons have their own CPU weight again.")
            files.put(self._machine, OWN_WEIGHTS, None)
        self.factor, self._own, self._ours, self._busy = 1.0, {}, {}, set()

    def _read(self, top: str) -> int | None:
        return self._machine.number(_path(top))

    def _write(self, top: str, weight: int) -> None:
        with contextlib.suppress(FileNotFoundError):  # Its slice has stopped.
            self._machine.set_value(_path(top), str(weight))


def _path(top: str) -> str:
    return f"{MOUNT}{top}/cpu.weight"
