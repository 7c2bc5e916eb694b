"""Rows of the table, and timing. A row is one function under `@row`, in any file of this package."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

_REPEATS = 5


class Figure(NamedTuple):
    value: float
    detail: str = ""


@dataclass(frozen=True)
class Row:
    title: str
    measure: Callable[[], Figure]
    target: float | None
    unit: str
    is_floor: bool

    def is_met(self, figure):
        if self.target is None:
            return True
        return figure.value >= self.target if self.is_floor else figure.value <= self.target


ROWS = []


def row(title, *, at_most=None, at_least=None, unit="x"):
    def register(measure):
        ROWS.append(Row(title, measure, at_most if at_least is None else at_least, unit, is_floor=at_least is not None))
        return measure

    return register


def ratio(work, baseline, *, before_each=lambda: None, clock=time.process_time, repeats=_REPEATS):
    """Best time over best time. The two take turns, and CPU time is the default, so that load affects both alike."""
    times = ([], [])
    for _ in range(repeats):
        for function, taken in zip((work, baseline), times):
            before_each()
            start = clock()
            function()
            taken.append(clock() - start)
    ours, theirs = map(min, times)
    return Figure(ours / theirs, f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms")
