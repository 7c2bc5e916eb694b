# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Under the static policy the kubelet shares its reserved CPUs with pods. This keeps them off the dedicated ones."""

from __future__ import annotations

from ...._core.cgroups import Cgroups
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Refusal
from ...._core.layout import Layout
from ...._host.host import Host
from .confine import is_by_systemd


def can_limit(host: Host) -> bool:
    """Only cgroup v2 takes a container's list that exceeds its pod's, and only systemd gives a new pod a limit."""
    containers = ((pod, each) for pod in host.pods or () for each in pod.containers)
    are_inside = all(each.cgroup.startswith(pod.cgroup) for pod, each in containers)
    return host.cgroups is not None and is_by_systemd(host.cgroups) and are_inside and not host.traits.places_pods


def static_limit(host: Host, layout: Layout, reserved: CpuSet, strict: bool) -> CpuSet:
    """`reserved` and `strict` are the kubelet's. Any CPU that it does not reserve, it may give to one container."""
    dedicated = (layout.vswitch | layout.isolated) & reserved
    return host.topology.online - (dedicated if can_limit(host) and not strict else NO_CPUS)


def assignable(host: Host) -> CpuSet:
    """The CPUs that the running kubelet has given, or may give, to one container alone."""
    reserved = host.kubelet.settings.reserved_cpus if host.kubelet else NO_CPUS
    return CpuSet.union([host.topology.online - reserved, *(pod.exclusive for pod in host.pods or ())])


def open_now(host: Host, tree: Cgroups) -> CpuSet:
    """The CPUs of the pod roots' children, which carry the limit."""
    children = (cpuset for path, cpuset in tree.cpusets.items() if path.rpartition("/")[0] in tree.pod_roots)
    online = host.topology.online
    return CpuSet.union(cpuset.configured & online or online for cpuset in children) or online


def refuse_out_of_reach(host: Host, cpus: CpuSet) -> None:
    online = host.topology.online
    if cpus != online and not can_limit(host):
        raise Refusal(
            f'Pods cannot be confined to "{cpus}": under the static policy the kubelet places them on any CPU, and '
            f'only cgroup v2 with the systemd driver can limit that. Give "{online}", and use strict_reservation to '
            "keep them off the reserved CPUs."
        )
    if missing := (assignable(host) & online) - cpus:
        raise Refusal(
            f'Pods cannot be confined to "{cpus}": under the static policy the kubelet may give CPUs {missing} to a '
            f'container. Give "{cpus | missing}", or reserve those CPUs first.'
        )
