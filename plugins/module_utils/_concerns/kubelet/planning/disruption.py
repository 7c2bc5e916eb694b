# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a kubelet restart does to the running pods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...._core.cpuset import NO_CPUS
from ...._core.errors import Refusal
from ...._core.pods import GUARANTEED
from ...._core.quantity import parse_bytes
from ...._core.steps import FAILING, MOVED, POD_DISRUPTION, POD_MOVE, WILL_FAIL, AffectedPod, worst_of
from ...._core.wording import counted
from ...._host.host import Host
from ...._host.kubelet.allocatable import MEMORY_SIGNAL, allocatable, eviction_threshold, reported, reserved_cpus
from ...._host.kubelet.checkpoints import Invalid
from ...._host.kubelet.fit import pods_that_will_not_fit, static_pods_shortfall
from ...._host.kubelet.merge import last_flag
from ...._host.kubelet.state import RESERVATIONS, Kubelet, Settings
from ...._host.memory_use import MemoryUse, short_under_limit
from .admission import exclusive_sizes, manages_pod_level, turned_away

_STORAGE = "ephemeral-storage"


@dataclass(frozen=True)
class Disruption:
    harmed: tuple[AffectedPod, ...] = ()  # They may be failed, or lose CPUs or memory that were theirs alone.
    pinned: tuple[AffectedPod, ...] = ()  # They shared CPUs, and the static policy moves them. That takes no consent.

    @property
    def needs(self) -> tuple[str, ...]:
        if any(pod.reason in FAILING for pod in self.harmed):
            return (POD_DISRUPTION,)
        return (POD_MOVE,) if self.harmed else ()


def predict(
    host: Host,
    kubelet: Kubelet,
    settings: Settings,
    discarded: Sequence[Invalid],
    counted: int | None = None,
    use: MemoryUse | None = None,
) -> Disruption:
    """For a start with `settings`, without the `discarded` checkpoints. Each pod is listed once, for the worst."""
    paths = [each.path for each in discarded]
    harmed = worst_of(
        [
            *_displaced(host, kubelet, settings, counted),
            *_mismatched(host),
            *turned_away(host, kubelet, settings, paths),
            *(_out_of_memory(use, kubelet.settings, settings) if use else ()),
            *_unpinned(host, discarded),
        ]
    )
    starts_afresh = kubelet.cpu_checkpoint is None or kubelet.cpu_checkpoint.path in paths
    pinned = _pinned(host, kubelet, settings) if starts_afresh and settings.cpu_policy == "static" else []
    named = {(pod.namespace, pod.name) for pod in harmed}
    return Disruption(tuple(harmed), tuple(pod for pod in pinned if (pod.namespace, pod.name) not in named))


def _out_of_memory(use: MemoryUse, old: Settings, new: Settings) -> list[AffectedPod]:
    """A starting kubelet limits the pods' root to all memory, less the reservations."""

    def limit(settings: Settings) -> int:
        return use.total - (settings.reserved_memory if settings.enforces("pods") else 0)

    if not use.total:
        return []
    use = replace(use, limit=limit(old)) if use.limit is None else use
    return short_under_limit(use, max(limit(new), 0), eviction_threshold(new, MEMORY_SIGNAL, use.total))


def _displaced(host: Host, kubelet: Kubelet, settings: Settings, counted: int | None) -> list[AffectedPod]:
    millicores, memory = _lowered(host, kubelet, settings, counted)
    storage, most_pods = _storage(host, settings), _most_pods(host, kubelet, settings)
    return pods_that_will_not_fit(host.pod_specs, millicores, memory, storage, most_pods)


def _lowered(host: Host, kubelet: Kubelet, settings: Settings, counted: int | None) -> tuple[int | None, int | None]:
    """The new Allocatable CPU and memory. None is one that does not fall, so the pods that fit it now still do."""
    if host.memory is None:
        return None, None
    at_its_start = host.memory if counted is None else replace(host.memory, hugepages=counted)
    old = allocatable(kubelet.settings, host.topology, at_its_start)
    new, offered = allocatable(settings, host.topology, host.memory), reported(host.node) or old
    if not new.is_below(old) and not new.is_below(offered):
        return None, None
    if not new.memory:
        raise Refusal("Nothing was changed: reservations and huge pages would leave pods no memory. Reserve less.")
    if shortfall := static_pods_shortfall(host.pod_specs, new.millicores, new.memory):
        raise Refusal(
            f"Nothing was changed: {shortfall.rstrip('.')}. Reserve less, or lower the static pods' requests."
        )
    return (
        new.millicores if new.millicores < max(old.millicores, offered.millicores) else None,
        new.memory if new.memory < max(old.memory, offered.memory) else None,
    )


def _storage(host: Host, settings: Settings) -> int | None:
    """Allocatable ephemeral storage. Only the Node tells its capacity."""
    if not (capacity := host.node.capacity.get(_STORAGE) if host.node else None):
        return None
    reservations = (settings.mapping(name).get(_STORAGE, 0) for name in RESERVATIONS)
    reserved = sum(parse_bytes(each, f"The kubelet's reserved {_STORAGE}") for each in reservations)
    return max(capacity - reserved - eviction_threshold(settings, "nodefs.available", capacity), 0)


def _most_pods(host: Host, kubelet: Kubelet, settings: Settings) -> int | None:
    """The files may have been edited since the Node got its figure."""

    def setting(flag: str, name: str) -> int:
        text = str(last_flag(kubelet.sources, flag) or settings.values.get(name))
        return int(text) if text.isdecimal() else 0

    most = setting("max-pods", "maxPods") or (host.node.allocatable.get("pods") if host.node else None)
    return min(filter(None, (most, setting("pods-per-core", "podsPerCore") * len(host.topology.online))), default=None)


def _mismatched(host: Host) -> list[AffectedPod]:
    return [
        AffectedPod(spec.namespace, spec.name, WILL_FAIL, spec.mismatch) for spec in host.pod_specs if spec.mismatch
    ]


def _unpinned(host: Host, discarded: Sequence[Invalid]) -> list[AffectedPod]:
    names = {pod.uid: (pod.namespace, pod.name) for pod in host.pods or ()}
    guaranteed = [pod.uid for pod in host.pods or () if pod.qos == GUARANTEED]
    return [
        AffectedPod(*names.get(uid, ("", uid)), MOVED, f"its assignments in {checkpoint.path} are discarded")
        for checkpoint in discarded
        for uid in (guaranteed if checkpoint.pods is None else checkpoint.pods)
    ]


def _pinned(host: Host, kubelet: Kubelet, settings: Settings) -> list[AffectedPod]:
    specs = {spec.uid: spec for spec in host.pod_specs}
    running = host.running_pods
    sizes = {pod.uid: exclusive_sizes(pod, specs.get(pod.uid), manages_pod_level(kubelet, settings)) for pod in running}
    pool = host.topology.online - (reserved_cpus(settings, host.topology) if settings.strict_reservation else NO_CPUS)
    shrinks = any(each != [] for each in sizes.values())
    moved = []
    for pod in running:
        if (own := sizes[pod.uid]) != []:
            detail = f"to {counted(sum(own), 'exclusive CPU')}" if own else "perhaps to exclusive CPUs"
        elif shrinks or any(each.cpus != pool for each in pod.workloads):
            detail = f"to the shared pool: CPUs {pool}" + (", less the exclusive ones" if shrinks else "")
        else:
            continue
        moved.append(AffectedPod(pod.namespace, pod.name, MOVED, detail))
    return moved
