# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about interrupts."""

from __future__ import annotations

from ..._core.cpuset import CpuSet
from ..._core.errors import quoted
from ..._core.findings import INFO, WARNING, Problem, check
from ..._core.wording import some
from ..._host.audit_context import AuditContext
from ..._host.irqs.model import NO_VECTORS, Interrupts, Irq
from .. import remedies
from . import bans, devices

_STILL_FIRING = 2  # An IRQ's move ends with one last interrupt on the old CPU.


@check("irqs-off-platform", WARNING, "interrupts")
def irqs_off_platform(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """Movable interrupts may fire outside the platform CPUs. It is info once the default mask is right, since a
    driver may hold its own, and on a distribution that sends them to application CPUs on purpose."""
    platform, online = context.layout.platform, context.host.topology.online
    own = devices.declared_cpus(context.declaration.settings, context.host)
    evidence = [
        f"/proc/irq/{irq.number}/smp_affinity_list is {irq.cpus} ({some(irq.devices) or 'no device'})"
        for irq in interrupts.irqs
        if irq.movable
        and irq not in own
        and (irq.cpus & online) - platform
        and not _lacks_vectors(irq, platform, interrupts)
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
        if irq.movable and (irq.cpus & host.topology.online) - cpus and not _lacks_vectors(irq, cpus, interrupts)
    ]
    message = "Devices' interrupts may fire outside the CPUs that are declared for them."
    return Problem(message, evidence, remedies.converge(context, "irqs")) if evidence else None


@check("irqs-out-of-vectors", WARNING, "interrupts", by_hand=True)
def irqs_out_of_vectors(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """Movable interrupts fire outside their CPUs, whatever their masks say, since those CPUs had no free interrupt
    vector. An x86 CPU has about 200. An idle interrupt whose move waits for its next firing does not count."""
    own, sample = devices.declared_cpus(context.declaration.settings, context.host), context.sample
    evidence, undecided = [], False
    for irq in interrupts.irqs:
        wanted = own.get(irq, context.layout.platform)
        outside = (irq.fires_on & context.host.topology.online) - wanted
        if outside and _lacks_vectors(irq, wanted, interrupts):
            evidence.append(f"IRQ {irq.title} stays on {irq.cpus}: the kernel found no vector on {wanted}")
        elif outside and irq.is_astray:
            fired = sum(sample.interrupts.get((irq.number, cpu), 0) for cpu in outside) if sample else 0
            if not irq.may_be_moving or fired >= _STILL_FIRING:
                evidence.append(f"IRQ {irq.title} fires on {irq.fires_on}, though its mask is {irq.cpus}")
            undecided |= irq.may_be_moving and sample is None
    if not evidence:
        if undecided:
            context.require("sample")
        return None
    return Problem(
        "Interrupts fire outside their CPUs, which ran out of interrupt vectors.",
        evidence,
        "# Give the devices fewer queues (ethtool -L), or more CPUs with coresplit_irq_devices or\n"
        "# coresplit_platform_cores. The kernel places these IRQs anew when their driver or the host restarts.",
    )


@check("device-irqs-not-kept", WARNING, "interrupts", by_hand=True)
def device_irqs_not_kept(context: AuditContext, interrupts: Interrupts) -> Problem | None:
    """One of `coresplit_irq_devices` has no effect: it matches no IRQ, or irqbalance's unit gives no way to keep
    irqbalance off it."""
    given, present = context.declaration.settings.get(devices.OPTION, {}), context.host.devices
    idle = [name for name in given if not devices.matching(name, interrupts.irqs, present)]
    evidence = [f"{quoted(name)} matches no IRQ" for name in idle]
    fixes = ["# Bring the device up, or give a name from /proc/interrupts."] if idle else []
    if len(idle) < len(given) and (obstacle := bans.obstacle(interrupts.irqbalance)):
        evidence.append(obstacle)
        fixes.append("# Add $IRQBALANCE_ARGS to the ExecStart of irqbalance's unit, then converge again.")
    message = "Not all of coresplit_irq_devices can be kept on the declared CPUs."
    return Problem(message, evidence, "\n".join(fixes)) if evidence else None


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
    advice = f"# Only the boot argument isolcpus=managed_irq,{dedicated} moves them: see coresplit_boot_isolation."
    if context.tuning and reached <= context.tuning.spared_managed_irqs(context.host.topology):
        advice = "# Nothing more can move them: the kernel already keeps managed IRQs off those CPUs where it can."
    return Problem(
        f"Managed interrupts fire on dedicated CPUs {reached}.",
        [f"IRQ {irq.number} ({some(irq.devices)}) fires on {irq.fires_on}, for CPUs {irq.cpus}" for irq in found],
        f"{advice}\n# A queue that serves only those CPUs stays, and fires when a task there does I/O.",
    )


def _lacks_vectors(irq: Irq, wanted: CpuSet, interrupts: Interrupts) -> bool:
    refused = interrupts.refused.get(irq.path)
    return refused is not None and (refused.reason, refused.cpus) == (NO_VECTORS, wanted) and not irq.cpus <= wanted
