# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cpusets and drop-ins that put pods on their CPUs: all on one set, or each in its pool."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Mapping, Sequence

from ...._core.cgroups import Cgroups, ancestors, is_within
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.errors import Refusal, quoted
from ...._core.layout import Layout
from ...._host.distributions.registry import distribution_of
from ...._host.host import Host
from ...._host.kubelet.checkpoints import CPU_FILE
from ...._host.kubelet.state import Kubelet
from ...._host.pods import log_folder
from ..cpusets.confinement import (
    EXCEPTION,
    OWN_CPUS,
    OWN_WEIGHT,
    POOL_CPUS,
    SHARED_CPUS,
    Confinement,
    configured,
    drop_in,
    drop_in_path,
    unit_of,
)
from . import pool_file
from .pools import Pools, refuse_conflicts

LIMIT_DROP_IN = f"kubepods-.slice.d/{SHARED_CPUS}"  # How its path ends, under any root.
_QOS_LEVELS = ("burstable", "besteffort")


def confine_pods(cpus: CpuSet, cgroups: Cgroups, left: Collection[str], drop_ins: Mapping[str, str]) -> Confinement:
    """`left` are the cgroups whose cpusets are another's to write; `drop_ins` are our files as they stand."""
    online, current = cgroups.cpusets["/"].effective, configured(cgroups)
    by_systemd, was_pooled = is_by_systemd(cgroups), has_pools(drop_ins)
    result = Confinement(files={path: None for path in drop_ins if path.endswith(POOL_CPUS)})
    for root in pod_roots(cgroups):
        # A starting kubelet writes every CPU to its root, which fails on v1 under a narrower parent.
        # It also undoes any limit on that slice, so under systemd the root's children carry ours.
        wide = [*ancestors(root), *([root] if by_systemd else [])]
        result.update(_widened(wide, cgroups, drop_ins))
        for path in (path for path in current if is_within(path, root) and path not in wide):
            parent = posixpath.dirname(path)
            if (parent == root if by_systemd else path == root) or not cgroups.unified:
                # It carries the limit, or on v1 must fit its parent. A list that is left loses only what is outside.
                limit = cpus if path == root or parent == root else result.cpus.get(parent, cpus)
                if current[path] or path not in left:
                    result.cpus[path] = (current[path] & limit or limit) if path in left else limit
            elif path not in left and current[path] and (was_pooled or current[path] & online not in (cpus, online)):
                # Also a list that narrows nothing yet, as the static policy leaves: it would once pods are widened.
                result.cpus[path] = online
            if was_pooled and path.endswith(".slice"):
                result.forgotten.add(path)
        if by_systemd:
            result.files.update(_limit_drop_ins(root, None if cpus == online else cpus))
    result.files.update({path: None for path in drop_ins if path == pool_file.PATH or path.endswith(OWN_WEIGHT)})
    return result


def pool_pods(
    host: Host, pools: Pools, cgroups: Cgroups, left: Collection[str], drop_ins: Mapping[str, str]
) -> Confinement:
    """Each pod's own slice carries its pool, which no container can leave. All that is above it stays wide."""
    _refuse_unfit_host(host, cgroups)
    refuse_conflicts(pools, host.running_pods)
    online, current = cgroups.cpusets["/"].effective, configured(cgroups)
    by_slice = {pod.cgroup: pools.cpus_of(pod) for pod in host.pods or ()}
    result = Confinement(cpus=dict(by_slice))
    result.overrides = {path: cpus for path, cpus in by_slice.items() if cpus != pools.default}
    for root in pod_roots(cgroups):
        levels = [f"{root}/{_stem(root)}-{level}.slice" for level in _QOS_LEVELS]
        result.update(_widened([*ancestors(root), root], cgroups, drop_ins))
        result.cpus.update({path: online for path in levels if path in current})
        for path in (path for path in current if is_within(path, root) and path not in left):
            pool = next((by_slice[parent] for parent in ancestors(path) if parent in by_slice), None)
            if pool and current[path] and not pool <= current[path]:
                result.cpus[path] = online
        result.files.update({**_limit_drop_ins(root, None), **_default_drop_ins(root, pools.default)})
    result.files[pool_file.PATH] = pool_file_of(host, pools, cgroups).text()
    result.files.update({path: None for path in drop_ins if path.endswith(OWN_WEIGHT)})
    return result


def pool_file_of(host: Host, pools: Pools, cgroups: Cgroups) -> pool_file.PoolFile:
    checkpoint = f"{host.kubelet.root_dir if host.kubelet else Kubelet.root_dir}/{CPU_FILE}"
    return pool_file.PoolFile(pools, pod_roots(cgroups), log_folder(host.kubelet), checkpoint)


