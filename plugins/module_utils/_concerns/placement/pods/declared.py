# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From the variables of pod pools to the pools that a host should have."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...._core import inputs
from ...._core.cpuset import CpuSet
from ...._core.declaration import Declaration, Reader
from ...._core.errors import Refusal, quoted
from ...._core.layout import Layout
from ...._host.host import Host
from .patterns import read_pattern_map, read_patterns
from .pools import Pools

POOLS = "pools"
_PLATFORM_PODS = ("kube-system",)


def _pattern_list(value: object, name: str) -> list[str]:
    return list(read_patterns(value, name))


def _isolated_pods(value: object, name: str) -> list[str] | dict[str, str]:
    if not isinstance(value, Mapping):
        return _pattern_list(value, name)
    return {pattern: str(cpus) for pattern, cpus in read_pattern_map(value, name).items()}


OPTIONS: Mapping[str, Reader] = {
    "pod_placement": partial(inputs.choice, choices=("floating", POOLS)),
    "platform_pods": _pattern_list,
    "isolated_pods": _isolated_pods,
}
UNSET: Mapping[str, object] = {"pod_placement": "floating", "platform_pods": list(_PLATFORM_PODS), "isolated_pods": []}


def asks_for_pools(settings: Mapping[str, Any]) -> bool:
    return settings.get("pod_placement") == POOLS


def platform_patterns(settings: Mapping[str, Any]) -> list[str]:
    return list(settings.get("platform_pods", _PLATFORM_PODS))


def wanted_pools(host: Host, declaration: Declaration, layout: Layout, prefix: str = "") -> Pools | None:
    """None where pods float, stay on platform cores for OpenStack's sake, or are placed by the platform."""
    settings = declaration.settings
    if not asks_for_pools(settings) or declaration.openstack or host.traits.places_pods:
        return None
    platform = dict.fromkeys(platform_patterns(settings), layout.platform)
    isolated = _isolated(settings.get("isolated_pods", ()), layout, prefix)
    for pattern in platform.keys() & isolated.keys():
        raise Refusal(
            f"{prefix}platform_pods and {prefix}isolated_pods both have {quoted(pattern)}, and a pod runs in one pool. "
            "Take it out of one."
        )
    return Pools(layout.application, {**platform, **isolated})


def _isolated(given: Any, layout: Layout, prefix: str) -> dict[str, CpuSet]:
    if given and not (layout.isolated or (layout.vswitch and isinstance(given, Mapping))):
        raise Refusal(
            f"{prefix}isolated_pods {quoted(given)} has nowhere to run: the host has no isolated CPUs. "
            f"Set {prefix}isolated_cores or {prefix}isolated_cpus, or set {prefix}isolated_pods to []."
        )
    if not isinstance(given, Mapping):
        return dict.fromkeys(given, layout.isolated)
    parts = {pattern: CpuSet.parse(cpus) for pattern, cpus in given.items()}
    for pattern, cpus in parts.items():
        if outside := cpus - layout.isolated - layout.vswitch:
            raise Refusal(
                f'{prefix}isolated_pods[{quoted(pattern)}] "{cpus}" has CPU {outside}, which is not isolated'
                f'{" or for the vswitch" if layout.vswitch else ""}. Choose from "{layout.isolated | layout.vswitch}".'
            )
    # A switch pins its poll threads to the vswitch CPUs, and its other threads need somewhere else to run.
    return {pattern: cpus | layout.platform if cpus & layout.vswitch else cpus for pattern, cpus in parts.items()}
