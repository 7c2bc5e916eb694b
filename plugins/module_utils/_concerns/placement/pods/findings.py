# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Findings about the CPUs that pods may run on."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...._core.cgroups import QOS_LEVELS, Cgroups, ancestors
from ...._core.cpuset import CpuSet
from ...._core.findings import ERROR, INFO, WARNING, Problem, Unchecked, check
from ...._core.masks import InheritedMask
from ...._core.pods import Pod, with_partitions
from ...._core.quantity import cores
from ...._core.wording import counted, some
from ...._host.audit_context import AuditContext
from ...._host.distributions.registry import POD_ROOTS
from ...._host.evidence import cpuset_source, setting_lines
from ...._host.host import KUBELET_STATE, THREADS
from ...._host.kubelet.state import Kubelet
from ...._host.partitions import without_partitions
from ... import remedies
from .confine import can_limit
from .declared import platform_patterns
from .pins import other_writer, pinned_to_platform
from .pool_findings import containers_are_placed, pools_of

_STRICT_SINCE = (1, 32)


@dataclass(frozen=True)
class _Place:
    """A cgroup that a pod runs in, or with no pod, one that new pods start in."""

    cgroup: str
    cpus: CpuSet
    pod: str = ""


@check("pods-confined-to-platform", ERROR, "cgroups")
def pods_confined_to_platform(context: AuditContext, cgroups: Cgroups) -> Problem | None:
    """Pods can use only the platform's CPUs, by a cpuset, an inherited thread mask, or a mask of exactly those CPUs on
    a whole container. On an OpenStack compute host that is right, and under the `static` policy so is a narrow
    shared pool."""
    layout = context.layout
    if not layout.pods & layout.application:
        return None
    traps = _traps(context)
    places = [
        place for place in _places(context, cgroups, not containers_are_placed(context)) if _within(place.cpus, traps)
    ]
    masks = [each for each in _pod_masks(context, context.trapping_masks) if each.pod and _within(each.mask, traps)]
    if pools := pools_of(context):  # The platform and isolated pools are there on purpose.
        pooled = {pod.title for pod in context.host.pods or () if not pools.cpus_of(pod) & layout.application}
        places = [place for place in places if place.pod not in pooled]
        masks = [each for each in masks if each.pod and each.pod.title not in pooled]
    if not places and not masks:
        context.require("processes")
        context.require_whole(THREADS)
        return None
    if context.declaration.openstack is None and context.groups and context.groups.vms:
        raise Unchecked("VMs run here, and no label says whether the host is an OpenStack compute node")
    used = CpuSet.union([*(place.cpus for place in places), *(each.mask for each in masks)])
    return Problem(
        f"Pods are confined to CPUs {used}, and cannot use application CPUs {layout.application - used}.",
        _place_lines(cgroups, places) + _mask_lines(masks),
        remedies.live_fix(context, "pods"),
    )


@check("pod-mask-inherited", ERROR, "cgroups", "processes")
def pod_mask_inherited(context: AuditContext, *_: object) -> Problem | None:
    """Containers carry the thread mask of a pinned runtime or of PID 1. From Linux 6.2, a wider cpuset does not free
    them. It is a warning while only the runtime is pinned."""
    masks = _pod_masks(context, context.inherited_masks)
    if not masks:
        context.require_whole(THREADS)
        return None
    pods = {each.pod.uid for each in masks if each.pod}
    who = f"Threads of {counted(len(pods), 'pod')} carry" if pods else "New containers will inherit"
    return Problem(
        f"{who} a mask that is narrower than their cpuset.",
        _mask_lines(masks),
        remedies.live_fix(context, "pods"),
        None if pods else WARNING,
    )


