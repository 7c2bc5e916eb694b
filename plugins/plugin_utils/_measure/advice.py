# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One size of platform for hosts that are alike: what the neediest of them needs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.status import Report
from ...module_utils._core.wording import counted, some
from .._summary import alike
from .comparison import amount

Advice = Mapping[str, Any]

_SAME_MEMORY = 1.05  # Firmware and kernels keep a little more or less of the same memory modules.


def fleet_advice(reports: Iterable[Report]) -> list[Advice]:
    advised = (report for report in reports if report.get("recommendation"))
    return [_advice(hosts) for same_cpus in alike(advised, _cpus) for hosts in _by_memory(same_cpus)]


def to_paste(advice: Advice) -> list[str]:
    return [f"coresplit_{name}: {advice[name]}" for name in ("platform_cores", "platform_memory")]


def _cpus(report: Report) -> Hashable:
    """The threads of each core, in each node. How they are numbered changes no count."""
    nodes = report["topology"]["nodes"]
    threads = (tuple(sorted(len(CpuSet.parse(core)) for core in node["cores"])) for node in nodes)
    return _set_aside(report), *threads


def _set_aside(report: Report) -> int:
    """A host with more of these CPUs may have no room for another's platform."""
    return sum(len(CpuSet.parse(report["layout"][function])) for function in ("vswitch", "isolated"))


def _memory(report: Report) -> int:
    return report["host"]["memory_ki"] or 0


def _by_memory(reports: Sequence[Report]) -> list[list[Report]]:
    groups: list[list[Report]] = []
    for report in sorted(reports, key=_memory):
        if not groups or _memory(report) > _memory(groups[-1][0]) * _SAME_MEMORY:
            groups.append([])
        groups[-1].append(report)
    place = {report["name"]: index for index, report in enumerate(reports)}
    return [sorted(group, key=lambda report: place[report["name"]]) for group in groups]


def _advice(hosts: Sequence[Report]) -> Advice:
    own = {host["name"]: host["recommendation"] for host in hosts}
    for_cores = max(own, key=lambda name: (own[name]["platform_cores"], own[name]["cpu_demand"]))
    for_memory = max(own, key=lambda name: (own[name]["platform_memory_ki"], own[name]["memory_used_ki"]))
    basis = own[for_cores]["basis"]
    if len(hosts) > 1:
        fewest, most = min(each["platform_cores"] for each in own.values()), own[for_cores]["platform_cores"]
        cores = f"They need {fewest} to {most} cores" if fewest < most else f"Each needs {counted(most, 'core')}"
        basis = f"{cores}. {for_cores} needs the most CPU, and {for_memory} the most memory. For {for_cores}: {basis}"
    listing = [host["name"] for host in hosts if host.get("lists_platform_cpus")]
    return {
        "hosts": list(own),
        "hardware": _hardware(hosts[0]),
        "platform_cores": own[for_cores]["platform_cores"],
        "platform_memory": own[for_memory]["platform_memory"],
        "basis": basis,
        "note": f"Unset coresplit_platform_cpus for {some(listing)}: it cannot stand beside a count."
        if listing
        else "",
    }


def _hardware(report: Report) -> str:
    nodes = [node for node in report["topology"]["nodes"] if node["cores"]]
    parts = [
        counted(len(CpuSet.parse(report["topology"]["online"])), "CPU"),
        counted(sum(len(node["cores"]) for node in nodes), "core"),
        counted(len(nodes), "NUMA node"),
    ]
    parts += [amount(_memory(report))] if _memory(report) else []
    parts += [f"{counted(_set_aside(report), 'CPU')} set aside"] if _set_aside(report) else []
    return ", ".join(parts)
