# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads IRQs with their masks and counts, workqueue masks, and the writes that the kernel has refused."""

from __future__ import annotations

import contextlib
import re
import stat
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal
from ..._system import lock
from ..._system.machine import Machine
from ..partitions import held_cpus
from . import model as irqs
from .model import Interrupts, Irq, Refused
from .service import read_irqbalance

# Before Linux 6.12 only a write tells that an IRQ cannot move. /run forgets the answer with the boot.
REFUSALS = f"{lock.FOLDER}/irq-refusals"

# With x86's interrupt remapping, and on Arm, a write moves an IRQ at once. Elsewhere its next interrupt does.
_MOVES_AT_ONCE = re.compile("IR-|GIC|ITS")
COUNTS = "/proc/interrupts"


def read_interrupts(machine: Machine) -> Interrupts | None:
    refused = _read_refusals(machine)
    numbers = sorted(int(name) for name in machine.entries("/proc/irq") if name.isdecimal())
    found = tuple(filter(None, (_read_irq(machine, number, refused) for number in numbers)))
    default = read_mask(machine, irqs.DEFAULT_MASK)
    if not found and default is None:
        return None
    return Interrupts(
        irqs=_with_moves(machine, found),
        default=default,
        workqueues=_read_workqueues(machine),
        irqbalance=read_irqbalance(machine),
        writeback=read_mask(machine, irqs.WRITEBACK_MASK),
        refused=refused,
    )


def read_mask(machine: Machine, path: str) -> CpuSet | None:
    text = machine.value(path)
    if not text:
        return None
    return CpuSet.parse(text, path) if path.endswith("_list") else CpuSet.parse_mask(text, path)


def read_hint(machine: Machine, irq: Irq) -> CpuSet | None:
    """The CPUs that its driver asked for."""
    return read_mask(machine, f"/proc/irq/{irq.number}/affinity_hint")


def _read_workqueues(machine: Machine) -> CpuSet | None:
    """The mask in force leaves out a partition's CPUs, and undo would write that one back."""
    requested = read_mask(machine, f"{irqs.WORKQUEUE_MASK}_requested") if held_cpus(machine) else None
    return requested or read_mask(machine, irqs.WORKQUEUE_MASK)


def _read_refusals(machine: Machine) -> dict[str, Refused]:
    refused = {}
    with contextlib.suppress(Refusal, ValueError):  # Without root, or if it is garbled, the kernel is asked again.
        for line in (machine.read(REFUSALS) or "").splitlines():
            path, reason, cpus = line.split()
            refused[path] = Refused(reason, CpuSet.parse(cpus))
    return refused


def _read_irq(machine: Machine, number: int, refused: Mapping[str, Refused]) -> Irq | None:
    folder = f"/proc/irq/{number}"
    for path in (f"{folder}/smp_affinity_list", f"{folder}/smp_affinity"):
        if cpus := read_mask(machine, path):
            writable = bool((machine.mode(path) or 0) & stat.S_IWUSR)
            fixed = path in refused and refused[path].reason == irqs.IMMOVABLE
            movable = writable and not fixed
            effective = machine.value(f"{folder}/effective_affinity_list")
            fires_on = None if effective is None else CpuSet.parse(effective, "An IRQ's effective affinity")
            return Irq(number, tuple(machine.folders(folder)), cpus, movable, fires_on)
    return None


def _with_moves(machine: Machine, found: Sequence[Irq]) -> tuple[Irq, ...]:
    """/proc/interrupts is slow on a large host, so it is read only for an IRQ that is astray."""
    counts = read_counts(machine) if any(irq.is_astray for irq in found) else {}

    def settled(irq: Irq) -> Irq:
        if not irq.is_astray or irq.number not in counts:
            return irq
        by_cpu, chip = counts[irq.number]
        if not any(by_cpu.get(cpu) for cpu in irq.fires_on):
            return replace(irq, effective=None)  # It has never fired there.
        return replace(irq, may_be_moving=not _MOVES_AT_ONCE.match(chip))

    return tuple(map(settled, found))


class Counts(NamedTuple):
    by_cpu: dict[int, int]
    chip: str


def read_counts(machine: Machine) -> dict[int, Counts]:
    """How often each IRQ has fired on each CPU."""
    head, _, rest = (machine.read(COUNTS) or "").partition("\n")
    cpus = [int(cpu) for cpu in re.findall("CPU([0-9]{1,9})", head)]
    found = {}
    for number, line in re.findall(r"^ *([0-9]{1,9}):(.*)$", rest, re.MULTILINE):
        words = line.split()
        figures = {cpu: int(word) for cpu, word in zip(cpus, words) if re.fullmatch("[0-9]{1,20}", word)}
        found[int(number)] = Counts(figures, "".join(words[len(cpus) : len(cpus) + 1]))
    return found
