# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kernel's counters for each CPU: interrupts, softirqs and turns of tasks. Reading them interrupts no CPU."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..._core.cpuset import CpuSet
from ..._system.machine import Machine, decode
from ..irqs.kernel import COUNTS as INTERRUPTS

SOFTIRQS = "/proc/softirqs"
_SCHEDSTAT = "/proc/schedstat"
_TURNS = re.compile(r"^cpu([0-9]{1,9})(?: [0-9]+){8} ([0-9]{1,20})$", re.MULTILINE)
_WRAP = 1 << 32
# On x86 a TLB shootdown is a function call, and is counted as one too. Arm numbers its kinds.
_IPI = re.compile("RES|CAL|IWI|IPI[0-9]*")
_TIMER = re.compile(r"\b(?:arch_timer|riscv-timer)$")


@dataclass(frozen=True)
class Source:
    """One row of /proc/interrupts or /proc/softirqs."""

    label: str  # An IRQ's number, or a name such as LOC or NET_RX.
    description: str = ""

    @property
    def is_tick(self) -> bool:
        return self.label == "LOC" or _TIMER.search(self.description) is not None

    @property
    def is_ipi(self) -> bool:
        return _IPI.fullmatch(self.label) is not None

    @property
    def is_device(self) -> bool:
        return self.label.isdecimal() and not self.is_tick


@dataclass(frozen=True)
class Counts:
    """How far one CPU's counters rose. None is a file that the kernel does not have."""

    interrupts: Mapping[Source, int] | None
    softirqs: Mapping[Source, int] | None
    turns: int | None

    @property
    def ticks(self) -> int:
        return sum(count for source, count in (self.interrupts or {}).items() if source.is_tick)

    @property
    def ipis(self) -> dict[Source, int]:
        return {source: count for source, count in (self.interrupts or {}).items() if source.is_ipi}

    @property
    def devices(self) -> dict[Source, int]:
        return {source: count for source, count in (self.interrupts or {}).items() if source.is_device}


class Counters:
    """Making one takes the first reading."""

    def __init__(self, machine: Machine, cpus: CpuSet) -> None:
        self._machine = machine
        self._cpus = cpus
        self._tables = {path: _Table.read(machine, path) for path in (INTERRUPTS, SOFTIRQS)}
        self._turns = self._read_turns()

    def rise(self) -> dict[int, Counts]:
        turns = {cpu: now - self._turns[cpu] for cpu, now in self._read_turns().items() if cpu in self._turns}
        interrupts, softirqs = (
            _Table.read(self._machine, path).rise_since(before, self._cpus) for path, before in self._tables.items()
        )
        return {cpu: Counts(interrupts.get(cpu), softirqs.get(cpu), turns.get(cpu)) for cpu in self._cpus}

    def _read_turns(self) -> dict[int, int]:
        return {int(cpu): int(turns) for cpu, turns in _TURNS.findall(self._machine.read(_SCHEDSTAT) or "")}


@dataclass(frozen=True)
class _Table:
    """Rows stay text until they are known to differ: a large host has millions of figures, and few of them move."""

    columns: Mapping[int, int] = field(default_factory=dict)  # By CPU. An offline one may have none.
    rows: Mapping[bytes, bytes] = field(default_factory=dict)

    @classmethod
    def read(cls, machine: Machine, path: str) -> _Table:
        """Line by line, since the file can be larger than `Machine.read` allows."""
        try:
            with open(machine.locate(path), "rb") as file:
                cpus = re.findall(b"CPU([0-9]{1,9})", file.readline())
                parts = (line.replace(b"         ", b" ").partition(b":") for line in file)
                rows = {label.strip(): figures for label, _colon, figures in parts}
        except OSError:
            return cls()
        return cls({int(cpu): column for column, cpu in enumerate(cpus)}, rows)

    def rise_since(self, before: _Table, cpus: CpuSet) -> dict[int, dict[Source, int]]:
        places = [(cpu, before.columns[cpu], self.columns[cpu]) for cpu in cpus if before.has(cpu) and self.has(cpu)]
        found: dict[int, dict[Source, int]] = {cpu: {} for cpu, _then, _now in places}
        for source, old, new in self._changed_rows(before):
            for cpu, then, now in places:
                if old[then] != new[now] and old[then].isdigit() and new[now].isdigit():
                    found[cpu][source] = _rise(int(old[then]), int(new[now]))
        return {cpu: {source: count for source, count in each.items() if count} for cpu, each in found.items()}

    def has(self, cpu: int) -> bool:
        return cpu in self.columns

    def _changed_rows(self, before: _Table) -> Iterator[tuple[Source, list[bytes], list[bytes]]]:
        for label, row in self.rows.items():
            if row != before.rows.get(label):
                old = before.rows[label].split() if label in before.rows else [b"0"] * len(before.columns)
                new = row.split()
                # ERR and MIS have one figure for the whole host.
                if len(old) >= len(before.columns) and len(new) >= len(self.columns):
                    yield Source(decode(label), decode(b" ".join(new[len(self.columns) :]))), old, new


def _rise(before: int, after: int) -> int:
    """A counter has 32 bits. One that falls from far below that belongs to an IRQ that was set up anew."""
    if after >= before:
        return after - before
    return after - before + _WRAP if _WRAP // 2 < before < _WRAP else after
