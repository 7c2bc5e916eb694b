# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about Open vSwitch."""

from __future__ import annotations

from ..._core.findings import WARNING, Problem, Unchecked, check
from ..._core.wording import some
from ..._host.audit_context import AuditContext
from .. import remedies
from . import ovs

CONCERN = "vswitch"
OPTION = "ovs_pmd"


@check("ovs-pmd-mask-differs", WARNING)
def ovs_pmd_mask_differs(context: AuditContext) -> Problem | None:
    """With `coresplit_ovs_pmd`, Open vSwitch's `pmd-cpu-mask` is not the vswitch CPUs."""
    switch = _switch(context) if context.declaration.settings.get(OPTION) else None
    if switch is None or switch.cpus == context.layout.vswitch:
        return None
    return Problem(
        f"Open vSwitch is not told to poll on vswitch CPUs {context.layout.vswitch}.",
        [f"other_config:{ovs.MASK} is {f'{switch.mask}, or CPUs {switch.cpus}' if switch.mask else 'unset'}"],
        remedies.converge(context, "daemons"),
    )


@check("vswitch-far-from-nic", WARNING, by_hand=True)
def vswitch_far_from_nic(context: AuditContext) -> Problem | None:
    """A NIC that is a port of Open vSwitch is on a NUMA node with no vswitch core, so each of its packets crosses
    between nodes."""
    host, cpus = context.host, context.layout.vswitch
    switch = _switch(context) if cpus else None
    nodes = {
        name: host.devices[name].node for name in (switch.ports.values() if switch else ()) if name in host.devices
    }
    far = {name: node for name, node in nodes.items() if node in host.topology.nodes and not _has_cores(context, node)}
    if not far:
        return None
    return Problem(
        f"Vswitch CPUs {cpus} are on another NUMA node than {some(far)}.",
        [f"{name} is on node {node}" for name, node in far.items()],
        f'# Declare cores beside the NIC, like coresplit_vswitch_cores: {{"{next(iter(far))}": 1}}, then converge.',
    )


def _has_cores(context: AuditContext, node: int | None) -> bool:
    return any(core.node == node and core.cpus & context.layout.vswitch for core in context.host.topology.cores)


def _switch(context: AuditContext) -> ovs.Switch | None:
    switch: ovs.Switch | None = context.host.facts.get(CONCERN)
    if switch and switch.fault:
        raise Unchecked(switch.fault)
    return switch
