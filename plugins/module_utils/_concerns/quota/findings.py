# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about CFS quota."""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.cgroups import Cgroups
from ..._core.findings import ERROR, WARNING, Problem, check
from ..._core.pods import Bandwidth, Container, Pod
from ..._core.sample import Sample
from ..._core.wording import counted
from ..._host.audit_context import AuditContext
from ..._host.host import KUBELET_STATE
from .. import remedies

_THROTTLED_PERCENT = 5


@check("cfs-quota-still-enforced", ERROR, "cgroups", "pods")
def cfs_quota_still_enforced(context: AuditContext, cgroups: Cgroups, pods: Iterable[Pod]) -> Problem | None:
    """A running pod or container keeps a quota that the declaration lifts: any under `disabled`, or one with exclusive
    CPUs under `exclusive_exempt`. The kubelet's setting does not reach pods that already run."""
    mode = context.declaration.cfs_quota
    held = [(pod, level) for pod in pods for level in _exempt_levels(pod, mode) if level.bandwidth.quota_us is not None]
    if not held:
        if mode == "exclusive_exempt" and context.may_be_static:
            context.require_whole(KUBELET_STATE)
        return None
    held.sort(key=lambda each: -each[1].bandwidth.throttled_periods)
    return Problem(
        f"CFS quota is declared {mode}, but is still enforced on {counted(len({pod.uid for pod, _ in held}), 'pod')}.",
        [_quota_line(cgroups, pod, level) for pod, level in held],
        remedies.converge(context, "quota"),
    )


@check("pods-throttled", WARNING, "pods", "sample")
def pods_throttled(context: AuditContext, pods: Iterable[Pod], sample: Sample) -> Problem | None:
    """During the sample, a pod or container was throttled in at least 5% of its CFS periods."""
    throttled = [
        (pod, level, rise)
        for pod in pods
        for level in _levels(pod)
        if (rise := sample.throttling.get(level.cgroup))
        and 100 * rise.throttled_periods >= _THROTTLED_PERCENT * max(rise.periods, 1)
    ]
    if not throttled:
        return None
    throttled.sort(key=lambda each: -each[2].throttled_periods)
    return Problem(
        f"CFS quota throttled {counted(len({pod.uid for pod, _, _ in throttled}), 'pod')} in {sample.seconds:g} s.",
        [
            f"{_title(pod, level)}: {_counters(rise)}, for {rise.throttled_us // 1000} ms"
            for pod, level, rise in throttled
        ],
        "# Raise the CPU limits of these pods, or see what lifting quota would take:\n"
        + remedies.converge(context, "quota", "--check", "--diff", "-e", "coresplit_cfs_quota=disabled"),
    )


def _levels(pod: Pod) -> list[Pod | Container]:
    return [pod, *pod.workloads]


def _exempt_levels(pod: Pod, mode: str) -> list[Pod | Container]:
    if mode == "disabled":
        return _levels(pod)
    exclusive = [container for container in pod.containers if container.exclusive]
    return [pod, *exclusive] if mode == "exclusive_exempt" and exclusive else []


def _title(pod: Pod, level: Pod | Container) -> str:
    return pod.title if isinstance(level, Pod) else f"{pod.title}, container {level.name or level.id[:12]}"


def _counters(bandwidth: Bandwidth) -> str:
    return f"throttled in {bandwidth.throttled_periods} of {bandwidth.periods} periods"


def _quota_line(cgroups: Cgroups, pod: Pod, level: Pod | Container) -> str:
    bandwidth = level.bandwidth
    value = f"cpu.max is {bandwidth.quota_us} {bandwidth.period_us}"
    if not cgroups.unified:
        value = f"cpu.cfs_quota_us is {bandwidth.quota_us}"
    return f"{_title(pod, level)}: {value}, {_counters(bandwidth)}, in {level.cgroup}"
