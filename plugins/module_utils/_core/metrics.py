# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reports in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timezone

from .cpuset import CpuSet
from .findings import SEVERITIES
from .layout import FUNCTIONS
from .status import STATUSES, TIME_FORMAT, Report, count, was_examined
from .wording import plain

_HELP = {
    "audit_status": "1 for the host's status in the last audit, and 0 for the others.",
    "audit_timestamp_seconds": "When the host got that status.",
    "findings": "Findings by severity, ignored ones aside.",
    "finding": "1 for each finding that is not ignored.",
    "unchecked": "Reasons why something could not be checked.",
    "cpus": "Logical CPUs by function.",
    "pool_cpus": "Logical CPUs in each pod pool.",
    "pool_pods": "Running pods that belong in each pool.",
    "pool_stray_cpus": "CPUs outside a pool on which its pods may run.",
    "allocatable_cpus": "The Node's Allocatable CPU, current and planned.",
    "allocatable_memory_bytes": "The Node's Allocatable memory, current and planned.",
    "pod_throttled_ratio": "The share of a pod's CFS periods in which it was throttled.",
}

Sample = tuple[str, Mapping[str, str], float]


def as_metrics(reports: Sequence[Report]) -> str:
    samples = ((report["name"], sample) for report in reports for sample in _samples(report))
    return exposition(_HELP, ((name, {"host": host, **labels}, value) for host, (name, labels, value) in samples))


def exposition(gauges: Mapping[str, str], samples: Iterable[Sample]) -> str:
    """`gauges` has the help text of each name."""
    # Keyed by labels: one repeated series would make Prometheus reject the file.
    series: dict[str, dict[str, float]] = {name: {} for name in gauges}
    for name, labels, value in samples:
        series[name].setdefault(_labels(labels), value)
    lines = []
    for name, values in series.items():
        if values:
            lines += [f"# HELP coresplit_{name} {gauges[name]}", f"# TYPE coresplit_{name} gauge"]
            lines += [f"coresplit_{name}{{{labels}}} {value}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"


def _samples(report: Report) -> Iterator[Sample]:
    for status in STATUSES:
        yield "audit_status", {"status": status}, int(status == report["status"])
    moment = datetime.strptime(report["time"], TIME_FORMAT).replace(tzinfo=timezone.utc)
    yield "audit_timestamp_seconds", {}, int(moment.timestamp())
    if was_examined(report):
        yield from _finding_samples(report)
        yield from _capacity_samples(report)


def _finding_samples(report: Report) -> Iterator[Sample]:
    for severity in SEVERITIES:
        yield "findings", {"severity": severity}, count(report, severity)
    for finding in report["findings"]:
        yield "finding", {"id": finding["id"], "severity": finding["severity"]}, 1
    yield "unchecked", {}, len(report["unchecked"])


def _capacity_samples(report: Report) -> Iterator[Sample]:
    for function in (*FUNCTIONS, "application"):
        yield "cpus", {"function": function}, len(CpuSet.parse(report["layout"][function]))
    for pool in report["host"].get("pools") or ():
        cpus, labels = CpuSet.parse(pool["cpus"]), {"pool": pool["name"]}
        yield "pool_cpus", labels, len(cpus)
        yield "pool_pods", labels, len(pool["pods"])
        yield "pool_stray_cpus", labels, len(CpuSet.parse(pool["usage"]) - cpus)
    for state, allocatable in report["allocatable"].items():
        if allocatable:
            yield "allocatable_cpus", {"state": state}, allocatable["cpu"]
            yield "allocatable_memory_bytes", {"state": state}, allocatable["memory_ki"] * 1024
    for pod in report["throttled"]:
        ratio = round(pod["throttled_periods"] / max(pod["periods"], 1), 4)
        yield "pod_throttled_ratio", {"namespace": pod["namespace"], "pod": pod["name"]}, ratio


def _labels(labels: Mapping[str, str]) -> str:
    return ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())


def _escaped(value: str) -> str:
    return plain(value).replace("\\", "\\\\").replace('"', '\\"')
