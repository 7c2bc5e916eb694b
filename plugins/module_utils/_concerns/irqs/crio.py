# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""CRI-O's copy of irqbalance's ban. As it starts, CRI-O puts that copy back, or makes one if there is none."""

from __future__ import annotations

from ..._core.changes import FILE, Change
from ..._core.cpuset import CpuSet
from ..._host.irqs import irqbalance
from ..._system import files
from ..._system.machine import Machine
from ..._system.record import Record

SAVED_BAN = "/etc/sysconfig/orig_irq_banned_cpus"
IRQBALANCE_FILE = "/etc/sysconfig/irqbalance"


def follow(machine: Machine, text: str, online: CpuSet) -> list[Change]:
    """Have the copy agree with this text of irqbalance's file. CRI-O would take a line end for part of the mask."""
    saved, mask = machine.value(SAVED_BAN), irqbalance.mask_of(text, IRQBALANCE_FILE)
    if saved is None or irqbalance.same_mask(saved, mask, online):
        return []
    return files.file_changes(machine, {SAVED_BAN: mask})


def copies_of_ours(machine: Machine, record: Record, online: CpuSet) -> list[Change]:
    """CRI-O's saving of a ban that we had set, as a change of ours. Left there, it would return after a reset."""
    entry, saved = record.originals.get((FILE, IRQBALANCE_FILE)), machine.read(SAVED_BAN)
    if entry is None or saved is None or (FILE, SAVED_BAN) in record.originals:
        return []
    ours, theirs = (irqbalance.mask_of(text or "", IRQBALANCE_FILE) for text in (entry.ours, entry.original))
    is_ours = irqbalance.same_mask(saved.strip(), ours, online) and not irqbalance.same_mask(ours, theirs, online)
    return [Change(FILE, SAVED_BAN, None, saved)] if is_ours else []
