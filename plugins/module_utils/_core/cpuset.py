# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sets of CPUs (or NUMA nodes), and the kernel's two spellings of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from .errors import Refusal, quoted

MAX_CPUS = 65536  # Eight times the largest NR_CPUS that Linux can be built with.

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9})/([0-9]{1,9}))?)?")
_MASK = re.compile(r"[0-9a-fA-F]+(?:,[0-9a-fA-F]{1,8})*")


class CpuSet:
    """An immutable set of ids. It is one integer, so that comparing 20,000 threads' masks stays cheap."""

    __slots__ = ("_bits",)
    _bits: int

    def __init__(self, ids: Iterable[int] = ()) -> None:
        bits = 0
        for cpu in ids:
            bits |= 1 << cpu
        self._bits = bits

    @classmethod
    def _of_bits(cls, bits: int) -> CpuSet:
        cpus = cls()
        cpus._bits = bits
        return cpus

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str, name: str = "The CPU list") -> CpuSet:
        """Read the kernel's list form: `0-3,8` or `0-7:2/4`. For what people type, see `inputs.cpu_list`."""
        bits, subject = 0, f"{name} {quoted(text)}"
        for part in text.split(","):
            if part.strip():
                bits |= _range_bits(part.strip(), subject)
        return CpuSet._of_bits(bits)

    @classmethod
    def parse_mask(cls, text: str, name: str = "The CPU mask") -> CpuSet:
        """Read the kernel's hex form: `ff,00000003`."""
        mask = text.strip()
        if len(mask) > MAX_CPUS or not _MASK.fullmatch(mask):
            raise Refusal(f'{name} {quoted(text)} is not a hex mask. Write it like "ff,00000003".')
        bits = int("".join(group.zfill(8) for group in mask.split(",")), 16)
        if bits >> MAX_CPUS:
            raise Refusal(f"{name} {quoted(text)} names a CPU that no host has. Use ids below {MAX_CPUS}.")
        return cls._of_bits(bits)

    @classmethod
    def union(cls, sets: Iterable[CpuSet]) -> CpuSet:
        bits = 0
        for cpus in sets:
            bits |= cpus._bits
        return cls._of_bits(bits)

    def mask(self) -> str:
        """The hex form, with the comma every 32 bits that the kernel insists on."""
        digits = f"{self._bits:x}"
        return ",".join(reversed([digits[max(end - 8, 0) : end] for end in range(len(digits), 0, -8)]))

    def _runs(self) -> Iterator[range]:
        return (range(*ones.span()) for ones in re.finditer("1+", f"{self._bits:b}"[::-1]))

    def __str__(self) -> str:
        return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in self._runs())

    def __repr__(self) -> str:
        return f"CpuSet({str(self)!r})"

    def __iter__(self) -> Iterator[int]:
        return (cpu for run in self._runs() for cpu in run)

    def __len__(self) -> int:
        return bin(self._bits).count("1")

    def __bool__(self) -> bool:
        return self._bits != 0

    def __contains__(self, cpu: int) -> bool:
        return bool(self._bits >> cpu & 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CpuSet) and self._bits == other._bits

    def __hash__(self) -> int:
        return hash(self._bits)

    def __le__(self, other: CpuSet) -> bool:
        return not self._bits & ~other._bits

    def __lt__(self, other: CpuSet) -> bool:
        return self._bits != other._bits and self <= other

    def __or__(self, other: CpuSet) -> CpuSet:
        return self._of_bits(self._bits | other._bits)

    def __and__(self, other: CpuSet) -> CpuSet:
        return self._of_bits(self._bits & other._bits)

    def __sub__(self, other: CpuSet) -> CpuSet:
        return self._of_bits(self._bits & ~other._bits)


NO_CPUS = CpuSet()


def _range_bits(part: str, subject: str) -> int:
    match = _RANGE.fullmatch(part)
    if not match:
        raise Refusal(f'{subject} has {quoted(part)}, which is not a CPU or a range. Write it like "0-1,4".')
    first, last = int(match[1]), int(match[2] or match[1])
    if first > last:
        raise Refusal(f'{subject} has the backward range "{part}". Use "{last}-{first}".')
    if last >= MAX_CPUS:
        raise Refusal(f"{subject} names CPU {last}, which no host has. Use ids below {MAX_CPUS}.")
    span = (1 << last + 1) - (1 << first)
    if match[3] is None:
        return span
    used, group = int(match[3]), int(match[4])
    if not 0 < used <= group:
        raise Refusal(f'{subject} takes {used} of every {group} CPUs. Write a stride like "0-7:2/4".')
    pattern = (1 << min(used, MAX_CPUS)) - 1
    while group <= last - first:
        pattern |= pattern << group
        group *= 2
    return pattern << first & span
