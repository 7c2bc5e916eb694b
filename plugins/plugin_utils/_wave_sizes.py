# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How many hosts with no site go in each wave."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from ..module_utils._core.errors import Refusal, quoted

ONE_AT_A_TIME = ("1",)
_SIZE = re.compile("[1-9][0-9]{0,8}|(?:100|[1-9][0-9]?)%")


def read_sizes(value: object, name: str) -> tuple[str, ...]:
    parts = value if isinstance(value, (list, tuple)) else [value]
    sizes = tuple(word for part in parts for word in re.sub(" +%", "%", str(part)).replace(",", " ").split())
    for size in sizes or [value]:
        if not _SIZE.fullmatch(str(size)):
            raise Refusal(
                f"{name} has {quoted(size)}, which is not the size of a wave. "
                'Give counts from 1, and shares from 1% to 100%, like [1, "10%", "100%"].'
            )
    return sizes


def wave_numbers(count: int, declared: Collection[Sequence[str]]) -> list[int]:
    """The wave of each of `count` hosts. Where they declare different sizes, each wave has the smallest."""
    numbers: list[int] = []
    wave = 0
    while len(numbers) < count:
        size = min(_hosts(sizes[min(wave, len(sizes) - 1)], count) for sizes in declared)
        wave += 1
        numbers += [wave] * min(size, count - len(numbers))
    return numbers


def _hosts(size: str, count: int) -> int:
    return max(count * int(size[:-1]) // 100, 1) if size.endswith("%") else int(size)
