# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which CFS quotas to lift or put back. A pod has them at two levels: its own cgroup, and each container's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ..._core import inputs
from ..._core.changes import QUOTA, Change
from ..._core.errors import Refusal
from ..._core.pods import BEST_EFFORT, DEFAULT_PERIOD_US, GUARANTEED, QOS_CLASSES, Container, Pod, PodSpec
from ..._core.steps import NEEDS_RECREATING, AffectedPod
from ..._host.kubelet.state import Kubelet
from ..._system.bandwidth import UNLIMITED, Quota

LIFTED = "lifted"
ENFORCED = "enforced"

_LEAST_QUOTA_US = 1000
_EXEMPTING_GATE = "DisableCPUQuotaWithExclusiveCPUs"
_EXEMPTING_VERSION = (1, 33)


@dataclass(frozen=True)
class Level:
    """One cgroup that can have a quota."""

    pod: Pod
    container: Container | None = None

    @property
    def cgroup(self) -> str:
        return (self.container or self.pod).cgroup

    @property
    def quota(self) -> Quota:
        return Quota.of((self.container or self.pod).bandwidth)

    @property
    def exclusive(self) -> bool:
        if self.container:
            return bool(self.container.exclusive)
        return bool(self.pod.exclusive) or any(each.exclusive for each in self.pod.containers)

    @property
    def title(self) -> str:
        return f"{self.pod.title}/{self.container.name or self.container.id[:12]}" if self.container else self.pod.title


@dataclass(frozen=True)
class Update:
    level: Level
    quota: Quota

    @property
    def change(self) -> Change:
        return Change(QUOTA, self.level.cgroup, str(self.level.quota), str(self.quota), self.level.title)


@dataclass(frozen=True)
class QuotaPlan:
    updates: tuple[Update, ...] = ()
    affected_pods: tuple[AffectedPod, ...] = ()

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(update.change for update in self.updates)


@dataclass(frozen=True)
class Selector:
    """Each part that is set narrows the selection. With none, it is every pod."""

    namespaces: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None
    qos_classes: tuple[str, ...] | None = None
    exclusive_cpus: bool | None = None

    def levels(self, pods: Iterable[Pod]) -> list[Level]:
        levels = (Level(pod, container) for pod in pods if self._selects(pod) for container in (None, *pod.workloads))
        return [level for level in levels if self.exclusive_cpus is None or self.exclusive_cpus == level.exclusive]

    def _selects(self, pod: Pod) -> bool:
        return (
            (self.namespaces is None or pod.namespace in self.namespaces)
            and (self.names is None or any(fnmatchcase(pod.name, name) for name in self.names))
            and (self.qos_classes is None or pod.qos in self.qos_classes)
        )


def read_selector(options: Mapping[str, Any]) -> Selector:
    given = {name: value for name, value in options.items() if value is not None}
    selector = Selector(
        inputs.words(given["namespaces"], "namespaces") if "namespaces" in given else None,
        inputs.words(given["names"], "names") if "names" in given else None,
        inputs.choices(given["qos_classes"], "qos_classes", QOS_CLASSES) if "qos_classes" in given else None,
        inputs.boolean(given["exclusive_cpus"], "exclusive_cpus") if "exclusive_cpus" in given else None,
    )
    for name, value in vars(selector).items():
        if value == ():
            raise Refusal(f"{name} is empty, so it selects no pod. Give it a value, or leave it out.")
    if not inputs.boolean(given.get("all", False), "all") and selector == Selector():
        raise Refusal("No pod is selected. Give namespaces, names, qos_classes or exclusive_cpus, or set all: true.")
    return selector


@dataclass(frozen=True)
class Evidence:
    """The sources for the quota that a cgroup should have."""

    kubelet: Kubelet | None = None
    specs: Mapping[str, PodSpec] = field(default_factory=dict)  # By UID.
    originals: Mapping[str, Quota] = field(default_factory=dict)  # By cgroup, from the undo record.
    was_off: bool = False  # Whether pods may have started while the kubelet set no quota.


