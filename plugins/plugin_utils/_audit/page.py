# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reports as one HTML page that needs no script and no network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from ...module_utils._core.cpuset import CpuSet
from ...module_utils._core.findings import SEVERITIES
from ...module_utils._core.status import STATUSES, Report, count, was_examined
from ...module_utils._core.wording import plain
from .. import _cpus
from .._terminal import declared_text
from .lines import tally


def as_page(reports: Sequence[Report], time: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["examined"] = was_examined
    environment.filters.update(
        plain=plain,
        counted=count,
        nodes=_cpus.nodes,
        pools=_cpus.pools,
        present=_cpus.present,
        unknown=_cpus.unknown,
        shares=_shares,
        declared=declared_text,
    )
    hosts = sorted(reports, key=lambda report: STATUSES.index(report["status"]))
    return environment.get_template("page.html.j2").render(
        hosts=hosts, time=time, tally=tally(reports), spread=_spread(reports)
    )


def _spread(reports: Sequence[Report]) -> list[tuple[str, str, int]]:
    """Each finding's severity and id, and how many hosts have it: worst first, then most common."""
    hosts = Counter(
        (finding["severity"], finding["id"])
        for report in filter(was_examined, reports)
        for finding in report["findings"]
    )
    return [(*key, hosts[key]) for key in sorted(hosts, key=lambda key: (SEVERITIES.index(key[0]), -hosts[key], key))]


def _shares(layout: Mapping[str, str]) -> dict[str, int]:
    return {function: len(CpuSet.parse(layout[function])) for function in _cpus.ALL_FUNCTIONS if layout[function]}
