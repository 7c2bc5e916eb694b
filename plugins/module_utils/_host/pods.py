# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The pods on a host: found in the cgroup tree, and named by their log files."""

from __future__ import annotations

import contextlib
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._core.cgroups import NO_MEMORY_LIMIT, Cgroups, ancestors, is_within
from .._core.cpuset import NO_CPUS, CpuSet
from .._core.errors import Refusal
from .._core.pods import BEST_EFFORT, BURSTABLE, GUARANTEED, Container, Node, Pod, PodSpec, with_partitions
from .._formats import document
from .._system.bandwidth import NESTED, read_bandwidth, read_nested_bandwidth
from .._system.cgroups import MOUNT, mount, version, walk
from .._system.machine import Machine
from .distributions.traits import STOCK
from .kubelet.podspec import parse_pod
from .kubelet.state import CpuCheckpoint, Kubelet

_POD = re.compile(r"(?:.*kubepods.*-)?pod([0-9A-Za-z_-]+)(?:\.slice)?")
_CONTAINER = re.compile(r"(?:cri-containerd-|docker-|crio-(conmon-)?)?([0-9A-Za-z]+)(?:\.scope)?")
# Given a systemd parent while it uses cgroupfs itself, containerd puts the container under its own service.
_STRAY = re.compile(r".*-pod([0-9A-Za-z_]+)\.slice:cri-containerd:([0-9A-Za-z]+)")
_STRAY_HOME = "/system.slice/containerd.service"
_CONTAINER_LOG = re.compile(r"([^_]+)_([^_]+)_(.+)-([0-9A-Za-z]+)\.log")
_LONGEST_LOG_NAME = 255
_DOCKER_SANDBOXES = ("/var/lib/dockershim/sandbox", "/var/lib/cri-dockerd/sandbox")
_USUAL_MANIFESTS = "/etc/kubernetes/manifests"


@dataclass(frozen=True)
class _Leaf:
    id: str
    cgroup: str
    monitor: bool = False


def read_pods(machine: Machine, cgroups: Cgroups, kubelet: Kubelet | None) -> tuple[Pod, ...]:
    if not cgroups.pod_roots:
        return ()
    reader = _Reader(machine, cgroups, kubelet)
    pods = [reader.pod(uid, path, leaves) for uid, path, leaves in _find_pods(reader.paths, cgroups.pod_roots)]
    return tuple(sorted(pods, key=lambda pod: (pod.namespace, pod.name, pod.uid)))


def read_pod_specs(
    machine: Machine, pods: Sequence[Pod], node: Node | None, kubelet: Kubelet | None
) -> tuple[PodSpec, ...]:
    """What the kubelet would admit again: from the API server, else static manifests, else cgroups."""
    specs = {spec.uid: spec for spec in (node.pods if node else None) or ()}
    # A cgroup with no container is left over from a pod that has ended.
    unlisted = [pod for pod in pods if pod.containers and pod.uid not in specs]
    specs.update(read_static_specs(machine, [pod for pod in unlisted if pod.static], kubelet))
    if unlisted := [pod for pod in unlisted if pod.uid not in specs]:
        mounts = mount(machine, "cpu"), mount(machine, "memory")
        unified = version(machine) == "v2"
        specs.update((pod.uid, _estimate(machine, pod, *mounts, unified)) for pod in unlisted)
    return tuple(specs.values())


def read_static_specs(machine: Machine, pods: Sequence[Pod], kubelet: Kubelet | None) -> dict[str, PodSpec]:
    """By UID, for those of `pods` that a manifest explains. It tells their requests where no API server does."""
    if not pods:
        return {}
    path = (kubelet and kubelet.settings.values.get("staticPodPath")) or _USUAL_MANIFESTS
    manifests = list(_read_manifests(machine, str(path)))
    suffix = f"-{kubelet.node_name}" if kubelet and kubelet.node_name else ""
    specs = {}
    for pod in pods:
        # The kubelet appends the node's name. Where that is unknown, the longest name that fits is the likeliest.
        fitting = [
            each for each in manifests if each.namespace == pod.namespace and pod.name.startswith(f"{each.name}-")
        ]
        if fitting:
            best = max(fitting, key=lambda each: (pod.name.removeprefix(each.name) == suffix, len(each.name)))
            specs[pod.uid] = replace(best, uid=pod.uid, name=pod.name, static=True)
    return specs


def _read_manifests(machine: Machine, path: str) -> Iterator[PodSpec]:
    """Like the kubelet, take one file or a folder, and pass over hidden files and whatever is not a pod."""
    for file in [f"{path}/{name}" for name in machine.entries(path) if not name.startswith(".")] or [path]:
        with contextlib.suppress(Refusal):
            yield parse_pod(document.parse(machine.read(file) or "{}", file))


