# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The audit that a host makes of itself between runs, against the recorded declaration. It changes no setting."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import cast

from .._core.errors import Refusal
from .._core.findings import INFO
from .._core.metrics import as_metrics
from .._core.status import REFUSED, TIME_FORMAT, Report, judge
from .._core.wording import plain
from .._engine import info
from .._system import files, lock, record
from .._system.machine import Machine
from .._system.program import log
from .._system.session import Session

_SAMPLE_SECONDS = 1  # With no sample some findings are unchecked, and such a host is never healthy.


def run(machine: Machine, metrics_file: str = "") -> None:
    """Print a line for each error and warning, with its id first."""
    name = machine.value("/proc/sys/kernel/hostname") or ""
    report: Report = {"name": name, "time": time.strftime(TIME_FORMAT, time.gmtime())}
    options = {"plan": False, "root": machine.root or "/", "sample_seconds": _SAMPLE_SECONDS}
    try:
        facts: Report = info.run(Session(machine, check_mode=True), options)
        ignored = _ignored_findings(machine)
    except Refusal as refusal:
        report = {**report, "status": REFUSED}
        log(f"{REFUSED}: {plain(refusal)}")
    else:
        if lock.is_held(machine) or lock.stamp(machine) != facts["stamp"]:
            raise SystemExit(1)  # A run has begun meanwhile, so what was read is half of a change.
        facts = {**facts, "findings": [each for each in facts["findings"] if each["id"] not in ignored]}
        report = {**facts, **report, "status": judge(facts)[0]}
        for finding in facts["findings"]:
            if finding["severity"] != INFO:
                log(f"{finding['id']}: {finding['message']}")
    if metrics_file:
        files.put(machine, metrics_file, as_metrics([report]))


def _ignored_findings(machine: Machine) -> Collection[str]:
    applied = record.load(machine).applied
    return cast("Collection[str]", applied.options.get("ignore_findings", ())) if applied else ()