@check("pods-on-vswitch", ERROR, "cgroups")
def pods_on_vswitch(context: AuditContext, cgroups: Cgroups) -> Problem | None:
    """Pods may run on vswitch or isolated CPUs. Under the `static` policy on cgroup v1, or with the cgroupfs driver,
    only strict reservation keeps them off."""
    layout, declaration, kubelet = context.layout, context.declaration, context.host.kubelet
    are_assigned = context.host.traits.assigns_isolated and context.may_be_static
    kept = layout.vswitch if are_assigned else layout.vswitch | layout.isolated
    if not kept or pools_of(context):
        return None
    places = [place for place in _occupied(context, cgroups) if place.cpus & kept]
    if not places:
        return None
    message = f"Pods may run on vswitch or isolated CPUs {CpuSet.union(place.cpus for place in places) & kept}."
    evidence = _place_lines(cgroups, places)
    if declaration.cpu_manager_policy != "static":
        return Problem(message, evidence, remedies.live_fix(context, "pods"))
    if kubelet:
        evidence = setting_lines(kubelet.settings, "cpuManagerPolicyOptions") + evidence
    if declaration.strict_reservation:
        return Problem(message, evidence, remedies.kubelet_fix(context))
    if can_limit(context.host):
        is_reserved = kubelet is not None and kept <= kubelet.settings.reserved_cpus
        fix = remedies.converge(context, "pods") if is_reserved else remedies.kubelet_fix(context)
        return Problem(message, evidence, fix)
    if kubelet and kubelet.version and kubelet.version < _STRICT_SINCE:
        return Problem(message, evidence, "# Upgrade the kubelet to 1.32 or later, or use the policy none.")
    return Problem(message, evidence, remedies.converge(context, "kubelet", "-e", "coresplit_strict_reservation=true"))


@check("cpusets-left-alone", INFO, "cgroups")
def cpusets_left_alone(context: AuditContext, cgroups: Cgroups) -> Problem | None:
    """Another program, such as the DRA CPU driver or an NRI resource policy, gives containers their cpusets. Those
    are neither judged nor widened."""
    if context.may_be_static or not (writer := other_writer(context.host)):
        return None
    containers = ((pod, each) for pod in context.host.pods or () for each in pod.workloads)
    places = [_Place(each.cgroup, each.cpus, pod.title) for pod, each in containers if each.cpus != pod.cpus]
    message = f"Containers get their cpusets from {writer}, so those are left alone."
    return Problem(message, _place_lines(cgroups, places), "# Nothing to do.") if places else None


@check("pod-cpus-differ", WARNING, "cgroups")
def pod_cpus_differ(context: AuditContext, cgroups: Cgroups) -> Problem | None:
    """A cpuset keeps pods off some application CPUs or, on an OpenStack compute host, lets them onto the CPUs that
    are for VMs."""
    layout, traps = context.layout, _traps(context)
    if pools_of(context):
        return None
    if layout.pods & layout.application:
        places = _places(context, cgroups, not containers_are_placed(context))
        wanted = layout.application - context.host.topology.boot_isolated
        places = [place for place in places if wanted - place.cpus and not _within(place.cpus, traps)]
        message = f"Pods cannot use application CPUs {CpuSet.union(wanted - place.cpus for place in places)}."
    else:
        places = [place for place in _occupied(context, cgroups) if place.cpus & layout.application]
        message = f"Pods may run on CPUs {layout.application}, which this OpenStack compute host keeps for VMs."
    return Problem(message, _place_lines(cgroups, places), remedies.live_fix(context, "pods")) if places else None


@check("allocatable-exceeds-pod-cpus", WARNING, "cgroups", "kubelet", "memory")
def allocatable_exceeds_pod_cpus(
    context: AuditContext, cgroups: Cgroups, kubelet: Kubelet, _: object
) -> Problem | None:
    """The scheduler is offered more CPUs than pods can run on. It is info on an OpenStack compute host, where a label
    never changes Allocatable."""
    context.require_settings("reservedSystemCPUs")
    if context.current is None:
        raise Unchecked("the current Allocatable is not known")
    places = _places(context, cgroups, containers=False)
    usable = CpuSet.union(place.cpus for place in places)
    if context.current.millicores <= 1000 * len(usable):
        return None
    message = f"Allocatable is {cores(context.current.millicores)} CPUs, but pods can use {len(usable)}: {usable}."
    evidence = setting_lines(kubelet.settings, "reservedSystemCPUs") + _place_lines(cgroups, places)
    if context.layout.pods & context.layout.application:
        return Problem(message, evidence, remedies.converge(context, "pods"))
    return Problem(message, evidence, f"# Keep the CPU requests of this node's pods under {len(usable)}.", INFO)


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


