# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take what led to a failed trial out of the record, so that no later run tries it again unasked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from ..._core.cpuset import CpuSet
from ..._core.declaration import Applied
from ..._core.layout import Layout
from ..._core.quantity import GI, format_bytes
from ..._host.command_line import reserved_pages
from ..._host.pages.counts import OPTION as PAGES
from ..._host.pages.timing import FURTHER, ISOLATION, is_declared
from ..._system import record
from ..._system.machine import Machine
from . import derive, pages
from .findings import CONCERN
from .state import State


def forget(machine: Machine, old: State, tried: Sequence[str], others: Sequence[str]) -> bool:
    """Returns whether any recorded declaration led to these arguments. `others` are the boot loader's own words."""
    recorded = record.load(machine)

    def leads_to(applied: Applied | None, arguments: Sequence[str]) -> bool:
        return applied is not None and pages.without_reserved(machine, _derived(machine, applied), others) == [
            *arguments
        ]

    if not any(leads_to(each, tried) for each in (recorded.applied, recorded.previous, *recorded.kept.values())):
        return False
    good = [each for each in (recorded.applied, recorded.previous) if leads_to(each, old.arguments)]
    if old.failed and leads_to(recorded.previous, old.failed):  # Only its CPUs were new, and its options are proved.
        good.append(recorded.previous)
    proved = good[0].options if good and good[0] else {}

    def mended(applied: Applied) -> Applied:
        return _with_options(applied, proved, tried) if leads_to(applied, tried) else applied

    kept = {area: mended(each) for area, each in recorded.kept.items()}
    if CONCERN in kept and not kept[CONCERN].options.keys() & derive.OPTIONS.keys():
        del kept[CONCERN]
    applied, previous = (each and mended(each) for each in (recorded.applied, recorded.previous))
    record.save(machine, replace(recorded, applied=applied, previous=previous, kept=kept))
    return True


def _derived(machine: Machine, applied: Applied) -> list[str]:
    if not is_declared(applied.options):
        return []
    layout = Layout(*(CpuSet.parse(applied.layout.get(each.name, "")) for each in fields(Layout)))
    return derive.arguments(machine, applied.options, layout)


def _with_options(applied: Applied, proved: Mapping[str, Any], tried: Sequence[str]) -> Applied:
    options = _taking(applied.options, proved, (ISOLATION, FURTHER))
    if PAGES in options:
        sizes = [format_bytes(size) for size in reserved_pages(tried) if size >= GI]
        options[PAGES] = _taking(options[PAGES], proved.get(PAGES, {}), sizes)
    return replace(applied, options=options)


def _taking(values: Mapping[str, Any], source: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """With these names as the source has them, or without them."""
    kept = {name: value for name, value in values.items() if name not in names}
    return {**kept, **{name: source[name] for name in names if name in source}}
