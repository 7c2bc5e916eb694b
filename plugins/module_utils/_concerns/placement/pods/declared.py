# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From the variables of pod pools to the pools that a host should have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...._core.cpuset import CpuSet
from ...._core.declaration import Declaration
from ...._core.errors import Refusal, quoted
from ...._core.layout import Layout
from ...._core.option import Option, one_of
from ...._host.host import Host
from .patterns import read_pattern_map, read_patterns
from .pools import Pools

POOLS = "pools"


def _pattern_list(value: object, name: str) -> list[str]:
    return list(read_patterns(value, name))


def _isolated_pods(value: object, name: str) -> list[str] | dict[str, str]:
    if not isinstance(value, Mapping):
        return _pattern_list(value, name)
    return {pattern: str(cpus) for pattern, cpus in read_pattern_map(value, name).items()}


OPTIONS = {
    "pod_placement": one_of(
        ("floating", POOLS),
        "Where pods run. `floating` gives every pod the same CPUs. `pools` puts each on the platform, isolated or "
        "application CPUs, and needs cgroup v2 and the systemd driver.",
        default="floating",
        since="1.1.0",
    ),
    "platform_pods": Option(
        "list",
        _pattern_list,
        "Patterns of the pods for the platform CPUs: `NAMESPACE` or `NAMESPACE/NAME`, with globs.",
        default=["kube-system"],
        since="1.1.0",
    ),
    "isolated_pods": Option(
        "raw",
        _isolated_pods,
        "With pools, patterns of the pods for the isolated CPUs, or a map of pattern to some of those CPUs. A map may "
        "also give a pod vswitch CPUs, and it then gets the platform CPUs too.",
        default=[],
        since="1.1.0",
    ),
}
UNSET: Mapping[str, Any] = {name: option.default for name, option in OPTIONS.items()}


def asks_for_pools(settings: Mapping[str, Any]) -> bool:
    return settings.get("pod_placement") == POOLS


def platform_patterns(settings: Mapping[str, Any]) -> list[str]:
    return list(settings.get("platform_pods", UNSET["platform_pods"]))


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
