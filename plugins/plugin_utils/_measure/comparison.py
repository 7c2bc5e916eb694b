# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's figures beside its baseline's, as the terminal and the page both show them.

Counts become rates, since the two runs need not be equally long. None is a figure that was not measured.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Optional

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.quantity import KI, readable_bytes
from ...module_utils._core.status import Report

Number = Optional[float]
Row = Mapping[str, Any]

NOISE = {  # The counters of a dedicated CPU, and their headings.
    "ticks": "ticks",
    "device_irqs": "IRQs",
    "ipis": "IPIs",
    "softirqs": "softirqs",
    "other_tasks": "tasks",
    "owner_wait_ms": "wait ms",
}
_BY_CPU, _BY_MEMORY = 10, 4  # How many consumers are listed for each.


def cpus(value: Number) -> str:
    return "-" if value is None else f"{value:.3f}" if 0 < value < 0.0995 else f"{value:.2f}"


def amount(ki: Number) -> str:
    return "-" if ki is None else readable_bytes(int(ki * KI))


def rate(value: Number) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 9.95 or not value else f"{value:.2g}"


def percent(share: Number) -> str:
    return "-" if share is None else f"{share:.0%}"


def whole(value: Number) -> str:
    return "-" if value is None else f"{value:.0f}"


@dataclass(frozen=True)
class Pair:
    before: Number
    now: Number
    form: Callable[[Number], str]

    @property
    def texts(self) -> tuple[str, str]:
        return self.form(self.before), self.form(self.now)

    @property
    def change(self) -> str:
        if self.before is None or self.now is None or len(set(self.texts)) == 1:
            return ""
        return ("+" if self.now > self.before else "-") + self.form(abs(self.now - self.before))

    @property
    def most(self) -> float:
        return max(self.before or 0, self.now or 0)


@dataclass(frozen=True)
class Consumer:
    owner: str
    cpu: Pair
    waiting: Pair
    demand: Pair
    memory: Pair


@dataclass(frozen=True)
class Culprit:
    """One owner's disturbances of one kind, on all CPUs together."""

    kind: str
    owner: str
    cpus: CpuSet  # Where it was, if it is not seen now.
    per_second: Pair
    rows: Sequence[Row]  # This run's, worst first.
    cpus_before: CpuSet

    @property
    def has_moved(self) -> bool:
        return bool(self.cpus_before) and self.cpus_before != self.cpus

    @property
    def detail(self) -> str:
        """Of the CPU that it disturbs most."""
        return str(f"CPU {self.rows[0]['cpu']}: " * (len(self.rows) > 1) + self.rows[0]["detail"])

    @property
    def state(self) -> str:
        if self.rows:
            return "new" if self.per_second.before == 0 else ""
        return "gone" if self.per_second.now == 0 else "not seen"

    @property
    def fixes(self) -> list[str]:
        return list(dict.fromkeys(row["fix"] for row in self.rows))


def pair(report: Report, read: Callable[[Report], Number], form: Callable[[Number], str]) -> Pair:
    return Pair(read(report["baseline"]) if report.get("baseline") else None, read(report), form)


def figures(report: Report) -> dict[str, Pair]:
    """The headlines."""

    def of(part: str, key: str, form: Callable[[Number], str]) -> Pair:
        return pair(report, lambda run: (run[part] or {}).get(key), form)

    return {
        "Platform CPUs": of("platform", "cpu_count", whole),
        "CPUs used": of("platform", "cpu_used", cpus),
        "CPUs waited for": of("platform", "cpu_waiting", cpus),
        "CPUs needed": of("platform", "cpu_demand", cpus),
        "Cores advised": of("recommendation", "platform_cores", whole),
        "Platform memory": of("platform", "memory_reserved_ki", amount),
        "Memory used": of("platform", "memory_used_ki", amount),
        "Memory advised": of("recommendation", "platform_memory_ki", amount),
        "Dedicated CPUs": pair(report, lambda run: len(run["dedicated_cpus"]) if run["seconds"] else None, whole),
        "Disturbed CPUs": pair(report, _disturbed, whole),
        "Disturbances a second": pair(report, lambda run: _rate(run, run["disturbances"], _watched(run)), rate),
    }