def has_pools(drop_ins: Collection[str]) -> bool:
    return any(path.endswith(POOL_CPUS) for path in drop_ins)


def has_limit(drop_ins: Collection[str]) -> bool:
    return any(path.endswith(LIMIT_DROP_IN) for path in drop_ins)


def is_by_systemd(cgroups: Cgroups) -> bool:
    return cgroups.unified and cgroups.driver != "cgroupfs"


def pod_roots(cgroups: Cgroups) -> tuple[str, ...]:
    """Before the kubelet's first start there is no root to read, and its default name is the best guess."""
    return cgroups.pod_roots or (("/kubepods.slice",) if is_by_systemd(cgroups) else ())


def outlives_kubelet_start(cgroups: Cgroups) -> bool:
    return cgroups.unified and cgroups.driver == "systemd"


def can_limit(host: Host) -> bool:
    """Only cgroup v2 takes a container's list that exceeds its pod's, and only systemd gives a new pod a limit."""
    containers = ((pod, each) for pod in host.pods or () for each in pod.containers)
    are_inside = all(each.cgroup.startswith(pod.cgroup) for pod, each in containers)
    return host.cgroups is not None and is_by_systemd(host.cgroups) and are_inside and not host.traits.places_pods


def static_limit(host: Host, layout: Layout, reserved: CpuSet, strict: bool) -> CpuSet:
    """Under the static policy the kubelet shares its reserved CPUs with pods. This keeps them off the dedicated ones.

    `reserved` and `strict` are the kubelet's. Any CPU that it does not reserve, it may give to one container.
    """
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


def _refuse_unfit_host(host: Host, tree: Cgroups) -> None:
    if host.traits.places_pods:
        raise Refusal(
            f"{distribution_of(host).title} places its own pods, so pools would fight it. Leave pools out here."
        )
    if not tree.unified:
        raise Refusal(
            f"Pod pools need cgroup v2, and this host has {tree.version}, where a container's cpuset must be written "
            "with its pod's. Boot it with systemd.unified_cgroup_hierarchy=1, or leave its pods floating."
        )
    # Before the first start there are no pods' cgroups to tell by.
    driver = tree.driver or (host.kubelet and host.kubelet.settings.values.get("cgroupDriver"))
    if driver and driver != "systemd":
        raise Refusal(
            f"Pod pools need the systemd cgroup driver, and this kubelet uses {quoted(driver)}, where nothing gives a "
            "new pod its CPUs. Drain the node and set the systemd driver in the kubelet and the runtime, or leave "
            "its pods floating."
        )
    for pod in host.pods or ():
        if any(not each.cgroup.startswith(pod.cgroup) for each in pod.containers):
            raise Refusal(
                f"Pod pools need the systemd cgroup driver in the runtime too: it keeps the containers of {pod.title} "
                "outside the pod's slice. Drain the node and set SystemdCgroup = true, or leave its pods floating."
            )


def _widened(paths: Sequence[str], cgroups: Cgroups, drop_ins: Mapping[str, str]) -> Confinement:
    online, current = cgroups.cpusets["/"].effective, configured(cgroups)
    result = Confinement(cpus={path: online for path in paths if path in current})
    for path, unit in ((path, unit) for path in paths if is_by_systemd(cgroups) and (unit := unit_of(path))):
        # Whatever narrowed it may be a drop-in, which the next reload would apply again.
        if (current.get(path) or online) != online or drop_in_path(unit, OWN_CPUS) in drop_ins:
            result.files[drop_in_path(unit, OWN_CPUS)] = drop_in(unit, online)
    return result


def _limit_drop_ins(root: str, cpus: CpuSet | None) -> dict[str, str | None]:
    """One drop-in for the QoS slices and Guaranteed pods. Deeper slices match it too, and inherit instead."""
    stem = _stem(root)
    texts = {f"{stem}-{level}-.slice": EXCEPTION if cpus else None for level in _QOS_LEVELS}
    texts = {f"{stem}-.slice": drop_in(root, cpus) if cpus else None, **texts}
    return {drop_in_path(unit, SHARED_CPUS): text for unit, text in texts.items()}


def _default_drop_ins(root: str, cpus: CpuSet) -> dict[str, str]:
    """One drop-in for every pod's slice, so that a pod is born on these CPUs. The QoS slices are taken out."""
    stem = _stem(root)
    texts = {f"{stem}-.slice": drop_in(root, cpus), **{f"{stem}-{level}.slice": EXCEPTION for level in _QOS_LEVELS}}
    return {drop_in_path(unit, POOL_CPUS): text for unit, text in texts.items()}


def _stem(root: str) -> str:
    return posixpath.basename(root).removesuffix(".slice")
