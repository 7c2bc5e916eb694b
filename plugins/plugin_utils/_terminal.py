# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's CPUs and findings, as lines for a terminal."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._core.cpuset import CpuSet
from ..module_utils._core.wording import plain, some
from . import _cpus

WIDTH = 96  # A caller may indent by four, and still fit 100 columns.
_MARGIN = " " * len("WARNING  ")
_LIST_WIDTH = 24  # For all the CPU lists of a row: what the other columns leave at their widest.
_IRQS, _MANAGED = _cpus.OCCUPANTS["irqs"], "IRQ*"  # They share a column.
_STATES = {"current": "now", "planned": "planned"}
_SHELL_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\S)+""")
_LONG_LIST = re.compile(r"[\d,-]{50,}?,(?=[\d,-]{20})")  # It is broken after a comma, and not inside a number.
_MANAGED_NOTE = (
    f"{_MANAGED}: managed IRQs of device queues, which the kernel places and nothing moves on a running host"
)


def cpu_map(info: Mapping[str, Any]) -> list[str]:
    """A table with a row for each group of CPUs that share a NUMA node, a function and their occupants."""
    nodes, present = _cpus.nodes(info), _cpus.present(info)
    occupants = list(dict.fromkeys(_IRQS if name == _cpus.MANAGED_IRQS else name for name in present))
    paired = {core.size for node in nodes for group in node.groups for core in group.cores} - {1} == {2}
    columns: dict[str, int | None] = {"thread 0": 0, "thread 1": 1} if paired else {"CPUs": None}
    rows = [["node", "size", *columns, "function", "may run there now"]]
    widths = {name: max(len(group.label(name)) for node in nodes for group in node.groups) for name in occupants}
    for node in nodes:
        for group in node.groups:
            lists = (_brief(group.cpus(thread), _LIST_WIDTH // len(columns)) for thread in columns.values())
            labels = {name: group.label(name) for name in group.occupants}
            labels.update({_IRQS: _MANAGED} if _cpus.MANAGED_IRQS in labels else {})
            marks = " ".join(labels.get(name, "-").ljust(widths[name]) for name in occupants)
            place = "-" if node.id is None else str(node.id)
            rows.append([place, group.size, *lists, group.function, marks or "?"])
    unknown = _cpus.unknown(info)
    managed = [_MANAGED_NOTE] if _cpus.MANAGED_IRQS in present else []
    pools = [line for pool in _cpus.pools(info) for line in _pool_lines(pool)]
    holders = [line for kind, each in _cpus.holders(info).items() for line in wrapped("; ".join(each), f"{kind}: ")]
    return _table(rows) + managed + holders + pools + ([f"not known: {', '.join(unknown)}"] if unknown else [])


def finding_lines(findings: Iterable[Mapping[str, Any]]) -> list[str]:
    lines: list[str] = []
    first_with: dict[str, str] = {}  # One manifest often mends several findings.
    for finding in findings:
        lines.append(finding["severity"].upper().ljust(len(_MARGIN)) + finding["id"])
        lines += wrapped(finding["message"], _MARGIN)
        for evidence in finding["evidence"]:
            lines += wrapped(evidence, _MARGIN + "  - ")
        first = first_with.setdefault(finding["fix"], finding["id"])
        repeated = first != finding["id"] and "\n" in finding["fix"]
        lines += [*_fix_lines(f"as for {first}" if repeated else finding["fix"]), ""]
    return lines[:-1]


def allocatable_lines(info: Mapping[str, Any], explained: str) -> list[str]:
    """The figures now, and planned where those differ. The terms are those of `explained`, or of the only figure."""
    figures = info["allocatable"]
    states = {"current": "now"} if figures["planned"] in (None, figures["current"]) else _STATES
    lines = []
    for state, label in states.items():
        known = figures[state]
        text = f"cpu {known['cpu']:g}, memory {known['memory_ki']}Ki" if known else "unknown"
        terms = info["allocatable_terms"].get(state, ()) if state == explained or len(states) == 1 else ()
        lines.append(f"Allocatable {label}: {text}{', which is' if terms else ''}")
        for term in terms:
            cpu, memory = (
                f"{term['cpu']:g} cpu" if term["cpu"] else "",
                f"{term['memory_ki']}Ki" if term["memory_ki"] else "",
            )
            lines += wrapped(term["source"], f"  {term['name']:18} {cpu:>9} {memory:>13}  ")
    return lines


def declared_text(value: object) -> str:
    """One value of a declaration."""
    if isinstance(value, Mapping):
        return ", ".join(_entry_text(str(key), item) for key, item in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(declared_text, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return "unknown" if value is None else plain(value) or "none"


def _entry_text(key: str, item: object) -> str:
    name = f"node {key}" if key.isdecimal() else plain(key)
    return f"{name} ({declared_text(item)})" if isinstance(item, Mapping) else f"{name}: {declared_text(item)}"


def wrapped(text: str, lead: str = "", margin: str | None = None) -> list[str]:
    """Safe lines that hang from `lead`, or go on at `margin`. A path stays whole if a line can take it."""
    return textwrap.wrap(
        _LONG_LIST.sub(r"\g<0> ", plain(text)),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead) if margin is None else margin,
        break_on_hyphens=False,
    )


def _pool_lines(pool: Mapping[str, Any]) -> list[str]:
    return wrapped(f"CPUs {pool['cpus']}, for {some(pool['pods']) or 'no pod yet'}", f"{pool['name']} pool: ")


def _fix_lines(fix: str) -> list[str]:
    """A fix is there to be pasted, and a here-document ends only at the left margin."""
    lines = [plain(line) for line in fix.rstrip().split("\n") if fix]
    if "<<" in fix:
        return [_MARGIN + "fix:", *lines]
    broken = [part for line in lines for part in _broken(line, WIDTH - len(_MARGIN + "fix: "))]
    return [_MARGIN + ("     " if index else "fix: ") + line for index, line in enumerate(broken)]


def _broken(line: str, width: int) -> list[str]:
    """A line of shell, as shorter ones that mean the same."""
    if line.startswith("#"):
        return textwrap.wrap(line, width, subsequent_indent="# ", break_long_words=False, break_on_hyphens=False)
    first, *words = _SHELL_WORD.findall(line) or [""]
    parts = [first]
    for word in words:
        if len(f"{parts[-1]} {word} \\") > width:
            parts[-1:] = [f"{parts[-1]} \\", f"  {word}"]
        else:
            parts[-1] += f" {word}"
    return parts


def _brief(cpus: CpuSet, width: int) -> str:
    """A CPU list within `width`: whole, as a series (`0,2..62`), or its start and how many more (`1,4,9 +12`)."""
    text, ordered = str(cpus), list(cpus)
    if len(text) <= width:
        return text or "-"
    if ordered == list(range(ordered[0], ordered[-1] + 1, ordered[1] - ordered[0])):
        return f"{ordered[0]},{ordered[1]}..{ordered[-1]}"
    start = text[: width - len(f" +{len(ordered)}") + 1].rpartition(",")[0] or str(ordered[0])
    return f"{start} +{len(cpus - CpuSet.parse(start))}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
