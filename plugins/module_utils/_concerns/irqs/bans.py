# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The edits that keep irqbalance off the other CPUs, and off the IRQs of chosen devices."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence

from ..._core.changes import FILE, IRQ, Change
from ..._core.cpuset import CpuSet
from ..._host.irqs import irqbalance, service
from ..._host.irqs.model import Irq, Irqbalance
from ..._system import files
from ..._system.devices import PCI_DEVICES
from ..._system.machine import Machine
from ..._system.record import Record, boot_id, load

# As it starts, CRI-O puts its copy of the ban back, or makes one if there is none.
CRIO_COPY = "/etc/sysconfig/orig_irq_banned_cpus"
CRIO_SOURCE = "/etc/sysconfig/irqbalance"
# The script that keeps irqbalance off chosen devices. It names them, since IRQ numbers change at boot.
POLICY = "/usr/local/sbin/coresplit-irq-policy"

_START = """#!/bin/sh
# Written by coresplit.aio. `ansible-playbook coresplit.aio.reset` removes it.
# irqbalance runs this for each IRQ, with its device's folder and its number.
irq=$2
ban() { if [ -e "$1/$irq$2" ]; then echo ban=true; exit 0; fi; }
"""
_THEIRS = """# The policy that was in force before: a script, or a folder of them.
for script in {0} {0}/*; do [ -f "$script" ] && [ -x "$script" ] && "$script" "$@" && break; done
"""


def edits(
    machine: Machine,
    balancer: Irqbalance,
    online: CpuSet,
    cpus: CpuSet | None,
    present: Sequence[Irq],
    banned: Sequence[Irq],
    addresses: Mapping[int, str],
) -> list[Change]:
    """`addresses` has the PCI address of each IRQ whose whole device was chosen."""
    path = balancer.path
    text = edited = machine.read(path) or ""
    wanted: dict[str, str | None] = {}
    copy: list[Change] = []
    if cpus and not (balancer.banned is None and balancer.avoids & online == online - cpus):
        edited = irqbalance.ban_cpus(text, online - cpus, online, path, balancer.inherited)
        copy = follow_in_crio(machine, edited, online) if path == CRIO_SOURCE else []
    if (banned and balancer.takes_arguments) or irqbalance.own_numbers(text, path):
        wanted[POLICY], edited = _ban_devices(machine, balancer, present, banned, addresses, edited)
    if edited != text:
        wanted[path] = edited
    if edited and path == service.OWN_FILE:
        wanted[service.drop_in_path(balancer.unit)] = service.DROP_IN
    return [*files.file_changes(machine, wanted), *copy]


def obstacle(balancer: Irqbalance | None) -> str | None:
    """Why a running irqbalance cannot be kept off a device."""
    if balancer is None or not balancer.running or balancer.takes_arguments:
        return None
    return f"{balancer.unit} does not pass ${irqbalance.ARGUMENTS} to irqbalance"


def _ban_devices(
    machine: Machine,
    balancer: Irqbalance,
    present: Sequence[Irq],
    banned: Sequence[Irq],
    addresses: Mapping[int, str],
    text: str,
) -> tuple[str | None, str]:
    """Our policy script, and irqbalance's file. A ban by number holds only for an IRQ that this boot has steered."""
    state, boot, path, inherited = load(machine), boot_id(machine), balancer.path, balancer.inherited
    numbers = irqbalance.own_numbers(text, path)
    if not numbers and balancer.runs_scripts and (entry := state.originals.get((FILE, path))):
        # Release 1.0.0 kept no list of its own.
        before, after = (irqbalance.banned_irqs(each or "", path, inherited) for each in (entry.original, entry.ours))
        numbers = after - before
    steered = {each.target for each in state.of_kind(IRQ) if each.boot == boot}
    spared = [*banned, *(irq for irq in present if irq.number in numbers and irq.path in steered)]
    if not balancer.runs_scripts or not spared:
        return None, irqbalance.use_numbers(text, {irq.number for irq in spared}, POLICY, path, inherited)
    lines = [line for irq in spared for line in _ban_lines(irq, addresses.get(irq.number))]
    theirs = irqbalance.other_policy(text, POLICY, path, inherited)
    script = _script(machine.read(POLICY), lines, theirs)
    return script, irqbalance.use_policy(text, POLICY, numbers, path, inherited)


def _ban_lines(irq: Irq, address: str | None) -> list[str]:
    """By PCI address where a whole interface was chosen: irqbalance may run where it sees no interface."""
    if address:
        return [shlex.join(["ban", f"{PCI_DEVICES}/{address}/msi_irqs"])]
    return [shlex.join(["ban", "/proc/irq", f"/{name}"]) for name in irq.devices if name.isprintable()]


def _script(text: str | None, bans: Iterable[str], theirs: str | None) -> str:
    """The script that is there, with more bans. irqbalance takes only one, so ours runs theirs."""
    lines = sorted({*(line for line in (text or "").splitlines() if line.startswith("ban ")), *bans})
    rest = _THEIRS.format(shlex.quote(theirs)) if theirs else ""
    return _START + "".join(f"{line}\n" for line in lines) + rest + "exit 0\n"


def follow_in_crio(machine: Machine, text: str, online: CpuSet) -> list[Change]:
    """Have the copy agree with this text of irqbalance's file. CRI-O would take a line end for part of the mask."""
    saved, mask = machine.value(CRIO_COPY), irqbalance.mask_of(text, CRIO_SOURCE)
    if saved is None or irqbalance.same_mask(saved, mask, online):
        return []
    return files.file_changes(machine, {CRIO_COPY: mask})


def crio_copies(machine: Machine, record: Record, online: CpuSet) -> list[Change]:
    """CRI-O's saving of a ban that we had set, as a change of ours. Left there, it would return after a reset."""
    entry, saved = record.originals.get((FILE, CRIO_SOURCE)), machine.read(CRIO_COPY)
    if entry is None or saved is None or (FILE, CRIO_COPY) in record.originals:
        return []
    ours, theirs = (irqbalance.mask_of(text or "", CRIO_SOURCE) for text in (entry.ours, entry.original))
    is_ours = irqbalance.same_mask(saved.strip(), ours, online) and not irqbalance.same_mask(ours, theirs, online)
    return [Change(FILE, CRIO_COPY, None, saved)] if is_ours else []