def consumers(report: Report) -> list[Consumer]:
    """The largest by CPU and by memory in either run, and then the rest as one."""
    runs = (report.get("baseline"), report)
    tables = [{row["owner"]: row for row in run["platform"]["consumers"]} if run else {} for run in runs]

    def summed(label: str, owners: Sequence[str]) -> Consumer:
        def both(key: str, form: Callable[[Number], str]) -> Pair:
            before, now = (
                _total(table[owner][key] for owner in owners if owner in table)
                if run and (run["seconds"] or key == "memory_ki")
                else None
                for run, table in zip(runs, tables)
            )
            return Pair(before, now, form)

        return Consumer(
            label, both("cpu", cpus), both("waiting", cpus), both("demand", cpus), both("memory_ki", amount)
        )

    everyone = [summed(owner, [owner]) for owner in {**tables[1], **tables[0]}]
    everyone.sort(key=lambda each: (-each.demand.most, -each.memory.most))
    largest = sorted(everyone, key=lambda each: -each.memory.most)[:_BY_MEMORY]
    listed = {each.owner for each in (*everyone[:_BY_CPU], *largest)}
    rest = [each.owner for each in everyone if each.owner not in listed]
    if len(rest) < 2:
        return everyone
    return [*(each for each in everyone if each.owner in listed), summed(f"{len(rest)} others", rest)]


def culprits(report: Report) -> list[Culprit]:
    """This run's, worst first, and then those that only the baseline has."""
    baseline = report.get("baseline")
    now, before = _by_culprit(report), _by_culprit(baseline) if baseline else {}
    was_traced = bool(baseline and baseline["traced"])
    found = []
    for key in {**now, **before}:
        rows, old = now.get(key, []), before.get(key, [])
        where = CpuSet(row["cpu"] for row in rows or old)
        # What a trace has named, a run without one may have missed.
        earlier = _rate(baseline, old, where) if baseline and (old or was_traced or not report["traced"]) else None
        later = _rate(report, rows, where) if rows or report["traced"] or not was_traced else None
        found.append(Culprit(*key, where, Pair(earlier, later, rate), rows, CpuSet(row["cpu"] for row in old)))
    return found


def dedicated(report: Report) -> list[tuple[Row, dict[str, Pair]]]:
    """Each dedicated CPU with its counters per second, the most disturbed first."""
    baseline = report.get("baseline") or {"dedicated_cpus": (), "seconds": 0}
    earlier = {row["cpu"]: row for row in baseline["dedicated_cpus"]}
    rank = {cpu: place for place, cpu in enumerate(dict.fromkeys(row["cpu"] for row in report["disturbances"]))}

    def counters(row: Row) -> dict[str, Pair]:
        old = earlier.get(row["cpu"], {})
        return {key: Pair(per_second(baseline, old.get(key)), per_second(report, row[key]), rate) for key in NOISE}

    rows = sorted(report["dedicated_cpus"], key=lambda row: rank.get(row["cpu"], len(rank)))
    return [(row, counters(row)) for row in rows]


def busy_by_function(report: Report) -> dict[str, Pair]:
    """The mean busy share of each function's CPUs, as each run laid them out."""

    def mean(run: Report, function: str) -> Number:
        shares = [row["busy"] for row in run["cpus"] if function_of(row) == function and row["busy"] is not None]
        return sum(shares) / len(shares) if shares else None

    functions = dict.fromkeys(map(function_of, report["cpus"]))
    return {name: pair(report, partial(mean, function=name), percent) for name in functions}


def function_of(cpu: Row) -> str:
    return "exclusive" if cpu["exclusive"] and cpu["function"] == "application" else str(cpu["function"])


def per_second(run: Report, count: Number) -> Number:
    return None if count is None or not run["seconds"] else count / run["seconds"]


def caveats(report: Report) -> list[str]:
    """Why the two runs may differ with nothing changed on the host."""
    baseline = report.get("baseline")
    if not baseline:
        return [report["no_baseline"]] if "no_baseline" in report else []
    found = []
    if baseline["host"]["name"] != report["host"]["name"]:
        found.append(f"The baseline's host called itself {baseline['host']['name']}. It may be another machine.")
    if baseline["topology"]["online"] != report["topology"]["online"]:
        found.append(f"The baseline had CPUs {baseline['topology']['online']} online.")
    if baseline["traced"] != report["traced"]:
        traced = "the baseline" if baseline["traced"] else "this run"
        found.append(f"Only {traced} was traced. The other cannot name short-lived tasks or the senders of IPIs.")
    return found


def _total(values: Iterable[Number]) -> Number:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _by_culprit(run: Report) -> dict[tuple[str, str], list[Row]]:
    found: dict[tuple[str, str], list[Row]] = {}
    for row in run["disturbances"]:
        found.setdefault((row["kind"], row["owner"]), []).append(row)
    return found


def _watched(run: Report) -> CpuSet:
    return CpuSet(row["cpu"] for row in run["dedicated_cpus"])


def _disturbed(run: Report) -> Number:
    return len({row["cpu"] for row in run["disturbances"]}) if run["dedicated_cpus"] else None


def _rate(run: Report, rows: Sequence[Row], where: CpuSet) -> Number:
    """A run that watched none of those CPUs does not show that they were quiet."""
    return per_second(run, sum(row["count"] for row in rows)) if rows or where & _watched(run) else None
