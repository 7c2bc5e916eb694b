# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that was observed on one host. None is a part that could not be read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._core.cgroups import Cgroups
from .._core.declaration import Applied, Declaration
from .._core.devices import Device
from .._core.errors import SplitError
from .._core.layout import Layout
from .._core.pods import Node, Pod, PodSpec
from .._core.process_groups import ProcessGroups, group_processes
from .._core.processes import Process
from .._core.rule import apply_rule
from .._core.topology import Memory, Topology
from .distributions.traits import STOCK, DistributionState, Traits
from .irqs.model import Interrupts, Irq
from .kubelet.state import Kubelet

# Gaps within a part, which a copy of a host can have.
THREADS = "threads"
KUBELET_CONFIG = "kubelet_config"
KUBELET_STATE = "kubelet_state"  # Its checkpoints, and the environment files that hold its flags.


@dataclass(frozen=True)
class Host:
    name: str
    topology: Topology
    memory: Memory | None = None
    cgroups: Cgroups | None = None
    processes: tuple[Process, ...] | None = None
    kubelet: Kubelet | None = None
    pods: tuple[Pod, ...] | None = None
    pod_specs: tuple[PodSpec, ...] = ()  # For each running pod, from the best source that there is.
    node: Node | None = None
    interrupts: Interrupts | None = None
    devices: Mapping[str, Device] = field(default_factory=dict)  # By interface name, and by PCI address.
    distribution: DistributionState | None = None
    applied: Applied | None = None
    kept: Mapping[str, Applied] = field(default_factory=dict)  # By area: what the boot service keeps there.
    facts: Mapping[str, Any] = field(default_factory=dict)  # By concern: what it observed for itself.
    gaps: Mapping[str, str] = field(default_factory=dict)  # Why a part is None, by its field name.
    faults: Mapping[str, SplitError] = field(default_factory=dict)  # For the parts that are there but unreadable.

    @property
    def traits(self) -> Traits:
        known = self.distribution or self.kubelet
        return known.traits if known else STOCK

    @property
    def running_pods(self) -> list[Pod]:
        return [pod for pod in self.pods or () if pod.containers]

    @property
    def irqs(self) -> tuple[Irq, ...]:
        return self.interrupts.irqs if self.interrupts else ()

    @property
    def kubelet_unit(self) -> str:
        return self.kubelet.unit if self.kubelet else "kubelet.service"

    def groups(self, exempt_units: Collection[str]) -> ProcessGroups:
        return group_processes(self.processes or (), exempt_units)

    def lay_out(self, declaration: Declaration, prefix: str = "") -> Layout:
        return apply_rule(declaration, self.topology, self.memory, self.applied, prefix)

    def require(self, *parts: str) -> None:
        """An audit can do without a part that is broken. A change must not."""
        for part in parts:
            if part in self.faults:
                raise self.faults[part]


def is_static(host: Host) -> bool:
    return host.kubelet is not None and host.kubelet.settings.cpu_policy == "static"