def log_folder(kubelet: Kubelet | None) -> str:
    return str((kubelet and kubelet.settings.values.get("podLogsDir")) or "/var/log/pods")


def read_pod_names(machine: Machine, logs: str) -> dict[str, tuple[str, str]]:
    """Each pod's namespace and name, by UID."""
    parts = (name.split("_") for name in machine.entries(logs))
    return {each[2]: (each[0], each[1]) for each in parts if len(each) == 3}


def pod_parents(machine: Machine, roots: Sequence[str], base: str = MOUNT) -> list[str]:
    """The roots, and their QoS classes. On cgroup v1, `base` is the hierarchy to look in."""
    children = (path for root in roots for path in walk(machine, base, root, depth=1))
    return [*roots, *(path for path in children if not _POD.fullmatch(posixpath.basename(path)))]


def pod_cgroups(machine: Machine, roots: Sequence[str], base: str = MOUNT) -> dict[str, str]:
    """Each pod's cgroup by UID, without a read of its containers."""
    paths = (path for parent in pod_parents(machine, roots, base) for path in walk(machine, base, parent, depth=1))
    return {uid: path for uid, path, _leaves in _find_pods(paths, roots)}


def _find_pods(paths: Iterable[str], roots: Sequence[str]) -> list[tuple[str, str, list[_Leaf]]]:
    """Each pod's UID, cgroup and containers. `paths` has parents first."""
    uids: dict[str, str] = {}
    leaves: dict[str, list[_Leaf]] = {}
    strays: dict[str, dict[str, _Leaf]] = {}
    for path in paths:
        parent, _, name = path.rpartition("/")
        if parent in uids:
            if match := _CONTAINER.fullmatch(name):
                leaves[parent].append(_Leaf(match[2], path, monitor=bool(match[1])))
        elif match := _STRAY.fullmatch(name):
            strays.setdefault(match[1].replace("_", "-"), {}).setdefault(match[2], _Leaf(match[2], path))
        # Deeper down are the pods of a cluster that runs inside a pod.
        elif (match := _POD.fullmatch(name)) and (parent in roots or posixpath.dirname(parent) in roots):
            uids[path], leaves[path] = match[1].replace("_", "-"), []
    return [(uid, path, [*leaves[path], *strays.get(uid, {}).values()]) for path, uid in uids.items()]


