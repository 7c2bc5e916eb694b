# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every concern, in the order that their steps run and are undone."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from .._core import declaration, steps
from .._core.declaration import DEFAULT_AREAS
from .._host.host import Host
from .._host.resolve import resolve
from .boot_arguments.concern import BootArguments
from .concern import Concern
from .hugepages.concern import Hugepages
from .irqs.concern import Irqs
from .kubelet.concern import Kubelet
from .nic_queues.concern import NicQueues
from .placement.cpusets.concern import Cpusets
from .placement.daemons.concern import Daemons
from .placement.masks.concern import Masks
from .placement.masks.kernel_threads import KernelThreads
from .placement.overload.concern import Overload
from .placement.partitions.concern import Partitions, PartitionUndo
from .placement.pods.concern import Pods, open_pods
from .placement.protection.concern import MemoryProtection
from .placement.sizing.concern import Sizing
from .placement.watcher.concern import Watcher
from .power.concern import Power
from .quiet_kernel.concern import QuietKernel
from .quota.concern import Quota
from .vswitch.concern import Vswitch

CONCERNS: list[Concern] = [
    Hugepages(),  # Before the kubelet, which counts them only as it starts.
    PartitionUndo(),
    Kubelet(open_pods),  # Before the rest, since its start resets cpusets.
    Cpusets(),  # Before masks: until Linux 6.2, a change to a cpuset erases them.
    Pods(),
    Masks(),  # Before daemons: a runtime's pin to the platform CPUs cannot be seen once it is confined to them.
    Daemons(),
    Vswitch(),  # After pods and daemons have left its CPUs.
    MemoryProtection(),
    Overload(),
    Quota(),
    NicQueues(),  # Before IRQs, since a driver sets its IRQs up anew.
    KernelThreads(),
    Irqs(),
    QuietKernel(),
    Power(),
    Partitions(),  # After all that records a mask, since a partition takes its CPUs out of each.
    Watcher(),
    Sizing(),
    BootArguments(),
]
# `manage` chooses among the default areas. Any other is managed once an option of its own is set.
OPT_IN_AREAS = tuple(dict.fromkeys(concern.area for concern in CONCERNS if concern.area not in DEFAULT_AREAS))
AREAS = (*DEFAULT_AREAS, *OPT_IN_AREAS)
OPTIONS = {**declaration.OPTIONS, **{name: each for concern in CONCERNS for name, each in concern.options.items()}}
CONSENTS = {**steps.CONSENTS, **{name: why for concern in CONCERNS for name, why in concern.consents.items()}}

STAGED_AREA = Kubelet.area  # Its settings can be written before there is a kubelet, and then wait for its start.
# The least to plan that still needs the kubelet, so that a peer's unreadable one cannot pass for an absent one.
PEER_CHECK_AREAS = (Quota.area,)


def named(name: str) -> Concern:
    return {concern.name: concern for concern in CONCERNS}[name]


def read_options(given: Mapping[str, object], prefix: str = "") -> dict[str, Any]:
    """The shared options and the concerns' own."""
    return declaration.read_options(given, prefix, OPTIONS)


def declare(given: Mapping[str, Any], host: Host, prefix: str = "") -> declaration.Declaration:
    """Every value for this host, from what `read_options` returned."""
    declared = resolve(given, host, prefix)
    settled = (item for concern in CONCERNS for item in concern.settle(declared.settings, host, prefix).items())
    return replace(declared, settings={**declared.settings, **dict(settled)})


def managed_areas(manage: Collection[str], settings: Collection[str]) -> list[str]:
    asked = {concern.area for concern in CONCERNS if any(name in settings for name in concern.options)}
    return [area for area in AREAS if area in (asked if area in OPT_IN_AREAS else manage)]
