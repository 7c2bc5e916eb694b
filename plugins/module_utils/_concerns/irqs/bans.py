# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The edits that keep irqbalance off the other CPUs, and off the IRQs of chosen devices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._core.changes import FILE, IRQ, Change
from ..._core.cpuset import CpuSet
from ..._host.irqs import irqbalance, service
from ..._host.irqs.model import Irq, Irqbalance
from ..._system import files
from ..._system.machine import Machine
from ..._system.record import boot_id, load
from . import crio, policy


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
        copy = crio.follow(machine, edited, online) if path == crio.IRQBALANCE_FILE else []
    if (banned and balancer.takes_arguments) or irqbalance.own_numbers(text, path):
        wanted[policy.PATH], edited = _ban_devices(machine, balancer, present, banned, addresses, edited)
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
        return None, irqbalance.use_numbers(text, {irq.number for irq in spared}, policy.PATH, path, inherited)
    lines = [line for irq in spared for line in policy.ban_lines(irq, addresses.get(irq.number))]
    theirs = irqbalance.other_policy(text, policy.PATH, path, inherited)
    script = policy.script(machine.read(policy.PATH), lines, theirs)
    return script, irqbalance.use_policy(text, policy.PATH, numbers, path, inherited)
