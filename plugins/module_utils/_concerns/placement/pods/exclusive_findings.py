# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the CPUs that the kubelet has given to one container alone."""

from __future__ import annotations

from collections.abc import Sequence

from ...._core.cgroups import Cgroups
from ...._core.findings import ERROR, WARNING, Problem, check
from ...._core.pods import Pod
from ...._core.wording import counted
from ...._host.audit_context import AuditContext
from ...._host.evidence import cpuset_source
from ...._host.host import KUBELET_STATE
from ... import remedies


@check("exclusive-cpus-unreachable", ERROR, "cgroups", "pods")
def exclusive_cpus_unreachable(context: AuditContext, cgroups: Cgroups, pods: Sequence[Pod]) -> Problem | None:
    """A container's exclusive CPUs lie outside its pod's cpuset, so the kernel runs it elsewhere and they stay idle.
    It is a warning where only the container's own cpuset lacks them, as for a few seconds after a kubelet start."""
    online = context.host.topology.online
    lacking = [
        (pod, container, missing)
        for pod in pods
        for container in pod.containers
        if container.cpus and (missing := (container.exclusive & online) - container.cpus)
    ]
    if not lacking:
        if context.may_be_static:
            context.require_whole(KUBELET_STATE)
        return None
    evidence = [
        f"{pod.title} has exclusive CPUs {container.exclusive} and runs on {container.cpus}: "
        + cpuset_source(cgroups, pod.cgroup if missing - pod.cpus else container.cgroup)
        for pod, container, missing in lacking
    ]
    message = f"The exclusive CPUs of {counted(len(lacking), 'container')} are out of reach."
    if any(missing - pod.cpus for pod, _, missing in lacking):
        return Problem(message, evidence, remedies.live_fix(context, "pods"))
    fix = "# If this lasts, recreate the pod: the CPU manager does not read cpusets back."
    return Problem(message, evidence, fix, WARNING)
