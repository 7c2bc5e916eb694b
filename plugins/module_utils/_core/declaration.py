# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a host should be: the options as given, and every value once its source is settled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from . import inputs
from .cpuset import CpuSet
from .errors import Refusal, quoted
from .layout import FUNCTIONS
from .quantity import format_bytes

POLICIES = ("none", "static")
QUOTA_MODES = ("enabled", "disabled", "exclusive_exempt")
DEFAULT_AREAS = ("daemons", "pods", "kubelet", "quota", "irqs")  # `manage` chooses from these.
OPT_IN_AREAS = ("hugepages", "boot_arguments")  # Each is managed once a variable of its own is set.
AREAS = (*DEFAULT_AREAS, *OPT_IN_AREAS)
OPENSTACK_LABEL = "openstack-compute-node"
POLICY_LABEL = "kube-cpu-mgr-policy"
TOPOLOGY_LABEL = "kube-topology-mgr-policy"
TOPOLOGY_POLICIES = ("none", "best-effort", "restricted", "single-numa-node")
PER_NODE_OPTIONS = (*(f"{function}_cores" for function in FUNCTIONS), "platform_memory")
LAYOUT_OPTIONS = (*(f"{function}_{unit}" for function in FUNCTIONS for unit in ("cores", "cpus")), "allow_split_cores")
# Two of the places that a value can come from.
DECLARED = "declared"
DEFAULT = "default"

Reader = Callable[[object, str], object]  # From a value and its option's name.


@dataclass(frozen=True)
class Applied:
    """A declaration that was converged."""

    options: Mapping[str, object]  # As `cpu_split_info` options.
    layout: Mapping[str, str]  # The CPU list that each function was given.
    online: CpuSet


@dataclass(frozen=True)
class Declaration:
    requests: Mapping[str, CpuSet | int | Mapping[int, int] | None]  # By function: CPUs, or cores. None is default.
    allow_split_cores: bool
    platform_memory: int | Mapping[int, int] | None  # Bytes. None where the host's memory is unknown.
    cpu_manager_policy: str
    strict_reservation: bool
    openstack: bool | None  # None where nothing tells the host's role.
    cfs_quota: str
    exempt_units: tuple[str, ...]
    manage: tuple[str, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)  # The concerns' own options, where they are set.
    sources: Mapping[str, str] = field(default_factory=dict)  # Where each of the values came from.

    @property
    def total_memory(self) -> int | None:
        memory = self.platform_memory
        return sum(memory.values()) if isinstance(memory, Mapping) else memory


def read_options(
    given: Mapping[str, object], prefix: str = "", further: Mapping[str, Reader] | None = None
) -> dict[str, Any]:
    """Normalise the options that are set, and refuse with every fault at once."""
    options, faults = {}, []
    for name, read in {**_READERS, **(further or {})}.items():
        if given.get(name) is not None:
            try:
                options[name] = read(given[name], prefix + name)
            except Refusal as fault:
                faults.append(str(fault))
    faults += [
        f"{prefix}{function}_cores {quoted(given[function + '_cores'])} and {prefix}{function}_cpus "
        f"{quoted(given[function + '_cpus'])} are both set, and each would choose the CPUs. Keep one."
        for function in FUNCTIONS
        if f"{function}_cores" in options and f"{function}_cpus" in options
    ]
    if faults:
        raise Refusal("\n".join(faults))
    return options


def write_options(options: Mapping[str, Any]) -> dict[str, object]:
    """Plain JSON that `read_options` turns back into the same values."""
    return {name: _plain(value, _memory_text if name == "platform_memory" else int) for name, value in options.items()}


def _plain(value: object, number: Callable[[int], object]) -> object:
    if isinstance(value, Mapping):
        return {str(key): _plain(item, number) for key, item in value.items()}
    if isinstance(value, int) and not isinstance(value, bool):
        return number(value)
    if isinstance(value, tuple):
        return list(value)
    return str(value) if isinstance(value, CpuSet) else value


def _memory_text(count: int) -> str:
    """Always with a unit, since `inputs.memory` refuses plain bytes."""
    text = format_bytes(count)
    return f"{count // 1000}.{count % 1000:03}k" if count and text.isdigit() else text


def _switch(value: object, name: str, modes: tuple[str, ...]) -> str:
    # YAML turns an unquoted `off` or `no` into a boolean before it gets here.
    if isinstance(value, bool) or (isinstance(value, str) and value.strip().lower() in ("true", "false")):
        return "enabled" if inputs.boolean(value, name) else "disabled"
    return inputs.choice(value, name, modes)


def _labels(value: object, name: str) -> dict[str, str]:
    readers: dict[str, Callable[[object, str], str]] = {
        OPENSTACK_LABEL: partial(_switch, modes=("enabled", "disabled")),
        POLICY_LABEL: partial(inputs.choice, choices=POLICIES),
        TOPOLOGY_LABEL: partial(inputs.choice, choices=TOPOLOGY_POLICIES),
    }
    if not isinstance(value, Mapping):
        raise Refusal(f"{name} {quoted(value)} is not a map. Write it like {{{OPENSTACK_LABEL}: enabled}}.")
    # Other labels are passed over, so that a host's whole label set can be handed in.
    labels = {str(key).strip().lower(): item for key, item in value.items() if item is not None}
    return {key: read(labels[key], f"{name}[{key}]") for key, read in readers.items() if key in labels}


_READERS: dict[str, Reader] = {
    **{f"{function}_cores": partial(inputs.per_place, read=inputs.count) for function in FUNCTIONS},
    **{f"{function}_cpus": inputs.cpu_list for function in FUNCTIONS},
    "allow_split_cores": inputs.boolean,
    "platform_memory": partial(inputs.per_place, read=inputs.memory),
    "cpu_manager_policy": partial(inputs.choice, choices=POLICIES),
    "strict_reservation": inputs.boolean,
    "labels": _labels,
    "cfs_quota": partial(_switch, modes=QUOTA_MODES),
    "exempt_units": inputs.units,
    "manage": partial(inputs.choices, known=DEFAULT_AREAS),
}
OPTIONS = tuple(_READERS)
