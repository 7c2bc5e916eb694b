# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's entry in `measure.json`, and what is kept of an earlier run's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime, timezone
from typing import Any

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.errors import MALFORMED, Refusal
from ...module_utils._core.status import REFUSED, TIME_FORMAT, UNCHECKED, UNREACHABLE, Report
from ...module_utils._core.wording import counted, some
from .._reports.report import addressed_findings, bare

FILE = "measure.json"
KIND = "measure"
VERSION = 1

UNDERSIZED = "undersized"
DISTURBED = "disturbed"
MEASURED = "measured"
STATUSES = (UNREACHABLE, REFUSED, UNCHECKED, UNDERSIZED, DISTURBED, MEASURED)  # Worst first.

_TOO_SMALL = "platform-too-small"


def moment(time: str) -> datetime:
    return datetime.strptime(time, TIME_FORMAT).replace(tzinfo=timezone.utc)


def _number(value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1 << 64:
        raise ValueError


def _text(value: object) -> None:
    if not isinstance(value, str):
        raise ValueError


def _or_null(shape: object) -> Callable[[object], None]:
    return lambda value: None if value is None else _require(value, shape, "")


_FIGURE = _or_null(_number)
_NOISE = ("ticks", "device_irqs", "ipis", "softirqs", "other_tasks", "other_tasks_ms", "owner_wait_ms")
# What is compared of an earlier run. A map needs these keys, a list has items like its one, and a function raises.
_COMPARED = {
    "time": moment,
    "seconds": _number,
    "traced": bool,
    "host": {"name": _or_null(_text)},
    "topology": {"online": CpuSet.parse, "nodes": [{"id": _FIGURE, "cores": [CpuSet.parse]}]},
    "cpus": [{"cpu": _number, "function": _text, "exclusive": _or_null(_text), "busy": _FIGURE}],
    "platform": {
        **dict.fromkeys(("cpu_used", "cpu_waiting", "cpu_demand", "memory_used_ki", "memory_reserved_ki"), _FIGURE),
        "cpu_count": _number,
        "consumers": [{"owner": _text, **dict.fromkeys(("cpu", "waiting", "demand", "memory_ki"), _FIGURE)}],
    },
    "recommendation": _or_null({"platform_cores": _number, "platform_memory_ki": _number}),
    "dedicated_cpus": [{"cpu": _number, **dict.fromkeys(_NOISE, _FIGURE)}],
    "disturbances": [{"cpu": _number, "count": _number, **dict.fromkeys(("kind", "owner", "detail", "fix"), _text)}],
}
_COPIED = (*(key for key in _COMPARED if key != "time"), "layout", "declaration", "history", "unchecked")


def measured(name: str, time: str, root: str | None, usage: Mapping[str, Any]) -> Report:
    """The entry of a host that answered. `usage` is cpu_usage_info's result."""
    facts = {"root": root, **{key: usage[key] for key in _COPIED}, "findings": addressed_findings(usage, name)}
    return {**bare(name, time, *_judge(facts)), **facts}


def was_measured(report: Report) -> bool:
    return report["status"] in (UNDERSIZED, DISTURBED, MEASURED)


def last_figures(entry: Report) -> Report | None:
    """Of a stored entry, what a later run is compared with. Raises ValueError with the place that is damaged."""
    latest = entry if was_measured(entry) else entry.get("last_measured")
    if latest is None:
        return None
    _require(latest, _COMPARED, "")
    return {key: latest[key] for key in _COMPARED}


def with_last_figures(report: Report, earlier: Report | None) -> Report:
    """A host's past cannot be measured again, so a run that misses the host keeps what the file had."""
    try:
        figures = last_figures(earlier) if earlier and not was_measured(report) else None
    except ValueError:
        figures = None
    return {**report, "last_measured": figures} if figures else report


def _require(value: Any, shape: Any, place: str) -> None:
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, inner in shape.items():
            if key not in value:
                raise ValueError(f"{place}.{key}".lstrip("."))
            _require(value[key], inner, f"{place}.{key}")
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            _require(item, shape[0], f"{place}[{index}]")
    else:
        try:
            shape(value)  # A map or a list that found something else cannot be called.
        except (*MALFORMED, Refusal):
            raise ValueError(place.lstrip(".") or "last_measured") from None


def _judge(facts: Report) -> tuple[str, str]:
    is_small = any(finding["id"] == _TOO_SMALL for finding in facts["findings"])
    reasons = ["The platform is too small."] if is_small else []
    if disturbances := facts["disturbances"]:
        cpus = counted(len({each["cpu"] for each in disturbances}), "dedicated CPU")
        reasons.append(f"{cpus} disturbed, by {some(each['owner'] for each in disturbances)}.")
    elif not facts["seconds"]:
        advice = "the advice rests on its history" if facts["recommendation"] else "with no history it gets no advice"
        reasons.append(f"Nothing runs in a copy of a host, so {advice}.")
    else:
        reasons.append("No disturbance was seen." if facts["dedicated_cpus"] else "It has no dedicated CPU.")
    return UNDERSIZED if is_small else DISTURBED if disturbances else MEASURED, " ".join(reasons)