def _traps(context: AuditContext) -> list[CpuSet]:
    """The platform's CPUs as declared, and as the host has them: an audit needs no declaration."""
    host, layout = context.host, context.layout
    actual = [process.cpus for process in host.processes or () if process.pid == 1]
    if host.cgroups and "/system.slice" in host.cgroups.cpusets:
        actual.append(host.cgroups.cpusets["/system.slice"].effective)
    partitioned = CpuSet.union(pod.partitioned for pod in host.pods or ())
    actual = [without_partitions(cpus, partitioned, host.topology.online) for cpus in actual]
    return [layout.reserved, *(cpus for cpus in actual if 2 * len(cpus) <= len(host.topology.online))]


def _within(cpus: CpuSet, traps: Iterable[CpuSet]) -> bool:
    return any(cpus <= trap for trap in traps)


def _places(context: AuditContext, cgroups: Cgroups, containers: bool) -> list[_Place]:
    """Where new pods start, then where each pod runs: in its containers' cgroups, or in its own."""
    if len(cgroups.cpusets) == 1:
        raise Unchecked("no cpusets were found")
    traits = context.host.traits
    roots = cgroups.pod_roots or [root for root in POD_ROOTS if root in cgroups.cpusets]
    places, partitioned = [], CpuSet.union(pod.partitioned for pod in context.host.pods or ())
    for root in roots:
        # The kubelet resets the root to all CPUs, so it is the level below that holds pods in.
        levels = [path for path in cgroups.cpusets if path.endswith(QOS_LEVELS) and posixpath.dirname(path) == root]
        for path in levels or [root]:
            nearest = next((each for each in (path, *ancestors(path)) if each in cgroups.cpusets), "/")
            places.append(_Place(path, with_partitions(cgroups, nearest, partitioned)))
    patterns = platform_patterns(context.declaration.settings)
    at_home = {pod.uid for pod in pinned_to_platform(context.host, context.layout.platform, patterns) if containers}
    for pod in context.host.pods or ():
        inner = pod.workloads if containers else []
        if pod.uid in at_home:
            inner = [each for each in inner if each.cpus == pod.cpus]
            if not inner:
                continue
        places += [_Place(each.cgroup, each.cpus, pod.title) for each in inner or (pod,)]
    places = [place for place in places if place.cpus and not place.cgroup.startswith(traits.platform_pod_roots)]
    if not places:
        raise Unchecked("no pod cgroups were found")
    return places


def _occupied(context: AuditContext, cgroups: Cgroups) -> list[_Place]:
    """The places that say how far pods reach. Under `static`, all that is above a container is wide on purpose."""
    places = _places(context, cgroups, containers=True)
    if context.may_be_static:
        containers = {container.cgroup for pod in context.host.pods or () for container in pod.containers}
        return [place for place in places if place.cgroup in containers]
    return places


def _pod_masks(context: AuditContext, masks: Iterable[InheritedMask]) -> list[InheritedMask]:
    # A sandbox runs nothing, and a distribution may pin each to CPU 0.
    pods = context.layout.pods
    return [each for each in masks if pods - each.mask and each.process.name != "pause"]


def _place_lines(cgroups: Cgroups, places: Iterable[_Place]) -> list[str]:
    groups: dict[tuple[str, CpuSet], list[str]] = {}
    for place in places:
        groups.setdefault((cpuset_source(cgroups, place.cgroup), place.cpus), []).append(place.pod)
    return [
        f"{source}, which gives CPUs {cpus} to {some(filter(None, pods)) or 'new pods'}"
        for (source, cpus), pods in groups.items()
    ]


def _mask_lines(masks: Iterable[InheritedMask]) -> list[str]:
    """The runtime first, since it is the cause."""
    return [
        f"{each.process.title}{f' of {each.pod.title}' if each.pod else ''} has the mask {each.mask} "
        f"on {counted(len(each.tids), 'thread')}"
        for each in sorted(masks, key=lambda each: (each.pod is not None, each.process.pid))
    ]
