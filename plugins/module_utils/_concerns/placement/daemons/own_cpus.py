# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Installed units that ask for CPUs of their own, and would not get them among the daemons."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ...._core.cgroups import contains_pods, in_machine_slice, is_within, slice_cgroup
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.findings import WARNING, Problem, check
from ...._core.process_groups import ProcessGroups, group_processes
from ...._core.processes import Process
from ...._core.tuning import UnitCpus
from ...._core.wording import plain
from ...._host.audit_context import AuditContext

DAEMON_SLICES = ("system.slice", "user.slice")


@check("unit-loses-cpus", WARNING, "daemons")
def unit_loses_cpus(context: AuditContext, units: Sequence[UnitCpus]) -> Problem | None:
    """An installed unit that is not exempt asks for CPUs outside the platform's, by `CPUAffinity`, `AllowedCPUs`,
    `taskset` or `numactl`. It runs without them, or fails to start if its mask has no platform CPU."""
    if "daemons" not in context.declaration.manage:
        return None
    platform, declared = context.layout.platform, context.declaration.exempt_units
    losing = find_losing(units, platform, context.host.topology.online, context.groups or group_processes((), declared))
    if not losing:
        context.require("processes")
        return None
    wanted = ", ".join((*declared, *(each.unit for each in losing)))
    return Problem(
        f"Some units ask for CPUs that daemons do not get: {CpuSet.union(each.cpus for each in losing) - platform}.",
        [f"{describe_loss(each, platform)}: {each.settings[-1]}" for each in losing],
        "# Remove those settings, or exempt the units. A list replaces the default:\n"
        f"# coresplit_exempt_units: [{plain(wanted)}]",
    )


def find_losing(units: Iterable[UnitCpus], platform: CpuSet, online: CpuSet, groups: ProcessGroups) -> list[UnitCpus]:
    """One that asks for every CPU has none of its own."""
    return [
        each
        for each in units
        if (each.cpus & online) - platform and not online <= each.cpus and _is_confined(each, groups)
    ]


def describe_loss(unit: UnitCpus, platform: CpuSet) -> str:
    kept = unit.cpus & platform
    if kept or unit.settings[-1].key == "AllowedCPUs":
        return f"{unit.unit} asks for CPUs {unit.cpus}, and gets {kept or platform}"
    return f"{unit.unit} asks for CPUs {unit.cpus}, and cannot start without one of them"


def asked_by(process: Process, units: Iterable[UnitCpus]) -> CpuSet:
    """The CPUs that the files of its unit, or of the nearest slice, give all of its threads."""
    asked = {each.unit: each.cpus for each in units if each.settings[-1].key != "ExecStartPost"}
    names = (name for unit in reversed(process.host_units) for name in (unit, re.sub(r"@.*\.", "@.", unit)))
    return next((asked[name] for name in names if name in asked and name not in DAEMON_SLICES), NO_CPUS)


def slice_path(name: str) -> str:
    return "/" if name == "-.slice" else slice_cgroup(name.removesuffix(".slice").split("-"))


def _is_confined(unit: UnitCpus, groups: ProcessGroups) -> bool:
    is_slice = unit.unit.endswith(".slice")
    home = slice_path(unit.unit if is_slice else unit.slice)
    if unit.unit in DAEMON_SLICES or contains_pods(home):
        return False
    template = unit.unit.removesuffix(".service") if unit.unit.endswith("@.service") else None
    spared = {name for each in (*groups.vms, *groups.exempt) for name in each.host_units}
    if any(name == unit.unit or (template and name.startswith(template)) for name in (*spared, *groups.exempt_units)):
        return False
    if set(home.split("/")).intersection(groups.exempt_units):
        return False
    if in_machine_slice(home):  # Only containers are narrowed there, each by its own unit.
        return not is_slice and any(unit.unit in each.host_units for each in groups.daemons)
    # A slice elsewhere is narrowed only once a daemon runs in it.
    is_below_daemons = home.split("/")[1] in DAEMON_SLICES
    return not is_slice or is_below_daemons or any(is_within(each.cgroup, home) for each in groups.daemons)
