# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The cpusets and thread masks that someone chose for a pod, and which of them a change would undo."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ...._core.cgroups import Cgroups, ancestors, is_pod_or_below, is_within
from ...._core.cpuset import NO_CPUS, CpuSet
from ...._core.masks import chosen_masks, inherited_masks
from ...._core.pods import Container, Pod
from ...._core.wording import some
from ...._host.host import Host, is_static
from ...._host.kubelet.state import Kubelet
from ...._system.bandwidth import NESTED
from ...._system.machine import Machine
from ..cpusets.confinement import allowed_by, configured
from .confine import LIMIT_DROP_IN, has_pools
from .patterns import matches

# The programs beside the kubelet that give containers their cpusets. Their work is left alone.
_DRA_DRIVER = "the DRA CPU driver"
# By process name, which /proc cuts to 15 characters. NRI's socket is no sign: containerd 2 always has one.
_PROGRAMS = {
    "dracpu": _DRA_DRIVER,
    "nri-resource-po": "an NRI resource policy",
    "cri-resmgr": "CRI Resource Manager",
    "koordlet": "Koordinator",
    "katalyst-agent": "Katalyst",
}


@dataclass(frozen=True)
class Pin:
    pod: Pod
    holder: str  # For people: a container, a thread or a cgroup.
    cgroup: str
    cpus: CpuSet
    polls: bool = False

    def __str__(self) -> str:
        return f"{self.holder} is pinned to CPUs {self.cpus}"


def cgroups_of(container: Container, tree: Cgroups) -> list[str]:
    """Those that the runtime writes. crun runs a container in a child of its scope."""
    return [path for path in (container.cgroup, container.cgroup + NESTED) if path in tree.cpusets]


def inner_pins(host: Host, tree: Cgroups) -> list[Pin]:
    """The cpusets that a container has made inside itself, which are its own."""
    owners = {path: pod for pod in host.pods or () for each in pod.containers for path in cgroups_of(each, tree)}
    current, pins = configured(tree), []
    for path, cpus in current.items():
        pod = next((owners[each] for each in ancestors(path) if each in owners), None) if cpus else None
        # On v1 every cpuset needs a list, and one that copied its parent's has chosen nothing.
        if pod and path not in owners and (tree.unified or cpus != current[posixpath.dirname(path)]):
            pins.append(Pin(pod, f"the cgroup {posixpath.basename(path)}", path, cpus))
    return pins


def cpuset_pins(host: Host, tree: Cgroups, drop_ins: Mapping[str, str]) -> Iterator[Pin]:
    """The cpusets of pods and containers that come neither from us nor from a cgroup above the pod."""
    current = configured(tree)
    given = {NO_CPUS, *_lists_above_pods(tree), *_our_lists(host, drop_ins)}
    is_pooled = has_pools(drop_ins)
    for pod in host.pods or ():
        if not is_pooled and current.get(pod.cgroup, NO_CPUS) not in given:
            yield Pin(pod, "its cgroup", pod.cgroup, current[pod.cgroup])
        for container in pod.containers:
            holder = f"container {container.name or container.id[:12]}"
            paths = (path for path in cgroups_of(container, tree) if current[path] not in given)
            yield from (Pin(pod, holder, path, current[path]) for path in paths)


def thread_pins(host: Host, tree: Cgroups, trap: CpuSet) -> Iterator[Pin]:
    """A mask that was inherited from the runtime is no choice, and neither is a whole container's mask of `trap`."""
    processes, pods, isolated = host.processes or (), host.pods or (), host.topology.boot_isolated
    trapped = (tid for each in inherited_masks(processes, pods, tree, isolated, trap=trap) for tid in each.tids)
    for pod, process, mask in chosen_masks(processes, pods, tree, isolated, trapped):
        thread = next((each for each in process.pinned if each.cpus == mask), None)
        holder = f"thread {thread.name} of {process.name}" if thread and thread.tid != process.pid else process.name
        yield Pin(pod, holder, process.cpuset, mask, polls=thread is not None and thread.polls)


def undone_pins(
    host: Host, tree: Cgroups, wanted: Mapping[str, CpuSet], drop_ins: Mapping[str, str], trap: CpuSet
) -> list[Pin]:
    """What would lose a CPU that it is pinned to, or have its cpuset written over, if cgroups were given `wanted`."""
    if not wanted:
        return []
    containers = _containers(host, tree)

    def is_the_users(pin: Pin) -> bool:
        """The static policy's shared pool is no pin."""
        container = containers.get(pin.cgroup)
        return container is None or not (container.sandbox or (is_static(host) and not container.exclusive))

    def loses_a_cpu(pin: Pin) -> bool:
        return bool((pin.cpus & _allowed(pin.cgroup, tree, {})) - _allowed(pin.cgroup, tree, wanted))

    cpusets = [pin for pin in cpuset_pins(host, tree, drop_ins) if is_the_users(pin)]
    written = [pin for pin in cpusets if pin.cgroup in wanted and _is_worth_keeping(pin, host, drop_ins, trap)]
    return [
        *(pin for pin in cpusets if loses_a_cpu(pin) or pin in written),
        *filter(loses_a_cpu, (*inner_pins(host, tree), *thread_pins(host, tree, trap))),
    ]


