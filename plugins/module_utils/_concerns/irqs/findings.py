# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about interrupts."""

from __future__ import annotations

from ..._core.audit_context import AuditContext
from ..._core.cpuset import CpuSet
from ..._core.findings import INFO, WARNING, Problem, check
from ..._core.irqs import Interrupts
from ..._core.wording import some
from .. import remedies
from . import devices


@check("irqs-off-platform", WARNING, "interrupts")
def irqs_off_platform(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """Movable interrupts may fire outside the platform CPUs. It is info once the default mask is right, since a
    driver may hold its own, and on a platform that sends them to application CPUs on purpose."""
    platform, online = context.layout.platform, context.host.topology.online
    own = devices.declared_cpus(context.declaration.settings, context.host)
    evidence = [
        f"/proc/irq/{irq.number}/smp_affinity_list is {irq.cpus} ({some(irq.devices) or 'no device'})"
        for irq in interrupts.irqs
        if irq.movable and irq not in own and (irq.cpus & online) - platform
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


@check("device-irqs-differ", WARNING, "interrupts")
def device_irqs_differ(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """A movable interrupt of one of `coresplit_irq_devices` may fire outside that device's CPUs."""
    host = context.host
    evidence = [
        f"{irq.path} is {irq.cpus}, not {cpus} ({some(irq.devices) or 'no device'})"
        for irq, cpus in devices.declared_cpus(context.declaration.settings, host).items()
        if irq.movable and (irq.cpus & host.topology.online) - cpus
    ]
    message = "Devices' interrupts may fire outside the CPUs that are declared for them."
    return Problem(message, evidence, remedies.converge(context, "irqs")) if evidence else None


@check("managed-irqs-on-dedicated-cpus", INFO, "interrupts")
def managed_irqs_on_dedicated_cpus(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """Device queues whose interrupts the kernel places itself fire on vswitch, isolated or exclusive CPUs. Nothing
    moves them on a running host. With `isolcpus=managed_irq`, one stays only if it serves no other CPU."""
    exclusive = CpuSet.union(pod.exclusive for pod in context.host.pods or ())
    dedicated = context.layout.vswitch | context.layout.isolated | exclusive
    found = [irq for irq in interrupts.irqs if irq.is_managed and irq.fires_on & dedicated]
    if not found:
        return None
    reached = CpuSet.union(irq.fires_on for irq in found) & dedicated
    return Problem(
        f"Managed interrupts fire on dedicated CPUs {reached}.",
        [f"IRQ {irq.number} ({some(irq.devices)}) fires on {irq.fires_on}, for CPUs {irq.cpus}" for irq in found],
        f"# Only the boot argument isolcpus=managed_irq,{dedicated} moves them.\n"
        "# A queue that serves only those CPUs stays, and fires when a task there does I/O.",
    )
