# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From what was asked for, to the fields that must change."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...._core import inputs
from ...._core.cpuset import CpuSet
from ...._core.errors import Refusal, quoted
from ...._core.quantity import MI, format_bytes
from ...._core.topology import Memory, Topology
from ...._host.kubelet.allocatable import withheld_memory
from ...._host.kubelet.fields import MANAGED, as_boolean, same
from ...._host.kubelet.service import DEFAULT_TIMEOUT
from ...._host.kubelet.state import RESERVED_CGROUPS, STRICT_RESERVATION, Settings
from ..refusals.values import CHOICES

T = TypeVar("T")

CARRIED = ("ephemeral-storage", "pid")  # The keys of systemReserved that we never choose.
_POLICY_OPTIONS = {
    "cpu_manager_policy": "cpuManagerPolicy",
    "topology_manager_policy": "topologyManagerPolicy",
    "memory_manager_policy": "memoryManagerPolicy",
}


@dataclass(frozen=True)
class Request:
    """None, or an absent key, leaves a setting alone."""

    cpus: CpuSet | None = None
    memory: int | Mapping[int, int] | None = None
    policies: Mapping[str, str] = field(default_factory=dict)  # By field.
    options: Mapping[str, bool] = field(default_factory=dict)
    cfs_quota: bool | None = None

    @property
    def fields(self) -> set[str]:
        """Those that it says something about."""
        values = {"reservedSystemCPUs": self.cpus, "systemReserved": self.memory, "cpuCFSQuota": self.cfs_quota}
        options = ["cpuManagerPolicyOptions"] if any(self.options.values()) else []
        return {*self.policies, *options, *(name for name, value in values.items() if value is not None)}


def read_request(args: Mapping[str, Any]) -> Request:
    def given(name: str, read: Callable[[Any, str], T]) -> T | None:
        return None if args.get(name) is None else read(args[name], name)

    options = given("cpu_manager_policy_options", read_policy_options) or {}
    strict = given("strict_reservation", inputs.boolean)
    if strict is not None and options.setdefault(STRICT_RESERVATION, strict) != strict:
        raise Refusal(f"strict_reservation contradicts {STRICT_RESERVATION} in cpu_manager_policy_options. Keep one.")
    return Request(
        cpus=given("reserved_cpus", inputs.cpu_list),
        memory=given("reserved_memory", lambda value, name: inputs.per_node(value, name, inputs.memory)),
        policies={
            name: inputs.choice(args[option], option, CHOICES[name])
            for option, name in _POLICY_OPTIONS.items()
            if args.get(option) is not None
        },
        options=options,
        cfs_quota=given("cpu_cfs_quota", inputs.boolean),
    )


def wanted_fields(request: Request, current: Settings, topology: Topology, memory: Memory | None) -> dict[str, Any]:
    """The whole new value of each field that differs; None unsets it."""
    values: dict[str, Any] = {**current.values, **request.policies}
    if request.cpus is not None:
        _check_cpus(request.cpus, topology)
        values["reservedSystemCPUs"] = str(request.cpus) or None
    for name, level in RESERVED_CGROUPS.items():
        if request.cpus and not current.enforces(level):  # It does nothing, but the kubelet rejects the pair.
            values[name] = None
    if request.memory is not None:
        total = request.memory if isinstance(request.memory, int) else sum(request.memory.values())
        values["systemReserved"] = {
            **_hidden(current),
            **current.mapping("systemReserved"),
            "memory": format_bytes(total),
        }
    if request.cfs_quota is not None:
        values["cpuCFSQuota"] = request.cfs_quota
    values["cpuManagerPolicyOptions"] = _policy_options(request, current) or None
    settings = current.with_values(values)
    if settings.memory_policy == "Static" and memory:
        values["reservedMemory"] = _reserved_memory(request, settings, topology, memory)
    return {name: values.get(name) for name in MANAGED if not same(name, values.get(name), current.values.get(name))}


def read_timeout(value: object, name: str) -> int:
    if seconds := inputs.count(value, name):
        return seconds
    raise Refusal(f"{name} 0 leaves the kubelet no time to start. Give seconds, like {DEFAULT_TIMEOUT}.")


