# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The three files of a measurement."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ...module_utils._core.status import Report
from ...module_utils._core.wording import some
from .._reports.page import environment, framed
from . import comparison, drawing
from .advice import fleet_advice, to_paste
from .fleet import offenders
from .lines import conditions
from .metrics import as_metrics
from .report import FILE, KIND, STATUSES, VERSION, was_measured


def render(reports: Sequence[Report], time: str) -> dict[str, str]:
    """By file name."""
    whole = {"version": VERSION, "kind": KIND, "time": time, "advice": fleet_advice(reports), "hosts": reports}
    pages = environment()
    pages.tests["measured"] = was_measured
    pages.filters.update(some=some, to_paste=to_paste, conditions=conditions)
    page = pages.get_template("measure.html.j2").render(
        framed(reports, time, STATUSES),
        advice=whole["advice"],
        offenders=offenders(reports),
        compare=comparison,
        draw=drawing,
    )
    return {"measure.html": page, FILE: json.dumps(whole, indent=1) + "\n", "measure.prom": as_metrics(reports)}
