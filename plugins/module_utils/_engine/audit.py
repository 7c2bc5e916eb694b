# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The findings: what the concerns' checks see, and any pending step that none of them accounts for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from .._concerns import remedies
from .._concerns.registry import AREAS, CONCERNS, OPT_IN_AREAS
from .._core.changes import FILE
from .._core.errors import Refusal
from .._core.findings import ERROR, INFO, SEVERITIES, WARNING, Check, Finding, Problem, Unchecked
from .._core.steps import Step
from .._core.wording import plain
from .._host.audit_context import AuditContext

MAX_EVIDENCE = 12
MAX_LINE = 400

NOT_KEPT = "split-not-kept"
PLAN_REFUSED = "plan-refused"
PENDING = {area: f"{area.replace('_', '-')}-change-pending" for area in AREAS}
# The findings that come from the plan, with their meanings. All are warnings.
PLAN_FINDINGS = {
    **{name: f"`converge` would change `{area}`, and no other finding says why." for area, name in PENDING.items()},
    NOT_KEPT: "The declaration is not recorded, or the service that keeps it across reboots is missing or outdated.",
    PLAN_REFUSED: "`converge` would refuse this host, and no error says why.",
}


def checks() -> list[Check]:
    return [check for concern in CONCERNS for check in concern.checks]


def finding_ids() -> list[str]:
    return [*(check.id for check in checks()), *PLAN_FINDINGS]


def examine(
    context: AuditContext, steps: Sequence[Step] = (), refusal: str = "", only: Collection[str] | None = None
) -> tuple[list[Finding], list[str]]:
    """The findings, worst first; then what could not be checked, as "ids: why". `only` has the ids to look for."""
    findings, explained = [], set()
    unchecked: dict[str, list[str]] = {}
    for concern in CONCERNS:
        for check in (each for each in concern.checks if only is None or each.id in only):
            try:
                problem = check.look(context, *map(context.require, check.needs))
            except (Unchecked, Refusal) as why:
                unchecked.setdefault(_line(str(why)), []).append(check.id)
                continue
            if problem:
                findings.append(_finding(check.id, problem.severity or check.severity, problem))
                if findings[-1].severity != INFO and not check.by_hand:
                    explained.add(concern.area)
    findings += [_finding(name, WARNING, problem) for name, problem in _pending(context, steps, explained)]
    if refusal and not any(finding.severity == ERROR for finding in findings):
        problem = Problem("Converge would refuse this host.", refusal.splitlines(), "# Fix the errors above.")
        findings.append(_finding(PLAN_REFUSED, WARNING, problem))
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return findings, [f"{', '.join(ids)}: {why}" for why, ids in unchecked.items()]


def _pending(context: AuditContext, steps: Sequence[Step], explained: set[str]) -> Iterator[tuple[str, Problem]]:
    # A step with no change of its own only follows up another, which may itself be only presumed.
    others = [] if any(step.is_presumed for step in steps) else [step for step in steps if step.area]
    working = [step for step in steps if step.area and step.changes] or others
    for area in dict.fromkeys(step.area for step in working if step.area not in explained):
        own = [step for step in working if step.area == area]
        message = f"Converge has work to do: {'; '.join(step.summary[0].lower() + step.summary[1:] for step in own)}."
        yield PENDING[area], Problem(message, _evidence(own), remedies.converge(context, area))
    # A host that was never converged, and needs it, is not also told that nothing is recorded.
    recording = [step for step in steps if not step.area and step.changes]
    if recording and (context.host.applied or not working):
        fix = remedies.converge(context, (*context.declaration.manage, *OPT_IN_AREAS)[0])
        message = "The record or the service that keeps this split across a reboot is missing or out of date."
        yield NOT_KEPT, Problem(message, _evidence(recording), fix)


def _evidence(steps: Sequence[Step]) -> list[str]:
    """A file's text stays out, since it may have a secret in it."""
    lines = [
        f"{change.subject} differs"
        if change.kind == FILE
        else f"{change.subject} would become {change.after or 'unset'}"
        for step in steps
        for change in step.changes
    ]
    return lines or [str(pod) for step in steps for pod in step.affected_pods]


def _finding(name: str, severity: str, problem: Problem) -> Finding:
    evidence = [_line(line) for line in problem.evidence[:MAX_EVIDENCE]]
    if len(problem.evidence) > MAX_EVIDENCE:
        evidence.append(f"and {len(problem.evidence) - MAX_EVIDENCE} more")
    return Finding(name, severity, _line(problem.message), tuple(evidence), problem.fix)


def _line(text: str) -> str:
    return plain(text[:MAX_LINE]) + ("..." if len(text) > MAX_LINE else "")
