# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reports as one HTML page that needs no script and no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.layout import ALL_FUNCTIONS
from ...module_utils._core.status import STATUSES, Report, count, was_examined
from ...module_utils._core.wording import counted, plain, some
from .. import _cpus
from .._plan import affected_pods
from .._plan_text import changed_lines
from .._summary import alike, spread
from .._terminal import declared_text
from .._way_back import EVERYTHING, Commands, destination
from . import overview, plan, run
from .lines import by_status, undeclared
from .report import collection_version


def as_page(reports: Sequence[Report], time: str) -> str:
    return _render("audit.html.j2", framed(reports, time, STATUSES))


def as_plan_page(reports: Sequence[Report], time: str, goal: str = "converge", commands: Commands | None = None) -> str:
    changing = overview.Hosts(reports).changing.reports
    ends = ({"name": each["name"], "back_to": destination(each["steps"]), "allow": ()} for each in changing)
    ways = (commands or Commands()).ways_back(each for each in ends if each["back_to"] != EVERYTHING)
    frame = framed(reports, time, plan.STATUSES)
    return _render(
        "plan.html.j2",
        frame,
        goal=goal,
        fleet=overview.Hosts(reports),
        kinds=sorted(overview.Hosts(reports).kinds, key=lambda kind: _interest(kind.reports[0])),
        versions=sorted({report.get("collection_version", "1.1.0") for report in reports}),  # It did not say.
        ways_back=sorted(ways, key=lambda way: -len(way.hosts)),
    )


def as_run_page(reports: Sequence[Report], time: str, commands: Commands) -> str:
    worst_first = sorted(reports, key=lambda report: run.STATUSES.index(report["status"]))
    return _render(
        "run.html.j2",
        framed(reports, time, run.STATUSES),
        version=collection_version(),
        approved=sorted({report["approved_plan"] for report in reports if report.get("approved_plan")}),
        did=run.totals(reports),
        ways_back=commands.ways_back(run.reversible(worst_first)),
        kinds=alike(worst_first, run.likeness),
    )


def _interest(report: Report) -> tuple[bool, int]:
    """What is to be approved comes first."""
    return not report.get("steps"), plan.STATUSES.index(report["status"])


def _render(template: str, frame: Mapping[str, object], **values: object) -> str:
    return environment().get_template(template).render(frame, **values)


def framed(reports: Sequence[Report], time: str, statuses: Sequence[str]) -> dict[str, object]:
    """What frame.html.j2 needs. `statuses` are in order, worst first."""
    hosts = sorted(reports, key=lambda report: statuses.index(report["status"]))
    return {"hosts": hosts, "time": time, "tally": by_status(reports, statuses), "spread": spread(reports)}


def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    pages.tests["examined"] = was_examined
    pages.filters.update(
        plain=plain,
        counted=count,
        some=some,
        of=counted,
        noun=lambda number, noun: counted(number, noun).partition(" ")[2],
        total=overview.total,
        hosts_of=overview.hosts_of,
        nodes=_cpus.nodes,
        pools=_cpus.pools,
        holders=_cpus.holders,
        present=_cpus.present,
        unknown=_cpus.unknown,
        shares=_shares,
        declared=declared_text,
        undeclared=undeclared,
        changed=changed_lines,
        pods=affected_pods,
    )
    return pages


def _shares(layout: Mapping[str, str]) -> dict[str, int]:
    return {function: len(CpuSet.parse(layout[function])) for function in ALL_FUNCTIONS if layout[function]}
