# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about pod pools."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from ...._core.cpuset import CpuSet
from ...._core.findings import ERROR, INFO, WARNING, Problem, Unchecked, check
from ...._core.pods import Pod
from ...._core.wording import counted, some
from ...._host.audit_context import AuditContext
from ...._host.distributions.registry import distribution_of
from ...._host.evidence import cpuset_source
from ...._host.host import KUBELET_STATE
from ... import remedies
from .declared import asks_for_pools, wanted_pools
from .demand import platform_requests
from .patterns import matches
from .pins import other_writer
from .pools import Pools


def pools_of(context: AuditContext) -> Pools | None:
    return wanted_pools(context.host, context.declaration, context.layout, "coresplit_")


def containers_are_placed(context: AuditContext) -> bool:
    """Whether a container's part of its pod's CPUs is the kubelet's to choose, or another program's."""
    return context.may_be_static or bool(other_writer(context.host))


@check("pod-outside-pool", ERROR)
def pod_outside_pool(context: AuditContext) -> Problem | None:
    """Pools are declared, and a pod may run on other CPUs than its pool's, or cannot use all of them."""
    if not (pools := pools_of(context)):
        return None
    strays = [pod for pod in _running(context) if pod.cpus != pools.cpus_of(pod) or _is_narrowed(context, pod)]
    if not strays or not (tree := context.host.cgroups):
        return None
    evidence = []
    for pod in strays:
        place = pod if pod.cpus != pools.cpus_of(pod) else min(pod.containers, key=lambda each: len(each.cpus))
        source = cpuset_source(tree, place.cgroup)
        evidence.append(f"{pod.title} has CPUs {place.cpus}, and belongs on {pools.cpus_of(pod)}: {source}")
    message = f"{counted(len(strays), 'pod')} {'is' if len(strays) == 1 else 'are'} outside the declared pools."
    return Problem(message, evidence, remedies.converge(context, "pods"))


@check("pod-matches-two-pools", ERROR)
def pod_matches_two_pools(context: AuditContext) -> Problem | None:
    """A pod matches patterns of two pools. It stays on the application CPUs, and `converge` refuses the host."""
    if not (pools := pools_of(context)):
        return None
    conflicts = [conflict for pod in _running(context) if (conflict := pools.conflict(pod.namespace, pod.name))]
    if not conflicts:
        return None
    fix = "# Narrow a pattern in coresplit_platform_pods or coresplit_isolated_pods."
    return Problem("A pod runs in one pool, and the patterns give it two.", conflicts, fix)


@check("pool-pattern-unmatched", WARNING)
def pool_pattern_unmatched(context: AuditContext) -> Problem | None:
    """A pattern of a pool matches no running pod, so it may be misspelt. It is info for the default pattern."""
    if not (pools := pools_of(context)):
        return None
    pods, settings = _running(context), context.declaration.settings
    idle = [each for each in pools.patterns if not any(matches(each, pod.namespace, pod.name) for pod in pods)]
    if not idle:
        return None
    declared = {*settings.get("platform_pods", ()), *settings.get("isolated_pods", ())}
    return Problem(
        f"No running pod matches {some(idle)}.",
        [f"The pods here are in the namespaces {', '.join(sorted({pod.namespace for pod in pods})) or '(none)'}"],
        "# Check the spelling. A static pod's name ends with its node's, so write kube-system/etcd-*.",
        None if declared.intersection(idle) else INFO,
    )


@check("isolated-cpus-shared", WARNING)
def isolated_cpus_shared(context: AuditContext) -> Problem | None:
    """Two pods of the isolated pool may run on the same CPUs. The scheduler does not count those CPUs, so nothing
    else keeps them apart."""
    if not (pools := pools_of(context)):
        return None
    isolated = [pod for pod in _running(context) if pools.cpus_of(pod) <= context.layout.isolated]
    pairs = [(a, b, both) for a, b in combinations(isolated, 2) if (both := pools.cpus_of(a) & pools.cpus_of(b))]
    if not pairs:
        return None
    return Problem(
        f"Isolated CPUs {CpuSet.union(both for _a, _b, both in pairs)} are shared by more than one pod.",
        [f"{a.title} and {b.title} both have CPUs {both}" for a, b, both in pairs],
        "# Make coresplit_isolated_pods a map, with a pattern and CPUs of its own for each pod.",
    )


@check("platform-pod-requests", WARNING)
def platform_pod_requests(context: AuditContext) -> Problem | None:
    """The pods of the platform pool request more CPU than the platform has. It is info while they fit: the scheduler
    still takes their requests from Allocatable, though they do not run there."""
    if not (pools := pools_of(context)):
        return None
    _running(context)
    requests = platform_requests(context.host, pools, context.layout.platform)
    if not requests.total:
        return None
    evidence = [f"{title} requests {millicores}m" for title, millicores in requests.millicores.items()]
    if requests.exceed_platform:
        return Problem(str(requests), evidence, "# Raise coresplit_platform_cores, or narrow coresplit_platform_pods.")
    return Problem(str(requests), evidence, "# To give that room to applications, lower these pods' requests.", INFO)


@check("application-pool-exhausted", WARNING)
def application_pool_exhausted(context: AuditContext) -> Problem | None:
    """Under the `static` policy, pods have taken every application CPU for themselves. The other application pods
    cannot leave the pool, so they run on those exclusive CPUs."""
    if not pools_of(context):
        return None
    pods = _running(context)
    taken = CpuSet.union(pod.exclusive for pod in pods)
    if not context.layout.application <= taken:
        return None
    sharing = ((pod, each) for pod in pods for each in pod.workloads if not each.exclusive)
    intruders = [pod for pod, container in sharing if container.cpus & taken]
    if not intruders:
        return None
    return Problem(
        f"No application CPU is left to share, so {some(pod.title for pod in intruders)} may run on exclusive CPUs.",
        [f"{pod.title} has exclusive CPUs {pod.exclusive}" for pod in pods if pod.exclusive],
        "# Move a Guaranteed pod with whole CPUs to another node, or have the other pods request CPU.",
    )


@check("pools-not-in-effect", INFO)
def pools_not_in_effect(context: AuditContext) -> Problem | None:
    """Pools or their patterns are declared, and do nothing on this host: it places its own pods, it is an OpenStack
    compute host, or `coresplit_pod_placement` is not set."""
    settings = context.declaration.settings
    if asks_for_pools(settings) and not pools_of(context):
        cause = (
            f"{distribution_of(context.host).title} places its own pods"
            if context.host.traits.places_pods
            else "An OpenStack compute host keeps every pod on the platform CPUs"
        )
        return Problem(f"{cause}, so no pools are made here.", ["coresplit_pod_placement is pools"], "# Nothing to do.")
    unused = [f"coresplit_{name} is set" for name in ("platform_pods", "isolated_pods") if settings.get(name)]
    if unused and "pod_placement" not in settings:
        return Problem("Pods float, so their patterns do nothing.", unused, "# Set coresplit_pod_placement: pools.")
    return None


def _running(context: AuditContext) -> Sequence[Pod]:
    context.require("pods")
    if context.may_be_static:
        context.require_whole(KUBELET_STATE)
    pods = context.host.running_pods
    if pods and not any(pod.namespace for pod in pods):
        raise Unchecked("no log folder names a pod")
    return pods


def _is_narrowed(context: AuditContext, pod: Pod) -> bool:
    return not containers_are_placed(context) and any(each.cpus != pod.cpus for each in pod.workloads)
