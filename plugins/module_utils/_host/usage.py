# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who may run on which CPUs now, for the map of a host."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from .._core.cgroups import ancestors
from .._core.cpuset import CpuSet
from .._core.process_groups import ProcessGroups
from .._core.processes import Process
from .host import Host

_KINDS = ("daemons", "exempt", "pods", "exclusive", "vms", "poll_threads", "irqs", "managed_irqs")
_Held = Sequence[tuple[str, CpuSet]]


def describe_usage(host: Host, groups: ProcessGroups | None) -> dict[str, object]:
    """`usage` has the CPUs of each kind of work, or None for one that could not be looked at. `holders` has names."""
    usage: dict[str, list[CpuSet]] = {}
    held = {"exclusive": _exclusive(host), "exempt": _exempt(groups) if groups else []}
    containers = [each for pod in host.pods or () for each in pod.workloads]
    if host.pods is not None:
        usage["pods"] = [each.cpus for each in containers] or [pod.cpus for pod in host.pods]
        usage["exclusive"] = [cpus for _name, cpus in held["exclusive"]]
    if groups:
        homes = {each.cgroup for each in containers}
        # crun keeps a container's processes in a cgroup below the container's own.
        inside = [each.cpus for each in groups.pods if not homes.isdisjoint((each.cpuset, *ancestors(each.cpuset)))]
        usage["pods"] = inside or usage.get("pods", [])
        usage["daemons"] = [process.cpus for process in groups.daemons]
        usage["exempt"] = [cpus for _name, cpus in held["exempt"]]
        usage["vms"] = [process.cpus for process in (*groups.vms, *groups.vm_helpers)]
        usage["poll_threads"] = [thread.cpus for _process, thread in groups.poll_threads]
    if host.interrupts:
        usage["irqs"] = [irq.cpus for irq in host.interrupts.irqs if irq.movable]
        usage["managed_irqs"] = [irq.fires_on for irq in host.interrupts.irqs if irq.is_managed]
    return {
        "usage": {kind: str(CpuSet.union(usage[kind])) if kind in usage else None for kind in _KINDS},
        "holders": {kind: _by_name(each) for kind, each in held.items()},
    }


def _exclusive(host: Host) -> _Held:
    return [
        (f"{pod.title}/{each.name}" if each.name else pod.title, each.exclusive & (each.cpus or each.exclusive))
        for pod in host.pods or ()
        for each in pod.workloads
    ]


def _exempt(groups: ProcessGroups) -> _Held:
    helpers = {process.pid for process in groups.vm_helpers}
    return [
        (process.host_units[-1] if process.host_units else process.name, CpuSet.union(_unless_polling(process)))
        for process in groups.exempt
        if process.pid not in helpers
    ]


def _unless_polling(process: Process) -> Iterable[CpuSet]:
    polling = {thread.tid for thread in process.poll_threads}
    return (cpus for cpus, tids in process.masks.items() if not polling.issuperset(tids))


def _by_name(held: _Held) -> list[Mapping[str, str]]:
    parts: dict[str, list[CpuSet]] = {}
    for name, cpus in sorted((each for each in held if each[1]), key=lambda each: (min(each[1]), each[0])):
        parts.setdefault(name, []).append(cpus)
    return [{"name": name, "cpus": str(CpuSet.union(cpus))} for name, cpus in parts.items()]
