# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each NUMA node has its declared huge pages."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from ..._core.declaration import Applied
from ..._core.errors import Failure
from ..._core.option import Option
from ..._core.quantity import format_bytes
from ..._core.steps import Step
from ..._core.topology import Memory
from ..._host.audit_context import AuditContext
from ..._host.host import Host
from ..._host.pages import counts, kernel
from ..._host.pages.counts import OPTION
from ..._host.pages.offered import offered
from ..._host.pages.originals import CONCERN, first_counts
from ..._host.pages.timing import live_counts
from ..._system import program, record
from ..._system.machine import Machine
from ..._system.program import Unit
from ..._system.record import Record
from ..._system.session import Session
from ..concern import Concern, PlanContext
from . import findings, module

_COMMAND = "set-hugepages"
_NOT_OFFERED = "The kubelet offers them to pods only after a restart, which the role kubelet makes."
_OPTIONS = {
    OPTION: Option(
        "dict",
        counts.read_option,
        "A map of huge page size to a count, or to a map of NUMA node to count.",
        since="1.1.0",
    )
}


def set_at_boot(machine: Machine) -> None:
    """A shortfall is kept: some pages are better than none, with nobody there to choose."""
    applied = record.load(machine).kept.get(CONCERN)
    wanted = counts.differing(live_counts(machine, applied.options if applied else {}), kernel.read_pools(machine))
    if (got := module.write(machine, wanted)) != wanted:
        raise Failure(f"The kernel found huge pages of {counts.describe(got)}, not {counts.describe(wanted)}.")


class Hugepages(Concern):
    name = area = CONCERN
    options = _OPTIONS
    requires = ("memory",)
    findings = (findings,)
    commands = MappingProxyType({_COMMAND: set_at_boot})
    undo_summary = "Put the counts of huge pages back"
    undo_first = True  # So that the kubelet's restart counts them.

    def observe(self, machine: Machine) -> counts.Pools:
        return kernel.read_pools(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        offered(machine, host, kernel.read_pools(machine))  # What is read is kept.
        return {}

    def settle(self, settings: Mapping[str, Any], host: Host, prefix: str) -> Mapping[str, object]:
        if OPTION not in settings:
            return {}
        pools = host.facts.get(self.name) or {}
        return {OPTION: counts.as_option(counts.settled(settings[OPTION], host, pools, prefix + OPTION))}

    def earlier_values(self, host: Host, record: Record) -> Mapping[str, object]:
        pools: counts.Pools = host.facts.get(self.name) or {}
        named = counts.declared(record.applied.options if record.applied else {})
        first = {place: count for place, count in first_counts(record).items() if place in named}
        return {OPTION: counts.as_option({**{place: pools[place].pages for place in named if place in pools}, **first})}

    def planned_memory(self, context: AuditContext, memory: Memory) -> Memory:
        pools = context.host.facts.get(self.name) or {}
        return counts.memory_with(memory, counts.declared(context.declaration.settings), pools)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if context.at_boot:  # Its own unit has run before the kubelet.
            return
        machine, host, declaration, name = context.machine, context.host, context.declaration, context.prefix + OPTION
        if host.memory and counts.differing(every := counts.declared(declaration.settings), host.facts[self.name]):
            by_node = declaration.platform_memory if isinstance(declaration.platform_memory, Mapping) else None
            counts.check_room(every, host.facts[self.name], host.memory, declaration.total_memory or 0, name, by_node)
        if "kubelet" not in context.areas:
            module.check_beside_kubelet(host, counts.declared(declaration.settings), host.facts[self.name], name)
        wanted = live_counts(machine, declaration.settings)
        found = module.plan(machine, host, wanted, name)
        if found.changes:
            cost = f"{'loses' if found.growth > 0 else 'gains'} {format_bytes(abs(found.growth))}"
            summary = f"Set huge pages to {counts.describe(wanted)}. Allocatable memory {cost}"
            warnings = () if "kubelet" in context.areas or not host.kubelet else (_NOT_OFFERED,)
            args = {"pages": counts.as_option(wanted)}
            yield Step(self.name, module.NAME, summary, args, found.needs, found.affected_pods, found.changes, warnings)

    def units(self, machine: Machine, host: Host, applied: Applied) -> list[Unit]:
        text = f"""[Unit]
Description=Set huge pages aside, before memory is fragmented
DefaultDependencies=no
After=systemd-sysctl.service
RequiresMountsFor={record.FOLDER}
Before=sysinit.target ovs-vswitchd.service {host.kubelet_unit}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={program.command(_COMMAND)}
TimeoutStartSec=300
SyslogIdentifier=coresplit

[Install]
WantedBy=sysinit.target
"""
        return [Unit("coresplit-hugepages.service", text)]

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        module.undo(session, host, record)
