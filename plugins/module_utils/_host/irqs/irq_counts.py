# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How often each IRQ has fired on each CPU, from /proc/interrupts."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._system.machine import Machine

PATH = "/proc/interrupts"


class Counts(NamedTuple):
    by_cpu: dict[int, int]
    chip: str


def read_counts(machine: Machine) -> dict[int, Counts]:
    head, _, rest = (machine.read(PATH) or "").partition("\n")
    cpus = [int(cpu) for cpu in re.findall("CPU([0-9]{1,9})", head)]
    found = {}
    for number, line in re.findall(r"^ *([0-9]{1,9}):(.*)$", rest, re.MULTILINE):
        words = line.split()
        figures = {cpu: int(word) for cpu, word in zip(cpus, words) if re.fullmatch("[0-9]{1,20}", word)}
        found[int(number)] = Counts(figures, "".join(words[len(cpus) : len(cpus) + 1]))
    return found
