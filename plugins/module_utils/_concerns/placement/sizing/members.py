# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which pods belong to the platform."""

from __future__ import annotations

import contextlib

from ...._core.cgroups import is_within
from ...._core.declaration import Declaration
from ...._core.errors import Refusal
from ...._core.layout import Layout
from ...._core.pods import Pod
from ...._host.host import Host
from ..pods.declared import asks_for_pools, platform_patterns, wanted_pools
from ..pods.patterns import matches


def platform_pods(host: Host, declaration: Declaration, layout: Layout) -> list[Pod]:
    """A pod with exclusive CPUs has its own, whatever its name."""
    pods = [pod for pod in host.running_pods if not pod.exclusive]
    if declaration.openstack:
        return pods
    with contextlib.suppress(Refusal):  # The plan reports patterns that cannot be used.
        if pools := wanted_pools(host, declaration, layout):
            return [pod for pod in pods if pools.cpus_of(pod) == layout.platform]
    patterns, roots = platform_patterns(declaration.settings), host.traits.platform_pod_roots
    return [
        pod
        for pod in pods
        if any(matches(each, pod.namespace, pod.name) for each in patterns)
        or any(is_within(pod.cgroup, root) for root in roots)
    ]


def confines_pods(host: Host, declaration: Declaration) -> bool:
    """Whether platform pods have only the platform CPUs. If not, they cannot make the platform too small."""
    return bool(declaration.openstack) or asks_for_pools(declaration.settings) or host.traits.places_pods
