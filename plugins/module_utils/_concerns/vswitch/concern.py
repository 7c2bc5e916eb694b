# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Open vSwitch polls on the vswitch CPUs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._core.changes import SWITCH, Change
from ..._core.cpuset import CpuSet
from ..._core.declaration import LAYOUT_OPTIONS
from ..._core.errors import Failure, Refusal
from ..._core.option import flag
from ..._core.steps import OWN_MODULE, Step
from ..._host.host import Host
from ..._system.machine import Machine
from ..._system.processes import read_processes
from ..._system.record import Record, load
from ..._system.session import Session
from ..._system.sysfs import read_online
from ..concern import Concern, PlanContext
from . import findings, ovs
from .findings import CONCERN, OPTION

_OPTIONS = {
    OPTION: flag(
        "Whether Open vSwitch's `pmd-cpu-mask` is kept equal to the vswitch CPUs. It is part of `daemons`.",
        default=False,
        since="1.1.0",
    )
}


class Vswitch(Concern):
    name = CONCERN
    area = "daemons"
    options = _OPTIONS
    uses = LAYOUT_OPTIONS
    findings = (findings,)
    undo_summary = "Put Open vSwitch's poll threads back"

    def observe(self, machine: Machine) -> ovs.Switch | None:
        return ovs.read(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        switch = host.facts.get(CONCERN)
        return {ovs.SNAPSHOT: ovs.snapshot(switch)} if switch else {}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: False}

    def plan(self, context: PlanContext) -> Iterator[Step]:
        wanted = context.declaration.settings.get(OPTION)
        if context.at_boot or wanted is None:  # Its database keeps the mask.
            return
        if not wanted:
            switch = context.host.facts.get(CONCERN)
            if changes := _way_back(switch, load(context.machine)) if switch else ():
                summary = f"Give Open vSwitch its own {ovs.MASK} back: {changes[0].after or 'unset'}"
                yield Step("vswitch", OWN_MODULE, summary, {"cpus": None}, changes=changes)
            return
        cpus, name = context.layout.vswitch, context.prefix + OPTION
        if not cpus:
            raise Refusal(f"{name} true has no CPUs to poll on. Set {context.prefix}vswitch_cores, or {name}: false.")
        if changes := _changes(_running(context.host.facts.get(CONCERN), name), cpus):
            summary = f"Move Open vSwitch's poll threads to CPUs {cpus}"
            yield Step("vswitch", OWN_MODULE, summary, {"cpus": str(cpus)}, changes=changes)

    def apply(self, session: Session, step: Step) -> None:
        machine = session.machine
        if step.args["cpus"] is None:
            changes = _way_back(_running(ovs.read(machine), OPTION), load(machine))
            if session.begin(changes):
                ovs.set_mask(machine, changes[0].after)
            return
        cpus = CpuSet.parse(str(step.args["cpus"]))
        if session.begin(_changes(_running(ovs.read(machine), OPTION), cpus)):
            ovs.set_mask(machine, ovs.mask_of(cpus))
            # With no port to poll, it has no such thread.
            if (polled := _polled_cpus(machine)) and polled != cpus:
                raise Failure(
                    f"Open vSwitch has the mask for CPUs {cpus}, but polls on {polled}. "
                    "See ovs-vswitchd's log, and check that its unit may use those CPUs."
                )

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        switch = host.facts.get(CONCERN)
        for entry in record.of_concern(CONCERN, SWITCH):
            if switch is None or switch.fault:
                session.warnings.append(f"Open vSwitch does not answer, so its {ovs.MASK} stays at {entry.ours}.")
            elif switch.mask not in (entry.ours, entry.original):
                session.warnings.append(f"Someone else has since set {ovs.MASK} to {switch.mask}. It stays so.")
            elif switch.mask == entry.ours and session.begin([Change(SWITCH, ovs.MASK, entry.ours, entry.original)]):
                ovs.set_mask(session.machine, entry.original)


def _running(switch: ovs.Switch | None, name: str) -> ovs.Switch:
    if switch is None or switch.fault:
        cause = f"it does not answer ({switch.fault})" if switch else "it is not running"
        raise Refusal(f"{name} true needs Open vSwitch, and {cause}. Start it, or set {name}: false.")
    return switch


def _changes(switch: ovs.Switch, cpus: CpuSet) -> tuple[Change, ...]:
    return () if switch.cpus == cpus else (Change(SWITCH, ovs.MASK, switch.mask, ovs.mask_of(cpus)),)


def _way_back(switch: ovs.Switch, record: Record) -> tuple[Change, ...]:
    """Only while the mask is still ours."""
    ours = (entry for entry in record.of_concern(CONCERN, SWITCH) if not switch.fault and entry.ours == switch.mask)
    return tuple(Change(SWITCH, ovs.MASK, entry.ours, entry.original) for entry in ours)


def _polled_cpus(machine: Machine) -> CpuSet:
    switches = (each for each in read_processes(machine, read_online(machine)) or () if each.name == "ovs-vswitchd")
    return CpuSet.union(thread.cpus for each in switches for thread in each.poll_threads)
