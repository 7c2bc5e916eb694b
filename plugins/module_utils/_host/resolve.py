# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Settles where each value comes from: a variable, a label, the distribution, the record, the kubelet, the default."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._core import inputs
from .._core.cpuset import NO_CPUS, CpuSet
from .._core.declaration import (
    DECLARED,
    DEFAULT,
    OPENSTACK_LABEL,
    OPTIONS,
    PER_NODE_OPTIONS,
    POLICIES,
    POLICY_LABEL,
    TOPOLOGY_LABEL,
    TOPOLOGY_POLICIES,
    Applied,
    Declaration,
    read_options,
    write_options,
)
from .._core.devices import by_node
from .._core.errors import Refusal
from .._core.layout import FUNCTIONS, Layout
from .._core.quantity import MI
from .._core.topology import Topology
from .host import Host
from .kubelet.allocatable import reserved_cpus, reserved_millicores
from .kubelet.state import Settings

LAST_APPLIED = "last applied"
KUBELET = "running kubelet"

_DEFAULTS = {
    "platform_cores": None,
    **{name: each.default for name, each in OPTIONS.items() if each.default is not None},
}

# The option that each label stands for, and its values.
_LABELLED: Mapping[str, tuple[str, tuple[str, ...]]] = {
    POLICY_LABEL: ("cpu_manager_policy", POLICIES),
    TOPOLOGY_LABEL: ("topology_manager_policy", TOPOLOGY_POLICIES),
}
_FEWEST_PLATFORM_CPUS = 2  # What the default gives.

_Layers = list[tuple[str, Mapping[str, Any]]]


def resolve(given: Mapping[str, Any], host: Host, prefix: str = "") -> Declaration:
    """`given` is what `read_options` returned."""
    own = host.distribution
    maps = (name for name in PER_NODE_OPTIONS if isinstance(given.get(name), Mapping))
    given = {**given, **{name: by_node(given[name], host.devices, host.topology, prefix + name) for name in maps}}
    layers: _Layers = [
        (DECLARED, given),
        (f"label {POLICY_LABEL}", _from_label(given, host, POLICY_LABEL)),
        *([(f"{own.title}'s files", read_options(own.declared, f"{own.title}'s "))] if own else []),
        (LAST_APPLIED, read_options(host.applied.options) if host.applied else {}),
    ]
    layers += [
        (KUBELET, {**_kubelet_options(host), **_kubelet_layout(host, layers)}),
        (DEFAULT, {**_DEFAULTS, **_small_host_layout(host.topology), "platform_memory": _default_memory(host)}),
    ]
    found = {function: _first(layers, f"{function}_cpus", f"{function}_cores") for function in FUNCTIONS}
    for name in ("allow_split_cores", "platform_memory", "cfs_quota", "exempt_units", "manage"):
        found[name] = _first(layers, name)
    found["platform_memory"] = _memory_to_keep(host, *found["platform_memory"])
    found["openstack"] = _openstack(given, host)
    found.update(_policy(layers, bool(found["openstack"][1]), prefix))
    values = {name: value for name, (_source, value) in found.items()}
    requests = {function: values.pop(function) for function in FUNCTIONS}
    # The concerns' own options are recorded as they were read, so they need no reading again.
    further: _Layers = [
        (DECLARED, given),
        (f"label {TOPOLOGY_LABEL}", _from_label(given, host, TOPOLOGY_LABEL)),
        (LAST_APPLIED, host.applied.options if host.applied else {}),
    ]
    settings = {name: _first(further, name) for _source, options in further for name in options if name not in OPTIONS}
    return Declaration(
        requests,
        **values,
        settings={name: value for name, (_source, value) in settings.items()},
        sources={name: source for name, (source, _value) in {**found, **settings}.items()},
    )


