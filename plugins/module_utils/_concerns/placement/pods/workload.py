# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What cgroup_cpuset makes of `workload: pods`."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ...._core.cgroups import Cgroups
from ...._core.cpuset import CpuSet
from ...._core.errors import Refusal, quoted
from ...._host.distributions.registry import distribution_of
from ...._host.host import Host
from ...._host.kubelet.checkpoints import CPU_FILE
from ...._host.kubelet.state import Kubelet
from ...._host.pods import log_folder
from ..cpusets.confinement import OWN_WEIGHT, Confinement
from . import pool_file
from .confine import confine_pods, pod_roots, pool_pods
from .pools import Pools, refuse_conflicts


def floating(tree: Cgroups, cpus: CpuSet, left: Collection[str], ours: Mapping[str, str]) -> Confinement:
    """`left` are the cgroups whose cpusets are another's to write. `ours` are our files as they stand."""
    result = confine_pods(cpus, tree, left, ours)
    result.files.update({path: None for path in ours if path == pool_file.PATH or path.endswith(OWN_WEIGHT)})
    return result


def pooled(host: Host, tree: Cgroups, pools: Pools, left: Collection[str], ours: Mapping[str, str]) -> Confinement:
    _refuse_unfit_host(host, tree)
    refuse_conflicts(pools, (pod for pod in host.pods or () if pod.containers))
    roots, kubelet = pod_roots(tree), host.kubelet
    result = pool_pods(pools, host.pods or (), tree, left, ours)
    checkpoint = f"{kubelet.root_dir if kubelet else Kubelet.root_dir}/{CPU_FILE}"
    result.files[pool_file.PATH] = pool_file.PoolFile(pools, roots, log_folder(kubelet), checkpoint).text()
    result.files.update({path: None for path in ours if path.endswith(OWN_WEIGHT)})
    return result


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
