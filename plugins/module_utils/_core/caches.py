# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which cores to take, so that a function spans as few L3 caches as it can."""

from __future__ import annotations

from collections.abc import Sequence

from .topology import Core


def closest(free: Sequence[Core], held: Sequence[Core], count: int) -> list[Core]:
    """`count` of the `free` cores, to join those that are `held`.

    The choice with the fewest caches wins, then the one with the fewest NUMA nodes, then the earliest in `free`.
    """
    if not 0 < count < len(free) or all(core.cache is None for core in free):
        return list(free[: max(count, 0)])
    nodes = [[core for core in free if core.node == node] for node in dict.fromkeys(core.node for core in free)]
    choices = [_from_fewest(cores, held, count) for cores in (*nodes, free) if len(cores) >= count]
    return min(choices, key=lambda cores: _spread([*held, *cores]))


def _spread(cores: Sequence[Core]) -> tuple[int, int]:
    return len({core.cache for core in cores}), len({core.node for core in cores})


def _from_fewest(free: Sequence[Core], held: Sequence[Core], count: int) -> list[Core]:
    by_cache: dict[int | None, list[Core]] = {}
    for core in free:
        by_cache.setdefault(core.cache, []).append(core)
    taken = [each for core in held for each in by_cache.pop(core.cache, ())]
    left = list(by_cache.values())
    while len(taken) < count:
        missing = count - len(taken)
        taken += left.pop(min(range(len(left)), key=lambda index: _further_caches(left, index, missing)))
    return taken[:count]


def _further_caches(caches: Sequence[Sequence[Core]], first: int, missing: int) -> int:
    """How many more it takes, at best, after that one."""
    sizes = sorted(len(cores) for index, cores in enumerate(caches) if index != first)
    missing, further = missing - len(caches[first]), 0
    while missing > 0:
        missing, further = missing - sizes.pop(), further + 1
    return further
