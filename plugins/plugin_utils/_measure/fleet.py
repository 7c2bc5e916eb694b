# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Who disturbs the dedicated CPUs of a whole fleet."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...module_utils._core.status import Report


@dataclass(frozen=True)
class Offender:
    kind: str
    owner: str
    fix: str  # The first host's.
    hosts: list[str] = field(default_factory=list)


def offenders(reports: Iterable[Report]) -> list[Offender]:
    """The most widespread first."""
    found: dict[tuple[str, str], Offender] = {}
    for report in reports:
        for row in report.get("disturbances", ()):
            key = row["kind"], row["owner"]
            hosts = found.setdefault(key, Offender(*key, row["fix"])).hosts
            if hosts[-1:] != [report["name"]]:
                hosts.append(report["name"])
    return sorted(found.values(), key=lambda each: -len(each.hosts))
