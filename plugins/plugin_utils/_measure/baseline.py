# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`coresplit_baseline`: the figures of an earlier run, to show beside this one's."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from ...module_utils._core.errors import Refusal
from ...module_utils._core.status import Report
from ...module_utils._core.wording import plain, some
from .._reports import stored
from .report import FILE, KIND, VERSION, last_figures

_FIX = f"Give the {FILE} that measure wrote in coresplit_report_dir, or leave the variable unset."


def entries(path: Path) -> dict[str, Report]:
    """The hosts of a measure.json, by name. Raises as `stored.load` does."""
    data = stored.load(path, VERSION)
    if data.get("kind") != KIND:
        raise stored.Damaged("is a report of another playbook than measure")
    return {host["name"]: host for host in data["hosts"]}


def read_baseline(given: str, hosts: Collection[str]) -> dict[str, Report]:
    """The figures of those `hosts` that it has. It must have one, but a fleet may have grown since."""
    path = Path(given, FILE) if os.path.isdir(given) else Path(given)
    try:
        known = entries(path)
    except stored.Damaged as damage:
        raise _refusal(path, f"{damage}. {_FIX}") from None
    except Refusal as newer:
        raise Refusal(f"coresplit_baseline {newer}") from None
    found = {name: figures for name in hosts if name in known and (figures := _figures(path, known[name]))}
    if found:
        return {name: {**figures, "file": str(path)} for name, figures in found.items()}
    if missed := [f"{name} was {known[name]['status']}" for name in hosts if name in known]:
        raise _refusal(path, f"has no figures of this run's hosts: {some(missed)} in that run. {_FIX}")
    raise _refusal(
        path,
        f"is of other hosts: it has {some(known) or 'none'}, and this run has {some(hosts)}. "
        "Hosts are matched by inventory name. Give a baseline of these hosts, or leave the variable unset.",
    )


def _figures(path: Path, entry: Report) -> Report | None:
    try:
        return last_figures(entry)
    except ValueError as place:
        raise _refusal(path, f"is damaged: {place} of {entry['name']} is missing or wrong. {_FIX}") from None


def _refusal(path: Path, problem: str) -> Refusal:
    return Refusal(plain(f"coresplit_baseline {path} {problem}"))
