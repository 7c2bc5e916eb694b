# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a distribution tells the rest of the code, which knows none by name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    """How a distribution differs from a stock kubelet on a stock host."""

    unshares_reserved: bool = False  # Under `static`, reserved CPUs may be out of the shared pool with no option set.
    places_pods: bool = False  # It puts its own pods on reserved CPUs, container by container.
    assigns_reserved: bool = False  # Its checkpoint lists pods on reserved CPUs, which they do not have alone.
    assigns_isolated: bool = False  # Under `static`, pods that ask get isolated CPUs.
    exempts_guaranteed: bool = False  # It leaves exclusive CPUs, and Guaranteed pods' own cgroups, without quota.
    own_cpu_weight: bool = False  # The pods' CPU weight does not follow from the reservation.
    spreads_irqs: bool = False  # It sends interrupts to application CPUs on purpose.
    pod_roots: tuple[str, ...] = ()  # The cgroups that it makes for the kubelet.
    platform_pod_roots: tuple[str, ...] = ()  # Those whose pods belong on platform CPUs.
    starts_runtime: bool = False  # The kubelet's service also starts the container runtime.
    runtime_folder: str = "/run/containerd"


STOCK = Traits()


@dataclass(frozen=True)
class DistributionState:
    """What a distribution that splits CPUs by itself says about this host."""

    name: str
    title: str
    traits: Traits
    declared: Mapping[str, object]  # As `cpu_split_info` options.
    paired: bool = False
    splits: bool = True  # Whether its own commands can divide this host's CPUs and memory.
    active: bool | None = None  # Whether this is the pair's active host, where that can be told.
    floating: bool = False  # It has spread its tasks on purpose, for a boot or a failover.
    stale_marker: str | None = None  # The marker of such a spell that has outlived it.