def read_policy_options(value: object, name: str) -> dict[str, bool]:
    if not isinstance(value, Mapping) or not all(re.fullmatch("[a-z0-9-]{1,80}", str(key)) for key in value):
        raise Refusal(f"{name} {quoted(value)} is not a map of options. Write it like {{full-pcpus-only: true}}.")
    return {str(key): inputs.boolean(item, f"{name}[{key}]") for key, item in value.items() if item is not None}


def _check_cpus(cpus: CpuSet, topology: Topology) -> None:
    if absent := cpus - topology.online:
        raise Refusal(f'reserved_cpus "{cpus}" has CPUs {absent}, which are not online. Choose from {topology.online}.')
    if cpus == topology.online:
        raise Refusal(f'reserved_cpus "{cpus}" is every online CPU, which leaves none for pods. Reserve fewer.')


def _hidden(current: Settings) -> dict[str, Any]:
    """What the files reserve beside CPU and memory. A flag replaces their whole map, so it must carry these along."""
    in_files = [origin.value or {} for origin in current.origins.get("systemReserved", ()) if not origin.flag]
    flagged = any(origin.flag for origin in current.origins.get("systemReserved", ()))
    merged = {key: amount for value in in_files for key, amount in value.items()}
    return {key: merged[key] for key in CARRIED if flagged and merged.get(key) is not None}


def _policy_options(request: Request, current: Settings) -> dict[str, Any]:
    dropped = request.policies.get("cpuManagerPolicy") == "none"
    options = {} if dropped else current.mapping("cpuManagerPolicyOptions")
    for option, wanted in request.options.items():
        if wanted:
            options[option] = "true"
        elif as_boolean(options.get(option)):
            del options[option]  # Even as "false", it would need its release and its gate.
    return options


def _reserved_memory(request: Request, settings: Settings, topology: Topology, memory: Memory) -> list[dict[str, Any]]:
    """Entries that add up to what the Static policy requires. It takes none for huge pages."""
    required = withheld_memory(settings, memory)
    shares = settings.memory_by_node
    asked = request.memory if isinstance(request.memory, Mapping) else {}
    for node, amount in asked.items():
        if node in topology.nodes and amount > memory.outside_pages(node):
            raise Refusal(
                f"{format_bytes(amount)} cannot be reserved on NUMA node {node}, which has "
                f"{memory.outside_pages(node) // MI}Mi outside huge pages. Reserve less there, or ask for fewer pages."
            )
    homes = memory.home_nodes(topology)
    if sum(shares.values()) != required or any(shares.get(node, 0) < amount for node, amount in asked.items()):
        base = {
            node: amount
            for node, amount in (asked or shares).items()
            if memory.is_on(node) or node not in topology.nodes
        }
        shares = spread(base or {min(homes, default=0): 0}, required)
    shares = _within_nodes(shares, homes, topology, memory)
    return [
        {"numaNode": node, "limits": {"memory": format_bytes(shares[node])}} for node in sorted(shares) if shares[node]
    ]


def _within_nodes(shares: Mapping[int, int], homes: list[int], topology: Topology, memory: Memory) -> dict[int, int]:
    """Move what a node cannot hold to others. The kubelet subtracts unchecked, and would offer exabytes there."""
    # A node that the host lacks is left for validation to name.
    fitted = {
        node: min(amount, memory.outside_pages(node)) if node in topology.nodes else amount
        for node, amount in shares.items()
    }
    left = sum(shares.values()) - sum(fitted.values())
    for node in (*homes, *memory.node_totals):
        if (more := min(left, memory.outside_pages(node) - fitted.get(node, 0))) > 0:
            fitted[node], left = fitted.get(node, 0) + more, left - more
    return dict(shares) if left else fitted  # More than the whole host has is refused later, with its cause.


def spread(base: Mapping[int, int], total: int) -> dict[int, int]:
    """Each node's amount plus an equal part of the difference; the remainder goes to the first."""
    part, remainder = divmod(total - sum(base.values()), len(base))
    if min(base.values()) + part < 0:
        return spread(dict.fromkeys(base, 0), total)
    return {node: amount + part + (remainder if node == min(base) else 0) for node, amount in base.items()}
