# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Host daemons run on the platform CPUs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from ...._core.cgroups import contains_pods, is_within
from ...._core.changes import CPUSET, MEMBERS
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.declaration import DEFAULT_EXEMPT_UNITS, LAYOUT_OPTIONS, Applied, read_options
from ...._core.errors import Refusal, quoted
from ...._core.layout import Layout
from ...._core.process_groups import ProcessGroups
from ...._core.steps import OWN_MODULE, Step
from ...._core.tuning import UnitCpus
from ...._core.wording import some
from ...._host.host import Host
from ...._host.observe import observe
from ...._system import cgroups, systemd
from ...._system.machine import Machine
from ...._system.program import Unit
from ...._system.record import Original, Record
from ...._system.session import Session
from ...._system.unit_cpus import read_unit_cpus
from ...concern import Concern, PlanContext
from ..cpusets import module as cpusets
from ..cpusets.concern import can_confine, cpuset_step
from ..cpusets.writing import read_drop_ins
from . import exempt_threads, findings, own_cpus, pins
from .confine import platform_in_force
from .spared_services import found_services, remembered_services, way_out_units

_EXEMPT_STAGE = "exempt"
_FREE_STAGE = "free-exempt"


class Daemons(Concern):
    name = area = "daemons"
    uses = (*LAYOUT_OPTIONS, "exempt_units")
    findings = (findings, own_cpus)
    undo_summary = "Free the threads of exempt units"

    def observe(self, machine: Machine) -> tuple[UnitCpus, ...]:
        return read_unit_cpus(machine)

    def guard(self, context: PlanContext) -> None:
        groups = context.host.groups(context.declaration.exempt_units)
        _guard_pinned_threads(context.layout, groups, context.prefix)

    def plan(self, context: PlanContext) -> Iterator[Step]:
        machine, host, cpus = context.machine, context.host, context.layout.platform
        if host.cgroups is None or not can_confine(host):
            return
        drop_ins, declared = read_drop_ins(machine), context.declaration.exempt_units
        exempt = list(dict.fromkeys((*declared, *remembered_services(machine, host, drop_ins, context.at_boot))))
        # On v1, someone else may have made a cpuset of the same name as ours.
        earlier = _recorded_platform(host) or (platform_in_force(host.cgroups, drop_ins) if drop_ins else NO_CPUS)
        entry = {"workload": "daemons", "cpus": str(cpus), "exempt_units": exempt}
        step = cpuset_step(context, "daemons", f"Confine host daemons to CPUs {cpus}", entry, static=False)
        if step.changes:
            warnings = (*step.warnings, *self._warnings(context, step, exempt, earlier))
            yield replace(step, summary=step.summary + _why_wide(context), warnings=warnings)
        moves = exempt_threads.find_moves(host, declared, self._units(host), cpus, earlier)
        # A cpuset that widens lets its threads loose, and that cannot be seen beforehand.
        follows = step.changes and any(exempt_threads.maskable(host, host.groups(declared)))
        if moves or follows:
            summary = f"Keep exempt units on CPUs {cpus}, except for their poll threads and the CPUs that they chose"
            args = {"cpus": str(cpus), "earlier_cpus": str(earlier), "exempt_units": list(declared)}
            yield Step(_EXEMPT_STAGE, OWN_MODULE, summary, args, changes=tuple(move.change for move in moves))

    def _units(self, host: Host) -> Sequence[UnitCpus]:
        return cast("Sequence[UnitCpus]", host.facts.get(self.name) or ())

    def _warnings(self, context: PlanContext, step: Step, exempt: Collection[str], earlier: CpuSet) -> Iterator[str]:
        host, platform = context.host, context.layout.platform
        groups = host.groups(exempt)
        for each in own_cpus.find_losing(self._units(host), platform, host.topology.online, groups):
            yield f"{own_cpus.describe_loss(each, platform)}. To spare it, add it to {context.prefix}exempt_units."
        loose = pins.let_loose(host, exempt_threads.maskable(host, groups), step.changes)
        yield from pins.describe_losses(host, (*groups.daemons, *loose), step.changes, platform, earlier)

    def apply(self, session: Session, step: Step) -> None:
        if step.stage not in (_EXEMPT_STAGE, _FREE_STAGE):
            cpusets.run(session, step.args)
            return
        host = observe(session.machine, api=False, interrupts=False)
        if step.stage == _FREE_STAGE:
            session.recording = False  # It is an undo.
            _free_exempt(session, host, host.kept.get(self.area))
            return
        cpus, earlier = (CpuSet.parse(str(step.args[key])) for key in ("cpus", "earlier_cpus"))
        exempt_threads.place(session, host, cast("list[str]", step.args["exempt_units"]), cpus, earlier)

    def units(self, machine: Machine, host: Host, applied: Applied) -> Iterable[Unit]:
        if cgroups.version(machine) == "v2":
            return ()
        declared = read_options(applied.options)["exempt_units"]
        found = found_services(host.groups(declared))
        remembered = remembered_services(machine, host, read_drop_ins(machine))
        exempt = sorted({*systemd.installed_services(machine, declared), *found, *remembered})
        return way_out_units(cgroups.mount(machine, "cpuset"), exempt) if exempt else ()

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        _free_exempt(session, host, record.kept.get(self.area))

    def lasts_alone(self, host: Host, applied: Applied) -> bool:
        return host.cgroups is None or host.cgroups.unified  # On v1, only the boot service makes the cpuset.

    def gives_up(self, host: Host, entry: Original) -> bool:
        roots = host.cgroups.pod_roots if host.cgroups else ()
        of_pods = contains_pods(entry.target) or any(is_within(root, entry.target) for root in roots)
        return entry.kind in (CPUSET, MEMBERS) and not of_pods

    def plan_give_up(self, context: PlanContext) -> Iterator[Step]:
        trial = Session(context.machine, check_mode=True)
        _free_exempt(trial, context.host, context.host.kept.get(self.area))
        if trial.changes:
            yield Step(_FREE_STAGE, OWN_MODULE, self.undo_summary, {"free": True}, changes=tuple(trial.changes))


