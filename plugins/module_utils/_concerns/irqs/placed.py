# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Warnings that name the IRQs which someone had placed, and which a step moves."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._core.changes import Change
from ..._host.host import Host
from ..._host.irqs import irqbalance, kernel
from ..._host.irqs.chosen import is_chosen, listed
from ..._host.irqs.model import Irq
from ..._system.machine import Machine
from . import policy


def irq_warnings(
    machine: Machine, host: Host, changes: Iterable[Change], declared: Collection[Irq], option: str
) -> list[str]:
    if host.interrupts is None:
        return []
    online, moved = host.topology.online, {change.target for change in changes}
    default = (host.interrupts.default or online) & online
    given = {
        default,
        *(default & cpus for cpus in host.topology.nodes.values()),
    }  # A new IRQ keeps to its device's node.
    candidates = [irq for irq in host.interrupts.irqs if irq.path in moved and irq.devices and irq not in declared]
    placed = [
        (irq.title, irq.cpus)
        for irq in _not_balanced(machine, host, candidates)
        if is_chosen(host, irq.cpus) and irq.cpus & online not in given
        if irq.cpus != kernel.read_hint(machine, irq)  # Then its driver placed it.
    ]
    if not placed:
        return []
    return [
        f"These IRQs were placed on CPUs of their own, and go to the platform CPUs: {listed(placed)}. "
        f"To keep one where it is, add it to {option}."
    ]


def _not_balanced(machine: Machine, host: Host, irqs: list[Irq]) -> list[Irq]:
    """A running irqbalance chose the CPUs of every IRQ that it was not told to leave alone."""
    balancer = host.interrupts.irqbalance if host.interrupts else None
    if balancer is None or not balancer.running:
        return irqs
    text, path = machine.read(balancer.path) or "", balancer.path
    if not balancer.takes_arguments or irqbalance.bans_by_name(text, policy.PATH, path, balancer.inherited):
        return irqs
    numbers = irqbalance.banned_irqs(text, path, balancer.inherited)
    return [irq for irq in irqs if irq.number in numbers or irq.cpus <= balancer.avoids]