def pins_in_kubelets_way(
    host: Host, tree: Cgroups, taken: CpuSet, drop_ins: Mapping[str, str], trap: CpuSet
) -> list[Pin]:
    """What a kubelet would undo as it starts with the static policy. `taken` may leave its shared pool."""
    containers = _containers(host, tree)
    shared = {path for path, container in containers.items() if not (container.sandbox or container.exclusive)}
    cpusets = () if is_static(host) else cpuset_pins(host, tree, drop_ins)
    inside = (*inner_pins(host, tree), *thread_pins(host, tree, NO_CPUS))
    return [
        *(pin for pin in cpusets if pin.cgroup in shared and _is_worth_keeping(pin, host, drop_ins, trap)),
        *(pin for pin in inside if pin.cpus & taken and shared.intersection((pin.cgroup, *ancestors(pin.cgroup)))),
    ]


def pinned_to_platform(host: Host, platform: CpuSet, patterns: Collection[str]) -> list[Pod]:
    """The platform's pods whose containers have a cpuset of just its CPUs. They belong there, so it is no trap."""
    return [
        pod
        for pod in (() if is_static(host) else host.pods or ())
        if {each.cpus for each in pod.workloads} - {pod.cpus} == {platform}
        and any(matches(pattern, pod.namespace, pod.name) for pattern in patterns)
    ]


def described(pins: Collection[Pin], pod: Pod) -> str:
    """Empty where none of them is the pod's."""
    return some(str(pin) for pin in pins if pin.pod.uid == pod.uid)


def switch_warnings(undone: Collection[Pin], vswitch: CpuSet, prefix: str) -> Iterator[str]:
    polled = [pin for pin in undone if pin.polls and pin.cpus <= vswitch]
    for title in dict.fromkeys(pin.pod.title for pin in polled):
        cpus = CpuSet.union(pin.cpus for pin in polled if pin.pod.title == title)
        yield (
            f"Pod {title} has poll threads on vswitch CPUs {cpus}, and would lose those CPUs. To keep them, set "
            f'{prefix}pod_placement: pools, and {prefix}isolated_pods: {{"{title}": "{cpus}"}}.'
        )


def registered_writer(machine: Machine) -> str:
    """A driver's registration is there even while its pod restarts."""
    names = machine.entries(f"{Kubelet.root_dir}/plugins_registry")
    return _DRA_DRIVER if any(name.startswith(("dra.cpu-", "dra.cpu.")) for name in names) else ""


def running_writer(host: Host) -> str:
    found = (process for process in host.processes or () if process.name in _PROGRAMS and not process.is_users)
    return next((_PROGRAMS[process.name] for process in found), "")


def other_writer(host: Host) -> str:
    """For a host with the concerns' facts. Empty where there is none."""
    return host.facts.get("cpusets") or running_writer(host)


def cpusets_to_leave(
    host: Host, tree: Cgroups, drop_ins: Mapping[str, str], *, of_containers: bool, whole: Collection[str] = ()
) -> set[str]:
    """The cgroups whose lists we do not write. Containers' own inner ones are always among them.

    `whole` are the UIDs of the pods that keep every cpuset that was chosen for them, their own cgroup's too.
    """
    containers = _containers(host, tree)
    pins = list(cpuset_pins(host, tree, drop_ins))
    sandboxes = {path for path, container in containers.items() if container.sandbox}
    of_workloads = {(pin.pod.uid, pin.cpus) for pin in pins if pin.cgroup not in sandboxes}
    # A runtime may keep sandboxes on CPUs of their own, as CRI-O does with infra_ctr_cpuset.
    left = {pin.cgroup for pin in pins if (pin.pod.uid, pin.cpus) not in of_workloads}
    left.update(pin.cgroup for pin in pins if pin.pod.uid in whole or (of_containers and pin.cgroup in containers))
    return left | {pin.cgroup for pin in inner_pins(host, tree)}


def _containers(host: Host, tree: Cgroups) -> dict[str, Container]:
    return {path: each for pod in host.pods or () for each in pod.containers for path in cgroups_of(each, tree)}


def _is_worth_keeping(pin: Pin, host: Host, drop_ins: Mapping[str, str], trap: CpuSet) -> bool:
    """Two kinds of cpuset may be widened without asking.

    One of exactly `trap` keeps a pod off every application CPU, and freeing it is the point of a converge. One with
    every CPU that we give pods narrows nothing: the static policy leaves its shared pool behind like that.
    """
    return pin.cpus != trap and not any(ours and ours <= pin.cpus for ours in _our_lists(host, drop_ins))


def _lists_above_pods(tree: Cgroups) -> Iterator[CpuSet]:
    inside = (path for path in tree.cpusets if any(is_within(path, root) for root in tree.pod_roots))
    return (tree.cpusets[path].effective for path in ("/", *inside) if not is_pod_or_below(path))


def _our_lists(host: Host, drop_ins: Mapping[str, str]) -> Collection[CpuSet]:
    """On v1 pods keep our list when a starting kubelet widens their root."""
    recorded = [each for each in (host.applied, host.kept.get("pods")) if each]
    return [
        *(cpus for each in recorded for cpus in (each.online, CpuSet.parse(each.layout.get("pods", "")))),
        *(allowed_by(text) for path, text in drop_ins.items() if path.endswith(LIMIT_DROP_IN)),
    ]


def _allowed(path: str, tree: Cgroups, wanted: Mapping[str, CpuSet]) -> CpuSet:
    """As the kernel works it out: a list with none of its parent's CPUs gets all of them."""
    cpus = tree.cpusets["/"].effective
    for each in (*reversed(list(ancestors(path))), path):
        if each in tree.cpusets:
            cpus = wanted.get(each, tree.cpusets[each].configured) & cpus or cpus
    return cpus
