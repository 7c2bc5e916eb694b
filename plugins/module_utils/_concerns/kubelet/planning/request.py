# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From what was asked for, to the fields that must change."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...._core import inputs
from ...._core.allocatable import withheld_memory
from ...._core.cpuset import CpuSet
from ...._core.errors import Refusal, quoted
from ...._core.kubelet.fields import MANAGED, as_boolean, node_limits, same
from ...._core.kubelet.state import RESERVED_CGROUPS, STRICT_RESERVATION, Settings
from ...._core.quantity import format_bytes
from ...._core.topology import Memory, Topology
from ..refusals.values import CHOICES

T = TypeVar("T")

DEFAULT_TIMEOUT = 120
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
        values["systemReserved"] = {**current.mapping("systemReserved"), "memory": format_bytes(total)}
    if request.cfs_quota is not None:
        values["cpuCFSQuota"] = request.cfs_quota
    values["cpuManagerPolicyOptions"] = _policy_options(request, current) or None
    settings = current.with_values(values)
    if settings.memory_policy == "Static" and memory:
        values["reservedMemory"] = _reserved_memory(request, settings, topology, withheld_memory(settings, memory))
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


def _policy_options(request: Request, current: Settings) -> dict[str, Any]:
    dropped = request.policies.get("cpuManagerPolicy") == "none"
    options = {} if dropped else current.mapping("cpuManagerPolicyOptions")
    for option, wanted in request.options.items():
        if wanted:
            options[option] = "true"
        elif as_boolean(options.get(option)):
            del options[option]  # Even as "false", it would need its release and its gate.
    return options


def _reserved_memory(request: Request, settings: Settings, topology: Topology, required: int) -> list[dict[str, Any]]:
    """Entries that add up to `required`. The Static policy takes none for huge pages."""
    limits = node_limits(settings.values.get("reservedMemory"))
    shares = {node: amount for node, resource, amount in limits if resource == "memory"}
    asked = request.memory if isinstance(request.memory, Mapping) else {}
    if sum(shares.values()) != required or any(shares.get(node, 0) < amount for node, amount in asked.items()):
        shares = spread(asked or shares or {min(topology.nodes_with_cpus, default=0): 0}, required)
    return [
        {"numaNode": node, "limits": {"memory": format_bytes(shares[node])}} for node in sorted(shares) if shares[node]
    ]


def spread(base: Mapping[int, int], total: int) -> dict[int, int]:
    """Each node's amount plus an equal part of the difference; the remainder goes to the first."""
    part, remainder = divmod(total - sum(base.values()), len(base))
    if min(base.values()) + part < 0:
        return spread(dict.fromkeys(base, 0), total)
    return {node: amount + part + (remainder if node == min(base) else 0) for node, amount in base.items()}
