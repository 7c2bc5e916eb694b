# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The file in which the watcher keeps the platform's hourly peaks."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from typing import Any

from ..._core.demand import DAEMON, POD, Share
from ..._core.errors import MALFORMED, Refusal
from ..._core.history import KEPT_HOURS, History, Hour
from ..._core.quantity import KI
from ..._core.wording import counted
from ..._system import files, stored
from ..._system.machine import Machine

PATH = "/var/lib/coresplit/history.json"
VERSION = 1
_ANEW = "Remove it, or wait for the watcher to start a new one."
_LATEST = 1 << 37  # Epoch seconds that still print as a date.
_MOST_CPUS, _MOST_KI = 1e5, 1 << 40


def load(machine: Machine) -> History:
    """The last 14 days. A file that cannot be used is an empty history, since nothing else may fail for it."""
    whole = _load_all(machine)
    if not whole.hours:
        return whole
    return whole.recent(time.time() if machine.live else whole.hours[-1].start)


def add(machine: Machine, hour: Hour) -> str:
    """Returns what was wrong with the file before, if anything. It is read anew, so that removing it starts afresh."""
    before = _load_all(machine)
    if stored.NEWER in before.problem:
        raise Refusal(before.problem)
    files.put(machine, PATH, as_text(before.with_hour(hour)))
    return before.problem


def as_text(history: History) -> str:
    rows = [
        {
            "start": hour.start,
            "cpu": round(hour.cpu, 3),
            "daemon_cpu": round(hour.daemon_cpu, 3),
            "memory_ki": hour.memory // KI,
            "daemon_memory_ki": hour.daemon_memory // KI,
            "busiest": [[each.owner, each.kind, round(each.demand, 3)] for each in hour.consumers],
        }
        for hour in history.hours
    ]
    return json.dumps({"version": VERSION, "hours": rows}, separators=(",", ":")) + "\n"


def _load_all(machine: Machine) -> History:
    try:
        return stored.load(machine, PATH, VERSION, _history, _ANEW) or History()
    except Refusal as fault:
        return History(problem=str(fault))


def _history(data: Mapping[str, Any]) -> History:
    hours, damaged = [], 0
    for row in data["hours"][-KEPT_HOURS:]:
        try:
            hours.append(_hour(row))
        except MALFORMED:
            damaged += 1
    return History(tuple(hours), f"{PATH} has {counted(damaged, 'damaged hour')}, left out." if damaged else "")


def _hour(row: Mapping[str, Any]) -> Hour:
    return Hour(
        start=int(_figure(row["start"], _LATEST)),
        cpu=_figure(row["cpu"], _MOST_CPUS),
        daemon_cpu=_figure(row["daemon_cpu"], _MOST_CPUS),
        memory=int(_figure(row["memory_ki"], _MOST_KI)) * KI,
        daemon_memory=int(_figure(row["daemon_memory_ki"], _MOST_KI)) * KI,
        consumers=tuple(
            Share(str(owner), POD if kind == POD else DAEMON, demand=_figure(demand, _MOST_CPUS))
            for owner, kind, demand in row["busiest"]
        ),
    )


def _figure(value: Any, most: float) -> float:
    if not 0 <= value <= most:
        raise ValueError(value)
    return float(value)
