# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about interrupts."""

from __future__ import annotations

from ..._core.audit_context import AuditContext
from ..._core.evidence import some
from ..._core.findings import INFO, WARNING, Problem, check
from ..._core.irqs import Interrupts
from .. import remedies


@check("irqs-off-platform", WARNING, "interrupts")
def irqs_off_platform(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """Movable interrupts may fire outside the platform CPUs. It is info once the default mask is right, since a
    driver may hold its own, and on a platform that sends them to application CPUs on purpose."""
    platform, online = context.layout.platform, context.host.topology.online
    evidence = [
        f"/proc/irq/{irq.number}/smp_affinity_list is {irq.cpus} ({some(irq.devices) or 'no device'})"
        for irq in interrupts.irqs
        if irq.movable and (irq.cpus & online) - platform
    ]
    wide_default = interrupts.default is not None and bool((interrupts.default & online) - platform)
    if wide_default:
        evidence.insert(0, f"/proc/irq/default_smp_affinity gives new interrupts CPUs {interrupts.default}")
    if not evidence:
        return None
    return Problem(
        f"Interrupts may fire outside platform CPUs {platform}.",
        evidence,
        remedies.converge(context, "irqs"),
        None if wide_default and not context.host.traits.spreads_irqs else INFO,
    )