class _Reader:
    """Holds what is read once for all pods."""

    def __init__(self, machine: Machine, cgroups: Cgroups, kubelet: Kubelet | None) -> None:
        self._machine = machine
        self._cgroups = cgroups
        self._base = mount(machine, "cpu")
        self.paths = dict.fromkeys([*self._cpu_hierarchy(), *cgroups.cpusets])
        self._partitions = _read_partitions(machine, cgroups)
        self._partitioned = CpuSet.union(self._partitions.values())
        self._checkpoint = (kubelet.cpu_checkpoint if kubelet else None) or CpuCheckpoint("")
        sandboxes = f"{(kubelet.traits if kubelet else STOCK).runtime_folder}/io.containerd.grpc.v1.cri/sandboxes"
        self._sandboxes = {name for folder in (sandboxes, *_DOCKER_SANDBOXES) for name in machine.entries(folder)}
        self._pod_names = read_pod_names(machine, log_folder(kubelet))
        self._container_names: dict[str, str] = {}
        self._cut_logs: list[str] = []
        self._logging_pods = set()
        for name in machine.entries("/var/log/containers"):
            if len(name) == _LONGEST_LOG_NAME:
                self._cut_logs.append(name)
            elif match := _CONTAINER_LOG.fullmatch(name):
                self._container_names[match[4]] = match[3]
                self._logging_pods.add((match[2], match[1]))

    def pod(self, uid: str, path: str, leaves: Sequence[_Leaf]) -> Pod:
        namespace, name = self._pod_names.get(uid, ("", uid))
        tier = posixpath.basename(posixpath.dirname(path)).removesuffix(".slice").rpartition("-")[2]
        qos = {"burstable": BURSTABLE, "besteffort": BEST_EFFORT}.get(tier, GUARANTEED)
        containers = tuple(self._container(leaf, uid, namespace, name) for leaf in leaves)
        bandwidth = read_bandwidth(self._machine, self._base + path, self._cgroups.unified)
        exclusive = self._checkpoint.of_pod(uid)
        own = CpuSet.union(cpus for each, cpus in self._partitions.items() if is_within(each, path))
        cpus = with_partitions(self._cgroups, path, self._partitioned) if self._partitioned else self._cpus(path)
        return Pod(uid, namespace, name, qos, path, cpus, bandwidth, containers, exclusive, own)

    def _container(self, leaf: _Leaf, uid: str, namespace: str, pod_name: str) -> Container:
        nested = leaf.cgroup + NESTED in self.paths
        read = read_nested_bandwidth if nested else read_bandwidth
        bandwidth = read(self._machine, self._base + leaf.cgroup, self._cgroups.unified)
        cpus = self._cpus(leaf.cgroup + NESTED if nested else leaf.cgroup)
        name = self._container_names.get(leaf.id) or self._cut_name(f"{pod_name}_{namespace}_", leaf.id)
        # Where the runtime lists no sandboxes, one shows by having no log while its pod's containers do.
        silent = not name and (namespace, pod_name) in self._logging_pods and bandwidth.quota_us is None
        if leaf.monitor or (leaf.id in self._sandboxes if self._sandboxes else silent):
            return Container(leaf.id, "", leaf.cgroup, cpus, bandwidth, sandbox=True)
        exclusive = _exclusive(self._checkpoint.assignments.get(uid, {}), name, cpus)
        return Container(leaf.id, name, leaf.cgroup, cpus, bandwidth, exclusive=exclusive)

    def _cut_name(self, prefix: str, container_id: str) -> str:
        """The kubelet cuts a long log name, from the container's id backwards."""
        for log in self._cut_logs:
            name, _, start = log.removesuffix(".log").removeprefix(prefix).rpartition("-")
            if log.startswith(prefix) and start and container_id.startswith(start):
                return name
        return ""

    def _cpus(self, path: str) -> CpuSet:
        cpusets = self._cgroups.cpusets
        if path in cpusets:
            return cpusets[path].effective
        # On v1, a pod joins the cpuset hierarchy only with its first container, and then starts from its parent.
        nearest = next((each for each in ancestors(path) if each in cpusets), None)
        within_pods = nearest and any(is_within(nearest, root) for root in self._cgroups.pod_roots)
        return cpusets[nearest].effective if nearest and within_pods else NO_CPUS

    def _cpu_hierarchy(self) -> list[str]:
        """On v2 it is the cpuset hierarchy, which has been walked already."""
        if self._cgroups.unified:
            return []
        tops = [*((root, 4) for root in self._cgroups.pod_roots), (_STRAY_HOME, 1)]
        return [path for top, depth in tops for path in walk(self._machine, self._base, top, depth)]


def _read_partitions(machine: Machine, cgroups: Cgroups) -> dict[str, CpuSet]:
    """CRI-O makes one of a container that asks for no load balancing. Only a partition has CPUs that its parent lacks,
    so no other cgroup costs a read."""
    cpusets = cgroups.cpusets if cgroups.unified else {}
    return {
        path: cpuset.effective
        for path, cpuset in cpusets.items()
        if not cpuset.effective <= cpusets[posixpath.dirname(path)].effective
        and machine.value(f"{MOUNT}{path}/cpuset.cpus.partition") in ("root", "isolated")
    }


def _exclusive(assignments: Mapping[str, CpuSet], name: str, cpus: CpuSet) -> CpuSet:
    if name:
        return assignments.get(name, NO_CPUS)
    return cpus if cpus in assignments.values() else NO_CPUS


def _estimate(machine: Machine, pod: Pod, cpu_mount: str, memory_mount: str, unified: bool) -> PodSpec:
    """The most that a pod can have requested: its weight tells its CPU, and no request is above its limit."""
    if pod.qos == BEST_EFFORT:
        return PodSpec(pod.uid, pod.namespace, pod.name, pod.static, 0, 0, estimated=True)
    shares = machine.number(f"{cpu_mount}{pod.cgroup}/{'cpu.weight' if unified else 'cpu.shares'}")
    if shares and unified:  # The kubelet maps 2 to 262,144 shares onto weights of 1 to 10,000, rounding down.
        shares = 2 + (shares * 262_142 - 1) // 9999
    bounds = [((shares + 1) * 1000 - 1) // 1024] if shares else []
    if pod.bandwidth.quota_us:
        bounds.append(-(-pod.bandwidth.quota_us * 1000 // pod.bandwidth.period_us))
    limit = machine.number(f"{memory_mount}{pod.cgroup}/{'memory.max' if unified else 'memory.limit_in_bytes'}")
    memory = limit if limit and limit < NO_MEMORY_LIMIT else None
    spec = PodSpec(pod.uid, pod.namespace, pod.name, pod.static, min(bounds, default=None), memory, estimated=True)
    return replace(spec, guaranteed=pod.qos == GUARANTEED)
