# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Host daemons run on the platform CPUs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

from ..._core.declaration import LAYOUT_OPTIONS, read_options
from ..._core.host import Applied, Host
from ..._core.process_groups import group_processes
from ..._core.steps import Step
from ..._core.tuning import UnitCpus
from ..._core.wording import some
from ..._system import cgroups, systemd
from ..._system.machine import Machine
from ..._system.program import Unit
from ..._system.session import Session
from ..._system.unit_cpus import read_unit_cpus
from ..concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..cpusets.concern import can_confine, cpuset_step
from ..pods.guards import guard_pinned_threads
from . import findings, own_cpus
from .way_out import way_out_units


class Daemons(Concern):
    name = area = "daemons"
    uses = (*LAYOUT_OPTIONS, "exempt_units")
    findings = (findings, own_cpus)

    def observe(self, machine: Machine) -> tuple[UnitCpus, ...]:
        return read_unit_cpus(machine)

    def guard(self, context: PlanContext) -> None:
        groups = group_processes(context.host.processes or (), context.declaration.exempt_units)
        guard_pinned_threads(context.layout, groups, context.prefix)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        if can_confine(context.host):
            cpus, exempt = context.layout.platform, list(context.declaration.exempt_units)
            entry = {"workload": "daemons", "cpus": str(cpus), "exempt_units": exempt}
            step = cpuset_step(context, "daemons", f"Confine host daemons to CPUs {cpus}", entry, static=False)
            if step.changes:
                yield replace(step, summary=step.summary + _why_wide(context), warnings=self._warnings(context))

    def _warnings(self, context: PlanContext) -> tuple[str, ...]:
        host, platform = context.host, context.layout.platform
        units = cast("tuple[UnitCpus, ...]", host.facts.get(self.name, ()))
        exempt = group_processes(host.processes or (), context.declaration.exempt_units).exempt_units
        return tuple(
            f"{own_cpus.describe_loss(each, platform)}. To spare it, add it to {context.prefix}exempt_units."
            for each in own_cpus.find_losing(units, platform, host.topology.online, exempt)
        )

    def apply(self, session: Session, step: Step) -> None:
        cpusets.run(session, step.args)

    def units(self, machine: Machine, host: Host, applied: Applied) -> Iterable[Unit]:
        if cgroups.version(machine) == "v2":
            return ()
        exempt = systemd.installed_services(machine, read_options(applied.options)["exempt_units"])
        return way_out_units(cgroups.mount(machine, "cpuset"), exempt) if exempt else ()


def _why_wide(context: PlanContext) -> str:
    host, exempt = context.host, context.declaration.exempt_units
    if not (host.cgroups and host.cgroups.unified):
        return ""
    slices = dict.fromkeys(systemd.installed_services(context.machine, exempt), "system.slice")
    for process in group_processes(host.processes or (), exempt).exempt:
        slices.update({unit: process.cgroup.split("/")[1] for unit in process.units if unit in exempt})
    wide = {unit: home for unit, home in slices.items() if home != unit}
    if not wide:
        return ""
    return f". {some(wide.values())} stays wide for the exempt {some(wide)}, so its other units are narrowed singly"
