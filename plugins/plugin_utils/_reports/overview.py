# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A fleet's plans, summed up for those who have to approve them."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...module_utils._core.status import UNREACHABLE, Report, was_examined
from ...module_utils._core.steps import (
    KUBELET_RESTART,
    MAY_FAIL,
    MOVED,
    NEEDS_RECREATING,
    REBOOT,
    WILL_FAIL,
    WILL_NOT_FIT,
    AffectedPod,
    worst_of,
)
from ...module_utils._core.wording import counted
from .._plan import affected_pods, step_title
from .._summary import alike, finding_names
from .._waves import ERRORS_REMAIN

_FATES = {WILL_NOT_FIT: WILL_FAIL}
_PID = re.compile(r"\bPIDs? [0-9]+(?:, [0-9]+)*")


class Shared(NamedTuple):
    """What is said of several hosts."""

    text: str
    hosts: list[str]
    detail: str = ""


@dataclass(frozen=True)
class Hosts:
    reports: Sequence[Report]
    label: str = ""

    @property
    def names(self) -> list[str]:
        return [report["name"] for report in self.reports]

    @property
    def changing(self) -> Hosts:
        return Hosts([report for report in self.reports if report.get("steps")])

    @property
    def sites(self) -> list[Shared]:
        """A host with no site counts as one, and has no text."""
        sites = alike(self.reports, lambda report: report.get("site") or (report["name"],))
        return [Shared(own[0].get("site") or "", Hosts(own).names) for own in sites]

    def sites_with(self, names: Iterable[str]) -> int:
        wanted = set(names)
        return sum(not wanted.isdisjoint(site.hosts) for site in self.sites)

    @property
    def site_names(self) -> list[str]:
        return [site.text or site.hosts[0] for site in self.sites]

    @property
    def pace(self) -> str:
        """How long each wave is watched, and what stops the run."""
        rollouts = [report["rollout"] for report in self.reports if "rollout" in report]
        seconds = max((each["soak_seconds"] for each in rollouts), default=0)
        limits = [each["max_failed_sites"] or 0 for each in rollouts]
        soak = f"Each wave is examined again after {seconds} seconds. " if seconds else ""
        stop = f"More than {counted(max(limits), 'failed site')} will hold" if any(limits) else "A failed site holds"
        return f"{soak}{stop} all later waves."

    @property
    def restarts(self) -> list[str]:
        return self._needing(KUBELET_RESTART)

    @property
    def reboots(self) -> list[str]:
        return self._needing(REBOOT)

    @property
    def waves(self) -> list[Hosts]:
        placed = sorted((report for report in self.reports if report.get("wave")), key=lambda report: report["wave"])
        return [Hosts(list(own), str(wave)) for wave, own in groupby(placed, key=lambda report: report["wave"])]

    def waves_in(self, rows: int) -> list[Hosts]:
        """Those that find no row share the last."""
        waves = self.waves
        if len(waves) <= rows:
            return waves
        rest = waves[rows - 1 :]
        reports = [report for wave in rest for report in wave.reports]
        return [*waves[: rows - 1], Hosts(reports, f"{rest[0].label}-{rest[-1].label}")]

    @property
    def pods(self) -> dict[str, list[Shared]]:
        """By fate. A pod counts once, for the worst that may happen to it."""
        fates: dict[str, list[Shared]] = {fate: [] for fate in (WILL_FAIL, MAY_FAIL, MOVED, NEEDS_RECREATING)}
        for report in self.reports:
            for pod in _pods(report):
                said = Shared(f"{pod.namespace}/{pod.name}", [report["name"]], pod.detail or pod.reason)
                fates.setdefault(_FATES.get(pod.reason, pod.reason), []).append(said)
        return {fate: _pooled(pods) for fate, pods in fates.items()}

    @property
    def warnings(self) -> list[Shared]:
        """What keeps a host from changing comes first."""
        obstacles = (Shared(text, [report["name"]]) for report in self.reports for text in _obstacles(report))
        risks = (Shared(text, [report["name"]]) for report in self.reports for text in _risks(report))
        return [*_pooled(obstacles), *_pooled(risks)]

    @property
    def kinds(self) -> list[Hosts]:
        return [Hosts(own) for own in alike(self.reports, _kind)]

    def _needing(self, consent: str) -> list[str]:
        return [
            each["name"] for each in self.reports if any(consent in step["needs"] for step in each.get("steps", ()))
        ]


def total(shared: Iterable[Shared]) -> int:
    return sum(len(each.hosts) for each in shared)


def hosts_of(shared: Iterable[Shared]) -> set[str]:
    return {name for each in shared for name in each.hosts}


def _pods(report: Report) -> list[AffectedPod]:
    pods = (pod for step in report.get("steps", ()) for pod in affected_pods(step))
    return worst_of(sorted(pods, key=lambda pod: pod.reason == MOVED))


def _pooled(said: Iterable[Shared]) -> list[Shared]:
    """Most common first. Texts that differ only in a PID are the same."""
    pools: dict[str, Shared] = {}
    for each in said:
        hosts = pools.setdefault(_PID.sub("", each.text), each._replace(hosts=[])).hosts
        hosts += [name for name in each.hosts if name not in hosts[-1:]]
    return sorted(pools.values(), key=lambda each: -len(each.hosts))


def _obstacles(report: Report) -> Iterator[str]:
    if not was_examined(report):
        yield f"Not in this plan, since {report['status']}. A run under it will not change them."
    elif report["status"] == ERRORS_REMAIN:
        yield report["reason"]
    yield from (
        f"The consent {consent} is needed, and not yet given." for consent in report.get("missing_consents", ())
    )


def _risks(report: Report) -> Iterator[str]:
    for step in report.get("steps", ()):
        yield from (*step.get("overload", ()), *step["warnings"])


def _kind(report: Report) -> Hashable:
    """Pods' names and warnings differ between hosts that are alike, and have tables of their own."""
    if not was_examined(report):
        return report["status"], "" if report["status"] == UNREACHABLE else report["reason"]
    values = {name: each["value"] for name, each in report.get("declaration", {}).items()}
    steps = [(step_title(step), step["needs"]) for step in report["steps"]] or finding_names(report)
    fates = sorted({pod.reason for pod in _pods(report)})
    parts = [report["status"], report["reason"], report["missing_consents"], report.get("layout"), values, steps, fates]
    return json.dumps(parts, sort_keys=True)