def _guard_pinned_threads(layout: Layout, groups: ProcessGroups, prefix: str) -> None:
    for kind, threads in (("poll thread", groups.poll_threads), ("vCPU", groups.pinned_vcpus)):
        for process, thread in threads:
            if thread.cpus & layout.platform:
                fix = f"give it to the vswitch with {prefix}vswitch_cpus" if thread.polls else "move the VM first"
                raise Refusal(
                    f'The platform set "{layout.platform}" takes CPU {thread.cpus}, which is held by the pinned {kind} '
                    f"{quoted(thread.name)} of {quoted(process.name)} (PID {process.pid}). "
                    f"Choose other CPUs with {prefix}platform_cpus, or {fix}."
                )


def _free_exempt(session: Session, host: Host, applied: Applied | None) -> None:
    if applied:
        exempt = read_options(applied.options).get("exempt_units", DEFAULT_EXEMPT_UNITS)
        exempt_threads.free(session, host, exempt, CpuSet.parse(applied.layout.get("platform", "")))


def _recorded_platform(host: Host) -> CpuSet:
    applied = host.kept.get(Daemons.area)
    return CpuSet.parse(applied.layout.get("platform", "")) if applied else NO_CPUS


def _why_wide(context: PlanContext) -> str:
    host, exempt = context.host, context.declaration.exempt_units
    if not (host.cgroups and host.cgroups.unified):
        return ""
    slices = dict.fromkeys(systemd.installed_services(context.machine, exempt), "system.slice")
    for process in host.groups(exempt).exempt:
        slices.update({unit: process.cgroup.split("/")[1] for unit in process.units if unit in exempt})
    wide = {unit: home for unit, home in slices.items() if home != unit}
    if not wide:
        return ""
    return f". {some(wide.values())} stays wide for the exempt {some(wide)}, so its other units are narrowed singly"
