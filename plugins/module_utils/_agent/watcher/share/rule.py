# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From what both sides got of saturated platform CPUs, to the factor on the daemons' weights."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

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
