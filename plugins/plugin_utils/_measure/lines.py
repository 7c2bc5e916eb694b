# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Measurements as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...module_utils._core.status import Report
from ...module_utils._core.wording import counted, plain, some
from .._summary import alike, spread
from .._terminal import WIDTH, finding_lines, wrapped
from . import comparison
from .advice import Advice, to_paste
from .comparison import Pair
from .fleet import offenders
from .report import STATUSES, was_measured

_MOST_CULPRITS = 10
_MOST_CPUS = 8
_MOST_HOSTS = 20
_NAME_WIDTH = 30
_BAR_WIDTH = 16
_IN_BRIEF = {
    "Platform CPUs": "has CPUs",
    "CPUs needed": "needs",
    "Memory used": "memory",
    "Disturbed CPUs": "disturbed",
}


def host_lines(report: Report, others: Sequence[str] = ()) -> list[str]:
    """`others` are the hosts that were not measured for the same reason."""
    *heading, last = wrapped(f"{some([report['name'], *others])}: {report['status']}", "== ")
    paragraphs = [wrapped(report["reason"])]
    if was_measured(report):
        opening = (report["reason"], conditions(report), *comparison.caveats(report))
        paragraphs = [
            [line for text in opening for line in wrapped(text)],
            _figure_lines(report),
            _consumer_lines(report),
            _dedicated_lines(report),
            _culprit_lines(report),
            finding_lines(report["findings"]),
            [line for gap in report["unchecked"] for line in wrapped(gap, "unchecked: ")],
        ]
    return [*heading, f"{last} ".ljust(WIDTH, "="), *_joined(paragraphs)]


def brief_lines(reports: Sequence[Report]) -> list[str]:
    """A row for each of the worst hosts, and each culprit once."""
    missed = alike((each for each in reports if not was_measured(each)), lambda each: (each["status"], each["reason"]))
    lines = [line for first, *rest in missed for line in host_lines(first, [each["name"] for each in rest])]
    hosts = [report for report in reports if was_measured(report)]
    if not hosts:
        return lines
    findings = [f"{each['severity']}: {each['id']}, on {counted(each['hosts'], 'host')}" for each in spread(hosts)]
    notes: dict[str, list[str]] = {}
    for host in hosts:
        for text in (*comparison.caveats(host), *(f"unchecked: {gap}" for gap in host["unchecked"])):
            notes.setdefault(text, []).append(host["name"])
    said = [line for text, names in notes.items() for line in wrapped(f"{text} ({some(names)})", margin="  ")]
    return lines + _joined([_host_table(hosts), _offender_lines(hosts), findings, said])


def advice_lines(advice: Iterable[Advice]) -> list[str]:
    """The variables stand at the left margin, ready for a file of variables."""
    return _joined(
        [
            *wrapped(f"Advice for {some(each['hosts'])} ({each['hardware']}):", margin="  "),
            *to_paste(each),
            *wrapped(f"{each['note']} {each['basis']}".strip(), "# ", "# "),
        ]
        for each in advice
    )


def conditions(report: Report) -> str:
    """How each run was taken."""
    baseline = report.get("baseline")
    own = f"Read from {report['root']}." if report["root"] else f"Measured {_window(report)}."
    if not baseline:
        return own
    earlier = f"{baseline['time'][:10]} {baseline['time'][11:16]} UTC, {_window(baseline)}, from {baseline['file']}"
    return f"{own} Before: {earlier}."


def _window(run: Report) -> str:
    return f"for {run['seconds']:.0f} s{' with tracing' if run['traced'] else ''}" if run["seconds"] else "of a copy"


def _figure_lines(report: Report) -> list[str]:
    busy = {f"Busy, {name} CPUs": each for name, each in comparison.busy_by_function(report).items()}
    known = {name: each for name, each in {**comparison.figures(report), **busy}.items() if each.texts != ("-", "-")}
    if not report.get("baseline"):
        return _table([[name, each.texts[1]] for name, each in known.items()])
    return _table(
        [["", "before", "now", "change"], *([name, *each.texts, each.change] for name, each in known.items())]
    )


def _consumer_lines(report: Report) -> list[str]:
    rows = comparison.consumers(report)
    table = _table(
        [
            ["Consumer", "CPUs used", "waited for", "memory"],
            *([_short(row.owner), *_cells(report, (row.cpu, row.waiting, row.memory))] for row in rows),
        ]
    )
    scale = max((row.cpu.now or 0 for row in rows), default=0)
    if scale and not report.get("baseline"):  # With one, its figures take the room.
        bars = ("#" * round(_BAR_WIDTH * (row.cpu.now or 0) / scale) for row in rows)
        table[1:] = [f"{line}  {bar}".rstrip() for line, bar in zip(table[1:], bars)]
    return table if rows else []