def lift(levels: Iterable[Level]) -> QuotaPlan:
    return QuotaPlan(tuple(Update(level, UNLIMITED) for level in levels if level.quota.limited))


def enforce(levels: Iterable[Level], evidence: Evidence) -> QuotaPlan:
    by_pod: dict[str, list[Update]] = {}
    for level in levels:
        if level.pod.qos != BEST_EFFORT and not (level.exclusive and exempts_exclusive(evidence.kubelet)):
            by_pod.setdefault(level.pod.cgroup, []).append(Update(level, _wanted(level, evidence)))
    updates = (each for outcome in by_pod.values() for each in outcome if not each.quota.matches(each.level.quota))
    lost = (outcome[0].level.pod for outcome in by_pod.values() if _lacks_quota(outcome, evidence))
    detail = "nothing on the host tells its CPU limits"
    return QuotaPlan(
        tuple(updates), tuple(AffectedPod(pod.namespace, pod.name, NEEDS_RECREATING, detail) for pod in lost)
    )


def restored(level: Level, original: Quota, evidence: Evidence) -> Quota:
    """What to put back. A pod may have been resized since, so its limits count for more than the record."""
    return _wanted(level, evidence) if original.limited and not level.quota.limited else original


def in_safe_order(updates: Sequence[Update]) -> tuple[list[Update], list[Update], list[Update]]:
    """Pods that rise, containers, then pods that fall: cgroup v1 refuses a child's quota above its parent's."""
    pods = [update for update in updates if not update.level.container]
    return (
        [update for update in pods if update.quota.exceeds(update.level.quota)],
        [update for update in updates if update.level.container],
        [update for update in pods if not update.quota.exceeds(update.level.quota)],
    )


def _wanted(level: Level, evidence: Evidence) -> Quota:
    original = evidence.originals.get(level.cgroup, UNLIMITED)
    spec = evidence.specs.get(level.pod.uid)
    millicores = spec and (spec.cpu_limits.get(level.container.name) if level.container else spec.pod_cpu_limit)
    if not millicores or _patch_exempts(level, evidence.kubelet):
        return original if original.limited and not level.quota.limited else level.quota
    period_us = round((evidence.kubelet and evidence.kubelet.settings.cfs_period_us) or 0) or DEFAULT_PERIOD_US
    quota = Quota(max(millicores * period_us // 1000, _LEAST_QUOTA_US), period_us)
    # The very value that was lifted, rounding and all, clears its entry from the undo record.
    return original if original.matches(quota) else quota


def _lacks_quota(outcome: Sequence[Update], evidence: Evidence) -> bool:
    """Whether a running pod, whose limits are unknown, is left without a quota that it may be due."""
    pod = outcome[0].level.pod
    spec = evidence.specs.get(pod.uid)
    if not pod.containers or (spec and not spec.estimated):
        return False
    unlimited = [
        each.level
        for each in outcome
        if not each.quota.limited and not _patch_exempts(each.level, evidence.kubelet)
        # A container with no name may be the sandbox.
        if not each.level.container or each.level.container.name
    ]
    # A pod has a quota of its own only if each of its containers has a limit.
    if pod.qos == GUARANTEED or any(each.quota.limited for each in outcome if not each.level.container):
        return bool(unlimited)
    return evidence.was_off and not any(each.quota.limited for each in outcome)


def exempts_exclusive(kubelet: Kubelet | None) -> bool:
    """Whether the kubelet itself leaves containers with exclusive CPUs, and their pods, without a quota."""
    if kubelet is None or (kubelet.version or _EXEMPTING_VERSION) < _EXEMPTING_VERSION:
        return False
    return kubelet.settings.gate(_EXEMPTING_GATE, default=True)


def _patch_exempts(level: Level, kubelet: Kubelet | None) -> bool:
    """Before upstream had an exemption, a distribution patched in one that covers every Guaranteed pod's level."""
    if kubelet is None or not kubelet.traits.exempts_guaranteed:
        return False
    patched = (kubelet.version or ()) < _EXEMPTING_VERSION
    return patched and level.pod.qos == GUARANTEED and (level.exclusive or not level.container)
