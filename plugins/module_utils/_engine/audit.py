# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every check, and running them."""

from __future__ import annotations

from .._concerns.daemons import findings as daemons
from .._concerns.kubelet.findings import cores, pool, reservation, settings
from .._concerns.pods import findings as placement
from .._concerns.quota import findings as quota
from .._core.audit_context import AuditContext
from .._core.errors import Refusal
from .._core.findings import SEVERITIES, Check, Finding, Problem, Unchecked
from .._core.wording import plain

MAX_EVIDENCE = 12
MAX_LINE = 400

CHECKS = tuple(
    item
    for subject in (placement, daemons, reservation, quota, settings, pool, cores)
    for item in vars(subject).values()
    if isinstance(item, Check)
)


def examine(context: AuditContext) -> tuple[list[Finding], list[str]]:
    """The findings, worst first; then what could not be checked, as "ids: why"."""
    findings = []
    unchecked: dict[str, list[str]] = {}
    for check in CHECKS:
        try:
            problem = check.look(context, *map(context.require, check.needs))
        except (Unchecked, Refusal) as why:
            unchecked.setdefault(_line(str(why)), []).append(check.id)
            continue
        if problem:
            findings.append(_finding(check, problem))
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return findings, [f"{', '.join(ids)}: {why}" for why, ids in unchecked.items()]


def _finding(check: Check, problem: Problem) -> Finding:
    evidence = [_line(line) for line in problem.evidence[:MAX_EVIDENCE]]
    if len(problem.evidence) > MAX_EVIDENCE:
        evidence.append(f"and {len(problem.evidence) - MAX_EVIDENCE} more")
    return Finding(check.id, problem.severity or check.severity, _line(problem.message), tuple(evidence), problem.fix)


def _line(text: str) -> str:
    return plain(text[:MAX_LINE]) + ("..." if len(text) > MAX_LINE else "")
