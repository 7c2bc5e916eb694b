# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reports as one HTML page that needs no script and no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.status import REFUSED, STATUSES, UNCHECKED, UNREACHABLE, Report, count, was_examined
from ...module_utils._core.wording import plain
from .. import _cpus
from .._plan import affected_pods
from .._plan_text import changed_lines
from .._summary import spread
from .._terminal import declared_text
from .._waves import ERRORS_REMAIN, PENDING, RIGHT, STAGED
from .lines import by_status, undeclared


def as_page(reports: Sequence[Report], time: str) -> str:
    return _render("audit.html.j2", reports, time, STATUSES)


def as_plan_page(reports: Sequence[Report], time: str) -> str:
    return _render(
        "plan.html.j2", reports, time, (UNREACHABLE, REFUSED, UNCHECKED, ERRORS_REMAIN, PENDING, STAGED, RIGHT)
    )


def _render(template: str, reports: Sequence[Report], time: str, statuses: Sequence[str]) -> str:
    return environment().get_template(template).render(framed(reports, time, statuses))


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
    return {function: len(CpuSet.parse(layout[function])) for function in _cpus.ALL_FUNCTIONS if layout[function]}