def _dedicated_lines(report: Report) -> list[str]:
    rows = comparison.dedicated(report)
    table = [["Per second on", *comparison.NOISE.values()]]
    for cpu, counters in rows[:_MOST_CPUS]:
        name = _short(f"CPU {cpu['cpu']}, {cpu['owner'] or cpu['function']}")
        before, now = zip(*(each.texts for each in counters.values()))
        table += [[name, *now], *([["  before", *before]] if set(before) != {"-"} else [])]
    return [*_table(table), *_more(len(rows) - _MOST_CPUS, "dedicated CPU")] if rows else []


def _culprit_lines(report: Report) -> list[str]:
    found, lines = comparison.culprits(report), []
    present = [each for each in found if each.rows]
    for each in present[:_MOST_CULPRITS]:
        before, now = each.per_second.texts
        earlier = ", new" if each.state else "" if before == "-" else f", before {before}"
        earlier += f" on CPU {each.cpus_before}" if each.has_moved else ""
        lines += wrapped(f"{each.owner} on CPU {each.cpus}: {now} a second{earlier}", _lead(each.kind))
        lines += wrapped(each.detail, _lead("")) + wrapped(each.fixes[0], _lead("") + "fix: ")
    lines += _more(len(present) - _MOST_CULPRITS, "culprit")
    for state in ("gone", "not seen"):
        past = [
            f"{each.owner} ({each.kind.replace('_', ' ')}, {each.per_second.texts[0]} a second)"
            for each in found
            if each.state == state
        ]
        rest = [f"and {len(past) - _MOST_CULPRITS} more"] if len(past) > _MOST_CULPRITS else []
        lines += wrapped(", ".join([*past[:_MOST_CULPRITS], *rest]), _lead(state))
    return ["Disturbances, worst first:", *lines] if lines else []


def _host_table(hosts: Sequence[Report]) -> list[str]:
    def rank(host: Report) -> tuple[int, float]:
        return STATUSES.index(host["status"]), -(host["platform"]["cpu_demand"] or 0) / host["platform"]["cpu_count"]

    rows = [["Platform of", "status", *_IN_BRIEF.values()]]
    for host in sorted(hosts, key=rank)[:_MOST_HOSTS]:
        figures = comparison.figures(host)
        rows.append([_short(host["name"]), host["status"], *_cells(host, (figures[name] for name in _IN_BRIEF))])
    return [*_table(rows, texts=2), *_more(len(hosts) - _MOST_HOSTS, "host")]


def _offender_lines(hosts: Sequence[Report]) -> list[str]:
    found, lines = offenders(hosts), []
    for each in found[:_MOST_CULPRITS]:
        lines += wrapped(f"{each.owner}, on {some(each.hosts)}", _lead(each.kind))
        lines += wrapped(each.fix, _lead("") + "fix: ")
    return ["Disturbances, most widespread first:", *lines, *_more(len(found) - _MOST_CULPRITS, "culprit")] * bool(
        found
    )


def _cells(report: Report, pairs: Iterable[Pair]) -> list[str]:
    return [" -> ".join(each.texts) if report.get("baseline") else each.texts[1] for each in pairs]


def _lead(kind: str) -> str:
    return f"  {plain(kind).replace('_', ' '):15}"


def _more(number: int, noun: str) -> list[str]:
    return [f"... and {counted(number, f'more {noun}')}, in the reports of coresplit_report_dir"] if number > 0 else []


def _short(name: str) -> str:
    """Units and pods that are alike differ at their ends."""
    text, half = plain(name), (_NAME_WIDTH - 2) // 2
    return text if len(text) <= _NAME_WIDTH else f"{text[:half]}..{text[-half:]}"


def _table(rows: Sequence[Sequence[str]], texts: int = 1) -> list[str]:
    """The first `texts` columns are flush left, and the figures flush right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    aligned = ((f"{cell:{'<' if at < texts else '>'}{widths[at]}}" for at, cell in enumerate(row)) for row in rows)
    return ["  ".join(cells).rstrip() for cells in aligned]


def _joined(paragraphs: Iterable[Sequence[str]]) -> list[str]:
    return [line for lines in paragraphs if lines for line in (*lines, "")]
