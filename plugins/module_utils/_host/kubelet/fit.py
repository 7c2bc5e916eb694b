# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether running pods survive a lower Allocatable: each kubelet start admits them all again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ..._core.pods import PodSpec
from ..._core.quantity import format_bytes
from ..._core.steps import MAY_FAIL, WILL_NOT_FIT, AffectedPod, worst_of

_CPU, _MEMORY, _STORAGE, _PODS = "CPU", "memory", "ephemeral storage", "pods"
_WEIGHT_STEP = 27  # Millicores that one unit of a cgroup's weight stands for, and so the error of an estimate.
Amounts = Mapping[str, int]


def pods_that_will_not_fit(
    specs: Sequence[PodSpec],
    millicores: int | None,
    memory: int | None,
    storage: int | None = None,
    most_pods: int | None = None,
) -> list[AffectedPod]:
    """Those that the kubelet will fail, and those that it may. A resource that is None is not judged."""
    offered = {_CPU: millicores, _MEMORY: memory, _STORAGE: storage, _PODS: most_pods}
    room = {name: amount for name, amount in offered.items() if amount is not None}
    return worst_of([*_turned_away(specs, room), *_preempted(specs, room), *_unknown(specs, room)])


def static_pods_shortfall(specs: Sequence[PodSpec], millicores: int, memory: int) -> str | None:
    """Why the host's static pods do not fit even alone. An estimate is no ground for saying so."""
    static = [spec for spec in specs if spec.static and not spec.estimated]
    problem = _excess(_total(static), {_CPU: millicores, _MEMORY: memory})
    names = ", ".join(f"{spec.namespace}/{spec.name}" for spec in static if spec.millicores or spec.memory)
    return f"the static pods ({names}) request {problem} allocatable" if problem else None


def admission_order(spec: PodSpec) -> tuple[bool, bool, bool, str]:
    """Oldest first, except that static and critical pods evict others to get in."""
    return not spec.static, not spec.critical, not spec.created, spec.created


def _turned_away(specs: Sequence[PodSpec], room: Amounts) -> Iterator[AffectedPod]:
    """Pods of the same second, or of unknown age, come in any order. So what is left is known only within bounds."""
    most_left = least_left = room
    for _order, group in groupby(sorted(specs, key=admission_order), admission_order):
        hopeful = []
        for spec in group:
            if problem := _excess(_least(spec), most_left):
                # Room that a younger critical pod needs may be taken from another pod instead.
                sure = _excess(_least(spec), _less(most_left, _negated(_total(_later_critical(specs, spec)))))
                yield _affected(spec, WILL_NOT_FIT if sure else MAY_FAIL, f"requests {problem} left")
            else:
                hopeful.append(spec)
        least_left = _less(least_left, _total(hopeful))
        for spec in hopeful:
            if problem := _excess(_most(spec), _less(least_left, _negated(_most(spec)))):
                yield _affected(spec, MAY_FAIL, f"{_asks(spec)} {problem} left at worst")
            else:
                most_left = _less(most_left, _least(spec))


def _preempted(specs: Sequence[PodSpec], room: Amounts) -> Iterator[AffectedPod]:
    """A critical pod that finds the node full evicts older ones, chosen by their class and size."""
    for critical in (spec for spec in specs if spec.critical and not spec.static):
        earlier = [spec for spec in specs if spec is not critical and (spec.static or spec.created <= critical.created)]
        left = _less(room, _total([spec for spec in earlier if not _excess(_least(spec), room)]))
        short = [name for name in room if _most(critical)[name] > max(left[name], 0)]
        for spec in earlier:
            if not (spec.static or spec.critical) and any(_most(spec)[name] for name in short):
                yield _affected(spec, MAY_FAIL, f"it may be evicted for {critical.namespace}/{critical.name}")


def _unknown(specs: Sequence[PodSpec], room: Amounts) -> Iterator[AffectedPod]:
    for spec in specs:
        asked = {_CPU: spec.millicores, _MEMORY: spec.memory}
        if unknown := [name for name in asked if asked[name] is None and name in room]:
            yield _affected(spec, MAY_FAIL, f"its request for {' and '.join(unknown)} is unknown")


def _later_critical(specs: Sequence[PodSpec], spec: PodSpec) -> list[PodSpec]:
    if spec.static or spec.critical:
        return []
    return [each for each in specs if each.critical and not each.static and each.created >= spec.created]


def _most(spec: PodSpec) -> Amounts:
    return {_CPU: spec.millicores or 0, _MEMORY: spec.memory or 0, _STORAGE: spec.ephemeral_storage, _PODS: 1}


def _least(spec: PodSpec) -> Amounts:
    """An estimate of memory is the pod's limit. Only a Guaranteed pod is sure to request that much."""
    most = _most(spec)
    if not spec.estimated:
        return most
    return {**most, _CPU: max(most[_CPU] - _WEIGHT_STEP, 0), _MEMORY: most[_MEMORY] if spec.guaranteed else 0}


def _total(specs: Sequence[PodSpec]) -> Amounts:
    return sum((Counter(_most(spec)) for spec in specs), Counter())


def _less(room: Amounts, taken: Amounts) -> Amounts:
    return {name: amount - taken.get(name, 0) for name, amount in room.items()}


def _negated(amounts: Amounts) -> Amounts:
    return {name: -amount for name, amount in amounts.items()}


def _excess(asked: Amounts, room: Amounts) -> str | None:
    for name, amount in room.items():
        if asked[name] > (left := max(amount, 0)):
            if name == _PODS:
                return "a place among the kubelet's maxPods, with none"
            shown = "{}m".format if name == _CPU else format_bytes
            return f"{shown(asked[name])} of {name}, with {shown(left)}"
    return None


def _asks(spec: PodSpec) -> str:
    return "may request" if spec.estimated else "requests"


def _affected(spec: PodSpec, reason: str, detail: str) -> AffectedPod:
    return AffectedPod(spec.namespace, spec.name, reason, detail)