def as_applied(declaration: Declaration, layout: Layout, host: Host) -> Applied:
    """What to record, so that a later run with no variables means the same split."""
    options: dict[str, object] = {f"{function}_cpus": getattr(layout, function) for function in FUNCTIONS}
    names = ("allow_split_cores", "platform_memory", "cpu_manager_policy", "strict_reservation", "cfs_quota")
    options.update({name: getattr(declaration, name) for name in (*names, "exempt_units", "manage")})
    # The Node's own label is left out: taking it off the Node must take effect.
    if declaration.sources["openstack"] in (DECLARED, LAST_APPLIED):
        options["labels"] = _role_label(bool(declaration.openstack))
    return Applied({**write_options(options), **declaration.settings}, layout.as_lists(), host.topology.online)


def complete_options(applied: Applied) -> dict[str, object]:
    """Options that give a recorded split again, whatever the Node's labels say now."""
    return {**applied.options, "labels": _role_label(_was_compute(applied))}


def _first(layers: _Layers, *names: str) -> tuple[str, Any]:
    return next((source, options[name]) for source, options in layers for name in names if name in options)


def _from_label(given: Mapping[str, Any], host: Host, label: str) -> dict[str, str]:
    option, choices = _LABELLED[label]
    policy = {**(host.node.labels if host.node else {}), **given.get("labels", {})}.get(label)
    if policy is None or option in given:
        return {}
    return {option: inputs.choice(policy, f"The Node's label {label}", choices)}


def _kubelet_options(host: Host) -> dict[str, object]:
    if host.kubelet is None:
        return {}
    settings = host.kubelet.settings
    with_quota = "exclusive_exempt" if host.kubelet.traits.exempts_guaranteed else "enabled"
    return {
        "cpu_manager_policy": settings.cpu_policy if settings.cpu_policy in POLICIES else "none",
        "strict_reservation": settings.strict_reservation,
        "cfs_quota": with_quota if settings.cfs_quota else "disabled",
    }


def most_reserving(host: Host, amount: Callable[[Settings], int]) -> Settings | None:
    """The kubelet's files or its process, whichever reserves more: an edit may be waiting for a restart."""
    try:
        return max(host.kubelet.configured, host.kubelet.settings, key=amount) if host.kubelet else None
    except Refusal:  # A finding reports the value that cannot be read.
        return None


def _memory_to_keep(host: Host, source: str, memory: int | Mapping[int, int] | None) -> tuple[str, Any]:
    """Only a variable or the distribution lowers the reservation. The default is for a kubelet that has none."""
    settings = most_reserving(host, lambda each: each.reserved_memory)
    if settings is None or source not in (LAST_APPLIED, DEFAULT):
        return source, memory
    recorded = sum(memory.values()) if isinstance(memory, Mapping) else memory or 0
    has_room = host.memory is None or settings.reserved_memory < host.memory.total - host.memory.hugepages
    keeps = has_room and settings.reserved_memory > (recorded if source == LAST_APPLIED else 0)
    return (KUBELET, settings.reserved_memory) if keeps else (source, memory)


