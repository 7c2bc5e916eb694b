# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The rule of pod pools: which CPUs each pod runs on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Refusal, quoted
from ...._core.pods import Pod
from .patterns import matches


@dataclass(frozen=True)
class Pools:
    default: CpuSet  # For a pod that matches no pattern.
    patterns: Mapping[str, CpuSet]

    def matched(self, namespace: str, name: str) -> dict[str, CpuSet]:
        """A pattern with a name outranks one for a whole namespace, where it only adds CPUs to that one's."""
        found = {pattern: cpus for pattern, cpus in self.patterns.items() if matches(pattern, namespace, name)}
        named = [cpus for pattern, cpus in found.items() if "/" in pattern]
        return {each: cpus for each, cpus in found.items() if "/" in each or not any(cpus < more for more in named)}

    def cpus_for(self, namespace: str, name: str, exclusive: CpuSet = NO_CPUS) -> CpuSet:
        """Exclusive CPUs outrank any pattern, or they would sit idle. A pod that matches two pools gets neither."""
        choices = set(self.matched(namespace, name).values())
        return choices.pop() if len(choices) == 1 and not exclusive else self.default | exclusive

    def cpus_of(self, pod: Pod) -> CpuSet:
        return self.cpus_for(pod.namespace, pod.name, pod.exclusive)

    def conflict(self, namespace: str, name: str) -> str:
        """Empty unless the pod matches two pools."""
        matched = self.matched(namespace, name)
        if len(set(matched.values())) < 2:
            return ""
        claims = " and ".join(f"{quoted(pattern)} (CPUs {cpus})" for pattern, cpus in matched.items())
        return f"Pod {namespace}/{name} matches {claims}"


def refuse_conflicts(pools: Pools, pods: Iterable[Pod]) -> None:
    if conflicts := [conflict for pod in pods if (conflict := pools.conflict(pod.namespace, pod.name))]:
        raise Refusal(f"{'. '.join(conflicts[:3])}. A pod runs in one pool: narrow one of the patterns.")
