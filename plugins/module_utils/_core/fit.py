# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether running pods survive a lower Allocatable: each kubelet start admits them all again."""

from __future__ import annotations

from collections.abc import Sequence

from .pods import PodSpec
from .quantity import format_bytes
from .steps import WILL_NOT_FIT, AffectedPod


def pods_that_will_not_fit(specs: Sequence[PodSpec], millicores: int, memory: int) -> list[AffectedPod]:
    """Those that the kubelet would fail, and those that cannot be shown to fit."""
    affected = []
    for spec in sorted(specs, key=admission_order):
        problem = _excess(spec.millicores or 0, spec.memory or 0, millicores, memory)
        if problem:
            detail = f"{'may request' if spec.estimated else 'requests'} {problem} left"
        else:
            millicores -= spec.millicores or 0
            memory -= spec.memory or 0
            unknown = [name for name, asked in (("CPU", spec.millicores), ("memory", spec.memory)) if asked is None]
            detail = f"its request for {' and '.join(unknown)} is unknown" if unknown else ""
        if detail:
            affected.append(AffectedPod(spec.namespace, spec.name, WILL_NOT_FIT, detail))
    return affected


def static_pods_shortfall(specs: Sequence[PodSpec], millicores: int, memory: int) -> str | None:
    """Why the host's static pods do not fit even alone. An estimate is no ground for saying so."""
    static = [spec for spec in specs if spec.static and not spec.estimated]
    asked_millicores = sum(spec.millicores or 0 for spec in static)
    problem = _excess(asked_millicores, sum(spec.memory or 0 for spec in static), millicores, memory)
    names = ", ".join(f"{spec.namespace}/{spec.name}" for spec in static if spec.millicores or spec.memory)
    return f"the static pods ({names}) request {problem} allocatable" if problem else None


def admission_order(spec: PodSpec) -> tuple[bool, bool, bool, str]:
    """Oldest first, except that static and critical pods evict others to get in."""
    return not spec.static, not spec.critical, not spec.created, spec.created


def _excess(millicores: int, memory: int, free_millicores: int, free_memory: int) -> str | None:
    if millicores > free_millicores:
        return f"{millicores}m of CPU, with {free_millicores}m"
    if memory > free_memory:
        return f"{format_bytes(memory)} of memory, with {format_bytes(free_memory)}"
    return None
