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
from .option import Option, any_of, flag, one_of
from .quantity import format_bytes

POLICIES = ("none", "static")
QUOTA_MODES = ("enabled", "disabled", "exclusive_exempt")
DEFAULT_AREAS = ("daemons", "pods", "kubelet", "quota", "irqs")  # `manage` chooses from these.
# The last is where older Debian packages run the switch.
DEFAULT_EXEMPT_UNITS = ("ovs-vswitchd.service", "ovsdb-server.service", "openvswitch-switch.service")
OPENSTACK_LABEL = "openstack-compute-node"
POLICY_LABEL = "kube-cpu-mgr-policy"
TOPOLOGY_LABEL = "kube-topology-mgr-policy"
TOPOLOGY_POLICIES = ("none", "best-effort", "restricted", "single-numa-node")
PER_NODE_OPTIONS = (*(f"{function}_cores" for function in FUNCTIONS), "platform_memory")
LAYOUT_OPTIONS = (*(f"{function}_{unit}" for function in FUNCTIONS for unit in ("cores", "cpus")), "allow_split_cores")
# Two of the places that a value can come from.
DECLARED = "declared"
DEFAULT = "default"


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
    given: Mapping[str, object], prefix: str = "", further: Mapping[str, Option] | None = None
) -> dict[str, Any]:
    """Normalise the options that are set, and refuse with every fault at once."""
    options, faults = {}, []
    for name, option in {**OPTIONS, **(further or {})}.items():
        if given.get(name) is not None:
            try:
                options[name] = option.read(given[name], prefix + name)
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


_cores = partial(Option, "raw", partial(inputs.per_place, read=inputs.count))
_cpus = partial(Option, "raw", inputs.cpu_list)

# Those that several concerns share. Each concern declares the rest.
OPTIONS: Mapping[str, Option] = {
    "platform_cores": _cores(
        "Whole physical cores for host daemons: a count, or a map of NUMA node to count.",
        unset="the fewest that give two CPUs; one CPU on a host with two",
    ),
    "vswitch_cores": _cores("Whole cores for the virtual switch: a count, or a map of NUMA node to count.", default=0),
    "isolated_cores": _cores(
        "Whole cores kept from daemons and ordinary pods: a count, or a map of NUMA node to count.", default=0
    ),
    **{f"{each}_cpus": _cpus(f"A CPU list, in place of `coresplit_{each}_cores`.") for each in FUNCTIONS},
    "allow_split_cores": flag("Whether a CPU list may take one thread of a core and leave its sibling.", default=False),
    "platform_memory": Option(
        "raw",
        partial(inputs.per_place, read=inputs.memory),
        "Memory that the kubelet reserves: a quantity such as `16500Mi`, or a map of NUMA node to quantity.",
        unset="what the kubelet reserves. If that is nothing: 10000Mi, plus 1000Mi per further node with CPUs, and at "
        "most an eighth of memory",
    ),
    "cpu_manager_policy": one_of(POLICIES, "The kubelet's CPU manager policy.", default="none"),
    "strict_reservation": flag(
        "Whether shared pods stay off reserved CPUs. Needs `static` and kubelet 1.32 or later.", default=False
    ),
    "labels": Option(
        "dict",
        _labels,
        f"A map with `{OPENSTACK_LABEL}` (`enabled`, `disabled`), `{POLICY_LABEL}` or `{TOPOLOGY_LABEL}`. It is read "
        "in place of the Node's own labels, and never written to the Node.",
        unset="the Node's labels",
    ),
    "cfs_quota": Option(
        "str",
        partial(_switch, modes=QUOTA_MODES),
        "Whether pods' CPU limits are enforced. `exclusive_exempt` lifts them only from pods with exclusive CPUs.",
        default="enabled",
        choices=QUOTA_MODES,
    ),
    "exempt_units": Option(
        "list",
        inputs.units,
        "systemd units that keep their poll threads and the CPUs that they chose. Their other threads run on the "
        "platform CPUs.",
        default=DEFAULT_EXEMPT_UNITS,
        unset="Open vSwitch's units",
    ),
    "manage": any_of(
        DEFAULT_AREAS,
        "What may be changed. Leave out what another tool owns. An area that you take out is "
        "[left whole or undone whole](day-2.md).",
        default=DEFAULT_AREAS,
        unset="all of them",
    ),
}
