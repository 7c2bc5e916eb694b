# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The geometry of the page's heat map and history chart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.status import Report
from .comparison import Number, amount, cpus, function_of, percent
from .report import moment

_ORDER = ("platform", "vswitch", "isolated", "exclusive", "application")
_HEIGHT = 200  # Of a chart's own coordinates. Across, a unit is an hour.
_HOUR = timedelta(hours=1)
_MOST_TICKS = 7


@dataclass(frozen=True)
class Cell:
    cpu: int
    busy: Number
    holder: str
    is_disturbed: bool

    @property
    def shade(self) -> str:
        """0 to 10. Only a CPU that is all but idle stays blank."""
        return "x" if self.busy is None else str(min(10, math.ceil(self.busy * 10 - 0.1)))


@dataclass(frozen=True)
class Patch:
    """The CPUs of one function in one NUMA node, by core."""

    function: str
    cores: Sequence[Sequence[Cell]]

    @property
    def busy(self) -> str:
        shares = [cell.busy for core in self.cores for cell in core if cell.busy is not None]
        return percent(sum(shares) / len(shares)) if shares else ""


@dataclass(frozen=True)
class Chart:
    title: str
    hours: int
    path: str  # An area for each stretch of hours with no gap.
    levels: Mapping[str, float]  # Label -> percent of the height.
    ticks: Sequence[tuple[str, float]]  # Label and percent of the width.
    limit: tuple[str, float] | None  # What the platform has.
    peak: Mapping[str, Any]
    peak_text: str
    peak_place: tuple[float, float]

    height = _HEIGHT


def heat_map(run: Report) -> dict[int | None, list[Patch]]:
    """By NUMA node."""
    rows, disturbed = {row["cpu"]: row for row in run["cpus"]}, {row["cpu"] for row in run["disturbances"]}
    nodes = {}
    for node in run["topology"]["nodes"]:
        cores: dict[str, dict[str, list[Cell]]] = {function: {} for function in _ORDER}
        for core in node["cores"]:
            for row in (rows[cpu] for cpu in CpuSet.parse(core) if cpu in rows):
                cell = Cell(row["cpu"], row["busy"], row["exclusive"] or "", row["cpu"] in disturbed)
                cores.setdefault(function_of(row), {}).setdefault(core, []).append(cell)
        if node["cores"]:
            nodes[node["id"]] = [Patch(function, list(own.values())) for function, own in cores.items() if own]
    return nodes


def charts(report: Report) -> list[Chart]:
    history, platform = report["history"], report["platform"]
    if not history:
        return []
    return [
        _chart("CPUs needed", history, "cpu_demand", platform["cpu_count"]),
        _chart("Memory used", history, "memory_used_ki", platform["memory_reserved_ki"]),
    ]


def _chart(title: str, history: Sequence[Mapping[str, Any]], key: str, limit: Number) -> Chart:
    start = min(moment(each["time"]) for each in history)
    by_hour = {(moment(each["time"]) - start) // _HOUR: each for each in history}
    hours = max(by_hour) + 1
    peak = max(by_hour, key=lambda hour: by_hour[hour][key])
    is_memory = key.endswith("_ki")
    step = _step(max(by_hour[peak][key], limit or 0) / 4, is_memory)
    levels = [step * index for index in range(int(max(by_hour[peak][key], limit or 0) / step) + 2)]
    top, label = levels[-1], _round_amount if is_memory else "{:g}".format

    path = ""
    for hour in sorted(by_hour):
        path += "" if hour - 1 in by_hour else f"M{hour} {_HEIGHT}"
        path += f"V{round(_HEIGHT * (1 - by_hour[hour][key] / top))}h1"
        path += "" if hour + 1 in by_hour else f"V{_HEIGHT}"

    every = next((each for each in (1, 2, 3, 6, 12) if hours <= each * _MOST_TICKS), None)
    form, every = ("%H:%M", every) if every else ("%m-%d", 24 * math.ceil(hours / 24 / _MOST_TICKS))
    marks = range(-start.hour % min(every, 24), hours, every)
    return Chart(
        title,
        hours,
        path,
        {label(level): 100 * level / top for level in levels},
        [((start + hour * _HOUR).strftime(form), 100 * hour / hours) for hour in marks],
        (amount(limit) if is_memory else f"{limit:g}", 100 * limit / top) if limit else None,
        by_hour[peak],
        (amount if is_memory else cpus)(by_hour[peak][key]),
        (100 * (peak + 0.5) / hours, 100 * by_hour[peak][key] / top),
    )


def _step(least: float, is_memory: bool) -> float:
    """A round distance between the levels of a scale."""
    if is_memory:
        return float(2 ** math.ceil(math.log2(max(least, 1024))))
    power = 10.0 ** math.floor(math.log10(max(least, 0.01)))
    return next(power * each for each in (1, 2, 5, 10) if power * each >= least)


def _round_amount(ki: float) -> str:
    return f"{ki / (1 << 20):g} GiB" if ki >= 1 << 20 else f"{ki / 1024:g} MiB" if ki else "0"
