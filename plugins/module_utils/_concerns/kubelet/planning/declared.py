# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From a declaration to the options of kubelet_reserved."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from ...._core.changes import SETTING
from ...._core.declaration import DECLARED, DEFAULT, Declaration, write_options
from ...._core.errors import Refusal
from ...._core.layout import FUNCTIONS, Layout
from ...._core.option import Option, one_of
from ...._core.quantity import cores, format_bytes
from ...._host.host import Host
from ...._host.kubelet.allocatable import reserved_cpus, reserved_millicores
from ...._host.kubelet.service import DEFAULT_TIMEOUT, TIMEOUT
from ...._host.kubelet.state import Settings
from ...._host.pages.counts import OPTION as HUGEPAGES
from ...._host.resolve import KUBELET, LAST_APPLIED, most_reserving
from ...._system.record import Record
from ..refusals.values import CHOICES
from .request import read_policy_options, read_timeout, spread

POLICY_OPTIONS = "cpu_manager_policy_options"
MANAGERS = ("topology_manager_policy", "memory_manager_policy")
OPTIONS = {
    POLICY_OPTIONS: Option(
        "dict",
        read_policy_options,
        "A map of the `static` policy's options, such as `{full-pcpus-only: true}`. `false` removes one.",
        since="1.1.0",
    ),
    "topology_manager_policy": one_of(
        CHOICES["topologyManagerPolicy"], "The kubelet's topology manager policy.", since="1.1.0"
    ),
    "memory_manager_policy": one_of(
        ("none", "static"),
        "The kubelet's memory manager policy. `reservedMemory` follows from the platform memory and the eviction "
        "threshold.",
        since="1.1.0",
    ),
    TIMEOUT: Option(
        "int",
        read_timeout,
        "Seconds for a restarted kubelet to become stable, before it is rolled back.",
        default=DEFAULT_TIMEOUT,
        since="1.1.0",
    ),
}


def module_arguments(host: Host, declaration: Declaration, layout: Layout) -> dict[str, object]:
    settings = declaration.settings
    further = {name: settings.get(name) for name in MANAGERS}
    # Options that are only remembered must not stand in the way of a return to the policy `none`.
    if declaration.cpu_manager_policy == "static" or declaration.sources.get(POLICY_OPTIONS) == DECLARED:
        further[POLICY_OPTIONS] = settings.get(POLICY_OPTIONS)
    further["offer_hugepages"] = True if settings.get(HUGEPAGES) else None
    further["timeout"] = settings.get(TIMEOUT)
    return {
        "reserved_cpus": _reserved_cpus(host, declaration, layout),
        "reserved_memory": write_options({"platform_memory": system_memory(host, declaration)})["platform_memory"],
        "cpu_manager_policy": declaration.cpu_manager_policy,
        "strict_reservation": declaration.strict_reservation,
        "cpu_cfs_quota": declaration.cfs_quota != "disabled" if "quota" in declaration.manage else None,
        **{name: value for name, value in further.items() if value is not None},
    }


def described(arguments: Mapping[str, object], before: Settings, after: Settings) -> str:
    managers = (f"{name.partition('_')[0]} policy {arguments[name]}" for name in MANAGERS if name in arguments)
    pages = ["huge pages on offer"] if arguments.get("offer_hugepages") else []
    cpus, memory = (_old_and_new(figure, before, after) for figure in (_cpu_figure, _memory_figure))
    reserved = f"reserved CPUs {cpus}, reserved memory {memory}"
    return ", ".join([reserved, f"policy {arguments['cpu_manager_policy']}", *managers, *pages])


def earlier_values(host: Host, record: Record) -> dict[str, object]:
    """These options as the kubelet had them before we first set them. What we never changed is as it is now."""
    originals = {each.target: json.loads(each.original or "null") for each in record.of_kind(SETTING)}
    before = (host.kubelet.configured if host.kubelet else Settings()).with_values(originals)
    named: Any = record.applied.options.get(POLICY_OPTIONS, {}) if record.applied else {}
    return {
        POLICY_OPTIONS: {option: option in before.cpu_options for option in named},
        "topology_manager_policy": before.topology_policy,
        "memory_manager_policy": before.memory_policy.lower(),
        TIMEOUT: DEFAULT_TIMEOUT,
    }


def _reserved_cpus(host: Host, declaration: Declaration, layout: Layout) -> str | None:
    """With no CPUs declared, a kubelet that reserves more than the split needs goes on doing so."""
    settings, topology = most_reserving(host, reserved_millicores), host.topology
    is_chosen = any(declaration.sources.get(each) not in (LAST_APPLIED, KUBELET, DEFAULT) for each in FUNCTIONS)
    if is_chosen or settings is None or reserved_millicores(settings) <= 1000 * len(layout.reserved):
        return str(layout.reserved)
    kept = layout.reserved | (reserved_cpus(settings, topology) & topology.online)
    if kept != topology.online:
        return str(kept)
    # No list can hold that much. An amount stays, and a list that leaves pods no CPU is replaced.
    return str(layout.reserved) if settings.reserved_cpus else None


def _old_and_new(figure: Callable[[Settings], str], before: Settings, after: Settings) -> str:
    try:
        old = figure(before)
    except Refusal:
        old = "unreadable"
    return old if old == figure(after) else f"{figure(after)} (was {old})"


def _cpu_figure(settings: Settings) -> str:
    amount = reserved_millicores(settings)
    return str(settings.reserved_cpus) or (f"an amount of {cores(amount)}" if amount else "none")


def _memory_figure(settings: Settings) -> str:
    return format_bytes(settings.reserved_memory) if settings.reserved_memory else "none"


def overshoot(declaration: Declaration, settings: Settings) -> list[str]:
    """What to say where more stays reserved than was declared."""
    total, kube = declaration.total_memory, settings.memory_in("kubeReserved")
    if total is None or kube <= total:
        return []
    return [
        f"{settings.where('kubeReserved')} reserves {format_bytes(kube)}, which is more than the platform memory of "
        f"{format_bytes(total)}. It is left as it is, so that much stays reserved."
    ]


def system_memory(host: Host, declaration: Declaration) -> int | Mapping[int, int] | None:
    """The platform memory is systemReserved and kubeReserved together. Only the first, this, is ours to set."""
    declared, total = declaration.platform_memory, declaration.total_memory
    if host.kubelet is None or total is None:
        return declared
    try:
        kube = host.kubelet.configured.memory_in("kubeReserved")
    except Refusal:  # Validation names the value.
        return declared
    if kube <= 0:
        return declared
    rest = max(total - kube, 0)
    return spread(declared, rest) if isinstance(declared, Mapping) and declared else rest
