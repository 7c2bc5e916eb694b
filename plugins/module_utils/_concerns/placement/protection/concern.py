# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Pods that run short of memory do not take the daemons' pages, up to the platform memory."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, cast

from ...._core.errors import Refusal
from ...._core.option import flag
from ...._core.steps import OWN_MODULE, Step
from ...._host.host import Host
from ...._host.resolve import most_reserving
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.record import Record
from ...._system.session import Session
from ...concern import Concern, PlanContext
from . import findings, shielding
from .reading import MOUNTS, RECURSIVE, SYSTEM_SLICE, Protection, mount_options, read_protection, set_by_others
from .shielding import OPTION, spelt

OPTIONS = {
    OPTION: flag(
        "Whether the daemons are [shielded from reclaim](sizing.md#protecting-the-daemons-memory), up to the platform "
        "memory. It never caps them. Needs cgroup v2.",
        default=False,
        since="2.0.0",
    )
}


class MemoryProtection(Concern):
    name = findings.NAME
    area = "daemons"
    options = OPTIONS
    uses = ("platform_memory",)
    findings = (findings,)
    undo_summary = "Stop protecting the daemons' memory"

    def observe(self, machine: Machine) -> Protection:
        return read_protection(machine)

    def capture(self, machine: Machine, host: Host) -> Mapping[str, str]:
        """Other mounts may have secrets among their options."""
        protection, options = read_protection(machine), mount_options(machine)
        for unit in protection.in_force:
            set_by_others(machine, unit)  # What is read is kept.
        shielding.list_changes(machine, {})
        ours = {each.path: machine.read(each.path) or "" for each in protection.ours.values()}
        return {**ours, **({MOUNTS: f"cgroup2 {MOUNT} cgroup2 {options} 0 0\n"} if options else {})}

    def unset_values(self, settings: Mapping[str, Any]) -> Mapping[str, object]:
        return {OPTION: False}

    def guard(self, context: PlanContext) -> None:
        if self.area in context.areas and context.declaration.settings.get(OPTION) and (why := _why_not(context)):
            option = context.prefix + OPTION
            raise Refusal(f"{option} is true, but {why}, or set {option}: false for this host.")

    def plan(self, context: PlanContext) -> Iterator[Step]:
        protection = cast("Protection | None", context.host.facts.get(self.name)) or read_protection(context.machine)
        shares = shielding.shares(context.host, context.declaration, protection, at_boot=context.at_boot)
        if (shares or protection.ours) and (changes := tuple(shielding.list_changes(context.machine, shares))):
            parts = ", ".join(f"{spelt(share)} for {unit}" for unit, share in shares.items())
            summary = f"Protect the daemons' memory from reclaim: {parts}" if shares else self.undo_summary
            warnings = tuple(_beyond_reservation(context, sum(shares.values())))
            yield Step("protect-memory", OWN_MODULE, summary, {"shares": shares}, changes=changes, warnings=warnings)

    def apply(self, session: Session, step: Step) -> None:
        shielding.apply(session, cast("Mapping[str, int]", step.args["shares"]))

    def undo(self, session: Session, host: Host, record: Record, allow: Collection[str]) -> None:
        shielding.apply(session, {})


def _beyond_reservation(context: PlanContext, protected: int) -> Iterator[str]:
    settings = most_reserving(context.host, lambda each: each.reserved_memory)
    if settings and settings.reserved_memory < protected and not context.after("kubelet"):
        yield (
            f"The kubelet reserves only {spelt(settings.reserved_memory)} of memory, and this run leaves it alone. "
            f"Until it reserves {spelt(protected)}, pods may be killed for memory that Allocatable offers them."
        )


def _why_not(context: PlanContext) -> str:
    """The cause and the fix, where this host cannot protect its daemons."""
    machine, tree = context.machine, context.host.cgroups
    if tree is None:
        return ""
    if not tree.unified:
        return (
            f"this host has cgroup {tree.version}, which cannot protect memory from reclaim. Boot it with "
            "systemd.unified_cgroup_hierarchy=1"
        )
    if "memory" not in (machine.value(f"{MOUNT}/cgroup.controllers") or "memory").split():
        return "the kernel's memory controller is off. Boot the host with cgroup_enable=memory"
    if f"/{SYSTEM_SLICE}" not in tree.cpusets:
        return f"the host has no {SYSTEM_SLICE} to protect. Run its daemons under systemd"
    protection = read_protection(machine, mounts=True)
    for unit in () if protection.recursive else shielding.shares(context.host, context.declaration, protection):
        # Giving every unit a value would thin out what the slice's own protection gives to a chosen few.
        if unit not in protection.ours and (protection.in_force.get(unit) or set_by_others(machine, unit)):
            return (
                f"{unit} already has a MemoryMin, which all its units can share only if cgroups are mounted with "
                f"{RECURSIVE}. Run `mount -o remount,{RECURSIVE} {MOUNT}`"
            )
    return ""
