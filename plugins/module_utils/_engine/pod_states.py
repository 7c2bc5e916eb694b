# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Each pod's state. The controller compares two of these, to tell what a run's steps did to the pods."""

from __future__ import annotations

from dataclasses import asdict

from .._core.cgroups import ancestors
from .._core.cpuset import NO_CPUS
from .._core.pods import Pod, PodStatus
from .._host.host import Host
from .._host.pods import log_folder, read_pod_names, read_static_specs
from .._system.machine import Machine

_SETTLED_SECONDS = 600  # After so long, the kubelet too forgets that a container was crashing.
_TICKS = 100  # In a second, as /proc counts them.


def describe_pod_states(machine: Machine, host: Host) -> dict[str, object] | None:
    """None where pods cannot be seen."""
    if host.pods is None or not host.kubelet:
        return None
    statuses, logs = host.node.statuses if host.node else {}, log_folder(host.kubelet)
    pods = {pod.uid: pod for pod in host.pods}
    # A pod that has failed has no cgroup, but keeps its logs until it is deleted.
    for uid, (namespace, name) in read_pod_names(machine, logs).items():
        pods.setdefault(uid, Pod(uid, namespace, name, "", "", NO_CPUS))
    stopped = [pod for pod in pods.values() if pod.static and not _running(pod)]
    defined, young = read_static_specs(machine, stopped, host.kubelet), _young_cgroups(machine, host)
    states = {
        uid: {
            "namespace": pod.namespace,
            "name": pod.name,
            "static": pod.static,
            "containers": _running(pod),
            "crashing": _is_crashing(machine, logs, pod, statuses.get(uid), young),
            "awaited": uid in defined,  # A static pod that does not run, though its manifest is there.
        }
        for uid, pod in pods.items()
    }
    listed = bool(host.node and host.node.pods is not None)
    return {
        "pods": states,
        "statuses": {uid: asdict(each) for uid, each in statuses.items()} if listed else None,
        "kubelet_pid": host.kubelet.pid,
    }


def _running(pod: Pod) -> dict[str, str]:
    return {each.id: each.name for each in pod.workloads}


def _young_cgroups(machine: Machine, host: Host) -> set[str]:
    """Those whose oldest process started a short while ago."""
    uptime = (machine.value("/proc/uptime") or "").partition(".")[0]
    if not uptime.isdecimal():
        return set()
    young: set[str] = set()
    old: set[str] = set()
    for process in host.processes or ():
        is_young = int(uptime) - process.started // _TICKS < _SETTLED_SECONDS
        (young if is_young else old).update((process.cpuset, *ancestors(process.cpuset)))
    return young - old


def _is_crashing(machine: Machine, logs: str, pod: Pod, status: PodStatus | None, young: set[str]) -> bool:
    """Whether a container was restarted a short while ago. Its log is named by the number of its restarts."""
    fresh = [each for each in pod.workloads if each.cgroup in young]
    if status and status.restarts:
        return bool(fresh)
    folders = (f"{logs}/{pod.namespace}_{pod.name}_{pod.uid}/{each.name}" for each in fresh if each.name)
    return any(not log.startswith("0.") for folder in folders for log in machine.entries(folder))