def _kubelet_layout(host: Host, stronger: _Layers) -> dict[str, object]:
    """What the kubelet reserves is a split that someone has chosen. It stands for the functions that are unset."""
    settings, topology = most_reserving(host, reserved_millicores), host.topology
    if settings is None:
        return {}
    chosen = {
        function: _first([*stronger, (DEFAULT, {f"{function}_cpus": None})], f"{function}_cpus", f"{function}_cores")[1]
        for function in FUNCTIONS
    }
    reserved = reserved_cpus(settings, topology) & topology.online
    if reserved == topology.online:
        return {}
    free = reserved - CpuSet.union(each for each in chosen.values() if isinstance(each, CpuSet))
    counts = {function: _count(request) for function, request in chosen.items()}
    quiet = topology.boot_isolated | (topology.tickless if chosen["platform"] is None else NO_CPUS)
    isolated = free & quiet if settings.reserved_cpus else NO_CPUS
    # Declared counts are taken to be part of the reservation: of its isolated CPUs, where it has any.
    taken, kept = counts["vswitch"] + counts["isolated"], {}
    if chosen["isolated"] is None:
        kept["isolated_cpus"] = CpuSet.union(_by_core(isolated, topology)[taken:])
    if chosen["platform"] is None:
        cores = _by_core(free - isolated, topology)
        platform = CpuSet.union(cores if isolated else cores[: max(len(cores) - taken, 0)])
        if (settings.reserved_cpus and not taken) or len(platform) > _FEWEST_PLATFORM_CPUS:
            # Under `static` the sibling of a reserved thread may be a pod's own.
            whole = topology.whole_cores(platform)
            is_exact = settings.reserved_cpus or settings.cpu_policy == "static" or whole == topology.online
            kept["platform_cpus"] = platform if is_exact else whole
    kept = {name: cpus for name, cpus in kept.items() if cpus}
    return {**kept, **({"allow_split_cores": True} if any(map(topology.split_cores, kept.values())) else {})}


def _count(request: object) -> int:
    return sum(request.values()) if isinstance(request, Mapping) else request if isinstance(request, int) else 0


def _by_core(cpus: CpuSet, topology: Topology) -> list[CpuSet]:
    return [core.cpus & cpus for core in topology.cores if core.cpus & cpus]


def _small_host_layout(topology: Topology) -> dict[str, object]:
    """Where the usual default would leave no application CPU, the platform gets one CPU."""
    if len(topology.online) > 2 and len(topology.cores) > 1:
        return {}
    first = CpuSet([min(topology.online)])
    return {"platform_cpus": first, "allow_split_cores": bool(topology.split_cores(first))}


def _default_memory(host: Host) -> int | None:
    if host.memory is None:
        return None
    further_nodes = len(host.topology.nodes_with_cpus) - 1
    return min(10000 + 1000 * further_nodes, host.memory.total // 8 // MI) * MI


def _openstack(given: Mapping[str, Any], host: Host) -> tuple[str, bool | None]:
    layers: _Layers = [
        (DECLARED, given.get("labels", {})),
        ("the Node's label", host.node.labels if host.node else {}),
        (LAST_APPLIED, read_options(host.applied.options).get("labels", {}) if host.applied else {}),
    ]
    for source, labels in layers:
        if OPENSTACK_LABEL in labels:
            return source, labels[OPENSTACK_LABEL].lower() == "enabled"
    if host.node:
        return "the Node has no such label", False
    if host.applied and _was_compute(host.applied):
        return "the Node's label, as last seen", True
    return DEFAULT, None


def _policy(layers: _Layers, openstack: bool, prefix: str) -> dict[str, tuple[str, Any]]:
    source, policy = _first(layers, "cpu_manager_policy")
    strict_source, strict = _first(layers, "strict_reservation")
    if openstack and policy == "static":
        if source == DECLARED:
            raise Refusal(
                f'{prefix}cpu_manager_policy "static" conflicts with {OPENSTACK_LABEL}=enabled: the kubelet would hand '
                'pods the application cores, which belong to VMs. Use "none", or disable the label.'
            )
        source, policy = f"label {OPENSTACK_LABEL}", "none"
    elif strict and policy != "static" and strict_source == DECLARED and not openstack:
        raise Refusal(
            f'{prefix}strict_reservation true needs the static policy, and the policy is "none" ({source}). '
            f"Set {prefix}cpu_manager_policy: static, or {prefix}strict_reservation: false."
        )
    if strict and policy != "static":
        strict_source, strict = "policy none", False
    return {"cpu_manager_policy": (source, policy), "strict_reservation": (strict_source, strict)}


def _was_compute(applied: Applied) -> bool:
    return applied.layout.get("pods") == applied.layout.get("platform")


def _role_label(openstack: bool) -> dict[str, str]:
    return {OPENSTACK_LABEL: "enabled" if openstack else "disabled"}
