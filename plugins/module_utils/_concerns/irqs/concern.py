# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Interrupts and workqueues run on the platform CPUs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ..._core.changes import Change
from ..._core.declaration import LAYOUT_OPTIONS, Applied
from ..._core.option import Option
from ..._core.steps import Step
from ..._host.host import Host
from ..._host.irqs import irqbalance, kernel
from ..._host.irqs.chosen import is_chosen, listed
from ..._host.irqs.model import Irq
from ..._system import gpus
from ..._system.devices import irq_files
from ..._system.machine import Machine
from ..._system.record import Original, Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from . import bans, devices, findings, module

_OPTIONS = {
    devices.OPTION: Option(
        "dict",
        devices.read_option,
        "A map of NIC, bond, VLAN, PCI address or name in `/proc/interrupts` to the CPUs for its IRQs.",
        since="1.1.0",
    )
}


class Irqs(Concern):
    name = area = module.CONCERN
    options = _OPTIONS
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put IRQs back"

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        for irq in host.irqs:
            kernel.read_hint(machine, irq)  # A kernel file is kept by being read.
        paths = (kernel.COUNTS, bans.POLICY, bans.CRIO_COPY)
        texts = {path: text for path in paths if (text := machine.read(path)) is not None}
        return {**dict.fromkeys(irq_files(machine), ""), **texts, **gpus.capture(machine)}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {devices.OPTION: {}}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, cpus = context.machine, context.host, context.layout.platform
        settings = context.declaration.settings
        if not context.at_boot:  # Then a driver may be yet to load.
            devices.check(settings, host, context.prefix)
        choices = devices.as_choices(settings, host)
        args: dict[str, object] = {"cpus": str(cpus), "devices": choices, "workqueues": True}
        decided = module.decide(machine, host, args)
        if (changes := tuple(decided.changes)) or context.after("nic_queues"):
            own = "".join(f", and {choice['name']}'s to {choice['cpus']}" for choice in choices)
            declared, option = devices.declared_cpus(settings, host), context.prefix + devices.OPTION
            warnings = (*decided.warnings, *_placed_warnings(machine, host, changes, declared, option))
            summary = f"Move IRQs and workqueues to CPUs {cpus}{own}"
            yield Step("irqs", module.NAME, summary, args, changes=changes, warnings=warnings)

    def apply(self, session: Session, step: Step) -> None:
        module.run(session, step.args)

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        return False  # The kernel forgets these masks at boot.

    def gives_up(self, host: Host, entry: Original) -> bool:
        return entry.concern == self.name

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)


def _placed_warnings(
    machine: Machine, host: Host, changes: Iterable[Change], declared: Collection[Irq], option: str
) -> list[str]:
    """They name the IRQs which someone had placed, and which these changes move."""
    if host.interrupts is None:
        return []
    online, moved = host.topology.online, {change.target for change in changes}
    default = (host.interrupts.default or online) & online
    # A new IRQ keeps to its device's node.
    given = {default, *(default & cpus for cpus in host.topology.nodes.values())}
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
    if not balancer.takes_arguments or irqbalance.bans_by_name(text, bans.POLICY, path, balancer.inherited):
        return irqs
    numbers = irqbalance.banned_irqs(text, path, balancer.inherited)
    return [irq for irq in irqs if irq.number in numbers or irq.cpus <= balancer.avoids]
