# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Measurements in Prometheus's text format. No name is one of the audit's, so both files can share a folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from ...module_utils._core.metrics import exposition
from ...module_utils._core.status import Report
from .comparison import function_of, per_second
from .report import STATUSES, moment, was_measured

_HELP = {
    "measure_status": "1 for the host's status in the last measurement, and 0 for the others.",
    "measure_timestamp_seconds": "When the host got that status.",
    "measure_duration_seconds": "For how long the host was measured.",
    "measure_unchecked": "Reasons why something could not be measured.",
    "platform_load_cpus": "The platform's logical CPUs: declared, used, waited for, and needed.",
    "platform_load_memory_bytes": "The platform's memory: declared, and used beyond what can be reclaimed.",
    "advised_platform_cores": "The coresplit_platform_cores that this host needs.",
    "advised_platform_memory_bytes": "The coresplit_platform_memory that this host needs.",
    "consumer_cpus": "Logical CPUs that a daemon or platform pod used, and waited for.",
    "consumer_memory_bytes": "A daemon's or platform pod's memory that cannot be reclaimed.",
    "cpu_busy_ratio": "The share of the time in which a CPU was not idle.",
    "dedicated_cpu_events_per_second": "What happened on a dedicated CPU, by source.",
    "dedicated_cpu_wait_ratio": "Seconds that a dedicated CPU's owner waited for it, in each second.",
    "disturbed_cpus": "Dedicated CPUs with a disturbance.",
    "disturbance_events_per_second": "How often a culprit disturbed a dedicated CPU.",
}
_CPU_STATES = {"declared": "cpu_count", "used": "cpu_used", "waiting": "cpu_waiting", "needed": "cpu_demand"}
_SOURCES = ("ticks", "device_irqs", "ipis", "softirqs", "other_tasks")
_MOST_OWNERS = 50  # Pods' names come and go, and each makes new series.

Reading = tuple[str, Mapping[str, str], Optional[float]]


def as_metrics(reports: Sequence[Report]) -> str:
    """A figure that was not measured has no series: a zero would pass for a quiet host."""
    return exposition(
        _HELP,
        (
            (name, {"host": report["name"], **labels}, round(value, 6))
            for report in reports
            for name, labels, value in _readings(report)
            if value is not None
        ),
    )


def _readings(report: Report) -> Iterator[Reading]:
    for status in STATUSES:
        yield "measure_status", {"status": status}, int(status == report["status"])
    yield "measure_timestamp_seconds", {}, int(moment(report["time"]).timestamp())
    if was_measured(report):
        yield "measure_duration_seconds", {}, report["seconds"]
        yield "measure_unchecked", {}, len(report["unchecked"])
        yield from _size_readings(report)
        yield from _cpu_readings(report)


def _size_readings(report: Report) -> Iterator[Reading]:
    platform = report["platform"]
    for state, key in _CPU_STATES.items():
        yield "platform_load_cpus", {"state": state}, platform[key]
    for state, key in (("declared", "memory_reserved_ki"), ("used", "memory_used_ki")):
        yield "platform_load_memory_bytes", {"state": state}, _bytes(platform[key])
    if advice := report["recommendation"]:
        yield "advised_platform_cores", {}, advice["platform_cores"]
        yield "advised_platform_memory_bytes", {}, _bytes(advice["platform_memory_ki"])
    for each in platform["consumers"][: _MOST_OWNERS if report["seconds"] else 0]:
        for state, key in (("used", "cpu"), ("waiting", "waiting")):
            yield "consumer_cpus", {"owner": each["owner"], "state": state}, each[key]
    for each in sorted(platform["consumers"], key=lambda each: -(each["memory_ki"] or 0))[:_MOST_OWNERS]:
        yield "consumer_memory_bytes", {"owner": each["owner"]}, _bytes(each["memory_ki"])


def _cpu_readings(report: Report) -> Iterator[Reading]:
    for row in report["cpus"]:
        yield "cpu_busy_ratio", {"cpu": str(row["cpu"]), "function": function_of(row)}, row["busy"]
    for row in report["dedicated_cpus"]:
        cpu, waited = {"cpu": str(row["cpu"])}, per_second(report, row["owner_wait_ms"])
        for source in _SOURCES:
            yield "dedicated_cpu_events_per_second", {**cpu, "source": source}, per_second(report, row[source])
        yield "dedicated_cpu_wait_ratio", cpu, waited and waited / 1000
    if report["dedicated_cpus"]:
        yield "disturbed_cpus", {}, len({row["cpu"] for row in report["disturbances"]})
    for row in report["disturbances"][:_MOST_OWNERS]:
        labels = {"cpu": str(row["cpu"]), "kind": row["kind"], "owner": row["owner"]}
        yield "disturbance_events_per_second", labels, per_second(report, row["count"])


def _bytes(ki: float | None) -> float | None:
    return ki and ki * 1024
