# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Installed units that ask for CPUs of their own, and would not get them among the daemons."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from ..._core.audit_context import AuditContext
from ..._core.cgroups import contains_pods
from ..._core.cpuset import CpuSet
from ..._core.findings import WARNING, Problem, check
from ..._core.tuning import UnitCpus
from ..._core.wording import plain

_DAEMON_SLICES = ("system.slice", "user.slice")


@check("unit-loses-cpus", WARNING, "daemons")
def unit_loses_cpus(context: AuditContext, units: Sequence[UnitCpus]) -> Problem | None:
    """An installed unit that is not exempt asks for CPUs outside the platform's, by `CPUAffinity`, `AllowedCPUs`,
    `taskset` or `numactl`. It runs without them, or fails to start if its mask has no platform CPU."""
    if "daemons" not in context.declaration.manage:
        return None
    platform, declared = context.layout.platform, context.declaration.exempt_units
    exempt = context.groups.exempt_units if context.groups else declared
    losing = find_losing(units, platform, context.host.topology.online, exempt)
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


def find_losing(units: Iterable[UnitCpus], platform: CpuSet, online: CpuSet, exempt: Collection[str]) -> list[UnitCpus]:
    """One that asks for every CPU has none of its own."""
    return [
        each
        for each in units
        if (each.cpus & online) - platform and not online <= each.cpus and _is_confined(each, exempt)
    ]


def describe_loss(unit: UnitCpus, platform: CpuSet) -> str:
    kept = unit.cpus & platform
    if kept or unit.settings[-1].key == "AllowedCPUs":
        return f"{unit.unit} asks for CPUs {unit.cpus}, and gets {kept or platform}"
    return f"{unit.unit} asks for CPUs {unit.cpus}, and cannot start without one of them"


def _is_confined(unit: UnitCpus, exempt: Collection[str]) -> bool:
    slices = set(_with_parents(unit.unit if unit.unit.endswith(".slice") else unit.slice))
    if unit.unit in _DAEMON_SLICES or unit.unit == "machine.slice" or any(contains_pods(f"/{each}") for each in slices):
        return False
    template = unit.unit.removesuffix(".service") if unit.unit.endswith("@.service") else None
    return not any(name == unit.unit or name in slices or (template and name.startswith(template)) for name in exempt)


def _with_parents(name: str) -> Iterator[str]:
    """`a-b.slice` is in `a.slice`."""
    parts = name.removesuffix(".slice").split("-")
    return (f"{'-'.join(parts[:depth])}.slice" for depth in range(1, len(parts) + 1))
