# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every reason that we know for a kubelet to refuse to start. What is None is not checked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...._core.allocatable import reserved_millicores, withheld_memory
from ...._core.cgroups import Cgroups, is_within
from ...._core.errors import Refusal, quoted
from ...._core.kubelet.checkpoints import invalid_checkpoints
from ...._core.kubelet.fields import as_boolean, node_limits
from ...._core.kubelet.state import (
    DROP_IN,
    DROP_IN_SWITCH,
    RESERVATIONS,
    STRICT_RESERVATION,
    Kubelet,
    Settings,
)
from ...._core.pods import DEFAULT_PERIOD_US
from ...._core.quantity import cores, format_bytes, parse_millicores
from ...._core.topology import Memory, Topology

POLICIES = {
    "cpuManagerPolicy": ("none", "static"),
    "topologyManagerPolicy": ("none", "best-effort", "restricted", "single-numa-node"),
    "memoryManagerPolicy": ("None", "Static"),
}
RESERVED_CGROUPS = {"systemReservedCgroup": "system-reserved", "kubeReservedCgroup": "kube-reserved"}

_NEWEST = 36  # The last minor release whose options are listed here.
_NOT_YET = _NEWEST + 1
# The minor releases in which each option came, left alpha, and left beta.
_OPTIONS = {
    "full-pcpus-only": (22, 22, 33),
    STRICT_RESERVATION: (32, 33, 35),
    "distribute-cpus-across-numa": (23, 33, _NOT_YET),
    "prefer-align-cpus-by-uncorecache": (32, 34, 36),
    "align-by-socket": (25, _NOT_YET, _NOT_YET),
    "distribute-cpus-across-cores": (31, _NOT_YET, _NOT_YET),
}
_EXCLUSIVE_OPTIONS = (
    ("distribute-cpus-across-cores", "full-pcpus-only"),
    ("distribute-cpus-across-cores", "distribute-cpus-across-numa"),
    ("distribute-cpus-across-cores", "prefer-align-cpus-by-uncorecache"),
    ("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"),
)
_RESOURCES = ("cpu", "memory", "ephemeral-storage", "pid")


@dataclass(frozen=True)
class Objection:
    field: str  # A KubeletConfiguration field, or the path of a file.
    message: str
    fix: str


def start_refusals(
    settings: Settings, kubelet: Kubelet, topology: Topology, memory: Memory | None, cgroups: Cgroups | None
) -> list[Objection]:
    found = setting_refusals(settings, kubelet, topology, memory, cgroups)
    try:
        invalid = invalid_checkpoints(settings, kubelet, topology, memory)
    except Refusal:  # A setting is unreadable, and `found` says so.
        return found
    fix = "Converge, which clears it; or stop the kubelet, delete the file and start the kubelet."
    return found + [
        Objection(each.path, f"The checkpoint {each.path} is invalid: {each.reason}.", fix) for each in invalid
    ]


def setting_refusals(
    settings: Settings, kubelet: Kubelet, topology: Topology, memory: Memory | None, cgroups: Cgroups | None
) -> list[Objection]:
    """All but the checkpoints, which a restart of ours clears."""
    minor = kubelet.version[1] if kubelet.version else None
    checks = {
        "reservedSystemCPUs": _cpus(settings, topology),
        "systemReserved": _reservations(settings, topology, memory),
        "cpuManagerPolicy": _policies(settings),
        "cpuManagerPolicyOptions": _options(settings, minor),
        "enforceNodeAllocatable": _enforcement(settings, cgroups),
        "reservedMemory": _reserved_memory(settings, topology, memory),
        "cpuCFSQuotaPeriod": _period(settings, minor),
        "cgroupRoot": _cgroup_tree(settings, kubelet, cgroups, minor),
    }
    found = [Objection(path, f"{path} {fault}.", "Mend it, or stop naming it.") for path, fault in kubelet.faults]
    if minor in (28, 29) and not kubelet.drop_ins_enabled and any(each.kind == DROP_IN for each in kubelet.sources):
        fault = f"Kubelet 1.{minor} takes --config-dir only with {DROP_IN_SWITCH} set."
        found.append(Objection("--config-dir", fault, f"Add Environment={DROP_IN_SWITCH}=1 to {kubelet.unit}."))
    for name, objections in checks.items():
        try:
            found.extend(objections)
        except Refusal as unreadable:
            if all(str(unreadable) != each.message for each in found):
                found.append(Objection(name, str(unreadable), "Correct the value."))
    return found


def _object(settings: Settings, name: str, fault: str, fix: str) -> Objection:
    return Objection(name, f"{settings.where(name)} {fault}.", fix)


def _cpus(settings: Settings, topology: Topology) -> Iterator[Objection]:
    name = "reservedSystemCPUs"
    text = settings.values.get(name, "")
    if not isinstance(text, str) or not re.fullmatch(r"(?:[0-9]+(?:-[0-9]+)?(?:,(?!$)|$))*", text):
        yield _object(settings, name, f"is {quoted(text)}", 'Give text with numbers and ranges only, like "0-1,4".')
        return
    if offline := settings.reserved_cpus - topology.online:
        yield _object(settings, name, f"names CPUs {offline}, which are not online", f"Choose from {topology.online}.")
    for cgroup, level in RESERVED_CGROUPS.items():
        if text and settings.values.get(cgroup):
            fault, fix = "cannot be set beside a list of reserved CPUs", "Remove it."
            if is_enforced(settings, level):
                fault += f", and {settings.where('enforceNodeAllocatable')} enforces {level} on it"
                fix = f"Take {level} out of enforceNodeAllocatable, which lifts the limits on that cgroup."
            yield _object(settings, cgroup, fault, fix)


def is_enforced(settings: Settings, level: str) -> bool:
    return level in settings.enforced or f"{level}-compressible" in settings.enforced


def _reservations(settings: Settings, topology: Topology, memory: Memory | None) -> Iterator[Objection]:
    for name in RESERVATIONS:
        for resource, amount in settings.mapping(name).items():
            if resource not in _RESOURCES:
                yield _object(settings, name, f"reserves {quoted(resource)}", f"Keep to {', '.join(_RESOURCES)}.")
            elif not isinstance(amount, str):
                yield _object(settings, name, f"gives {resource} as a number", f'Quote it: "{amount}".')
            elif parse_millicores(amount, f"{resource} of {settings.where(name)}") < 0:
                yield _object(settings, name, f"reserves {amount} of {resource}", "Give an amount of zero or more.")
    if reserved_millicores(settings) > 1000 * len(topology.online):
        fault = f"reserves {cores(reserved_millicores(settings))} CPUs in all, and the host has {len(topology.online)}"
        yield _object(settings, "systemReserved", fault, "Reserve fewer.")
    if memory and withheld_memory(settings, memory) > memory.total - memory.hugepages:
        fault = (
            f"withholds {format_bytes(withheld_memory(settings, memory))} of memory with kubeReserved and the eviction "
            f"threshold, and the host has {format_bytes(memory.total - memory.hugepages)} outside huge pages"
        )
        yield _object(settings, "systemReserved", fault, "Reserve less.")


def _policies(settings: Settings) -> Iterator[Objection]:
    for name, known in POLICIES.items():
        if (policy := settings.values.get(name)) and policy not in known:
            yield _object(settings, name, f"is {quoted(policy)}", f"Give one of {', '.join(known)}.")
    if settings.cpu_policy == "static" and not reserved_millicores(settings):
        yield _object(settings, "cpuManagerPolicy", "is static, but no CPU is reserved", "Reserve at least one CPU.")


def _options(settings: Settings, minor: int | None) -> Iterator[Objection]:
    name = "cpuManagerPolicyOptions"
    options = settings.mapping(name)
    if options and settings.cpu_policy == "none":
        yield _object(settings, name, f"has {', '.join(options)} under policy none", "Use policy static, or no option.")
    for option, value in options.items():
        if not isinstance(value, str) or as_boolean(value) is None:
            yield _object(settings, name, f"sets {option} to {quoted(value)}", 'Give "true" or "false", quoted.')
        if unavailable := _availability(option, settings, minor):
            yield _object(settings, name, f"has {quoted(option)}, {unavailable[0]}", unavailable[1])
    chosen = {option for option, value in options.items() if as_boolean(value)}
    for one, other in _EXCLUSIVE_OPTIONS:
        if {one, other} <= chosen:
            yield _object(settings, name, f"has both {one} and {other}", "Keep one.")
    if "align-by-socket" in chosen and settings.values.get("topologyManagerPolicy") == "single-numa-node":
        yield _object(settings, name, "has align-by-socket beside topology policy single-numa-node", "Keep one.")


def _availability(option: str, settings: Settings, minor: int | None) -> tuple[str, str] | None:
    """Why this kubelet does not take an option, and the fix."""
    if minor is not None and minor > _NEWEST:
        return None
    if option not in _OPTIONS:
        return "which is not a known option", f"Choose from {', '.join(_OPTIONS)}."
    added, beta, stable = _OPTIONS[option]
    if minor is None or minor >= stable:
        return None
    if minor < added:
        return f"which needs kubelet 1.{added} or later, and this is 1.{minor}", "Upgrade it, or leave the option off."
    gate = "CPUManagerPolicyAlphaOptions" if minor < beta else "CPUManagerPolicyBetaOptions"
    if settings.gate(gate, default=minor >= beta):
        return None
    return f"which kubelet 1.{minor} keeps behind a feature gate", f"Turn on {gate} in featureGates."


def _enforcement(settings: Settings, cgroups: Cgroups | None) -> Iterator[Objection]:
    name = "enforceNodeAllocatable"
    if "none" in settings.enforced and len(settings.enforced) > 1:
        yield _object(settings, name, "has none beside other entries", "Keep none alone, or remove it.")
    if settings.values.get("cgroupsPerQOS") is False and set(settings.enforced) - {"none"}:
        yield _object(
            settings, "cgroupsPerQOS", f"is false, but {name} is not empty", "Turn it on, or empty that list."
        )
    for field, level in RESERVED_CGROUPS.items():
        cgroup = settings.values.get(field)
        if is_enforced(settings, level) and not cgroup:
            yield _object(settings, name, f"enforces {level}, but {field} is unset", f"Set it, or take {level} out.")
        elif is_enforced(settings, level) and _is_missing(str(cgroup), cgroups):
            yield _object(settings, field, f"is {quoted(cgroup)}, which does not exist", "Create that cgroup.")


def _reserved_memory(settings: Settings, topology: Topology, memory: Memory | None) -> Iterator[Objection]:
    name = "reservedMemory"
    limits = node_limits(settings.values.get(name))
    seen = set()
    for node, resource, amount in limits:
        if amount <= 0:
            yield _object(settings, name, f"reserves no {resource} on NUMA node {node}", "Remove that entry.")
        if (node, resource) in seen:
            yield _object(settings, name, f"names {resource} on NUMA node {node} twice", "Keep one entry.")
        if settings.memory_policy == "Static" and node not in (topology.nodes or (0,)):
            yield _object(settings, name, f"names NUMA node {node}, which this host lacks", "Remove that entry.")
        seen.add((node, resource))
    if settings.memory_policy == "Static" and memory:
        total = sum(amount for _, resource, amount in limits if resource == "memory")
        required = withheld_memory(settings, memory)
        if total != required or not total:
            fault = f"adds up to {format_bytes(total)}, but reservations and eviction make {format_bytes(required)}"
            yield _object(settings, name, fault, "Make the two equal and above zero, as the Static policy requires.")


def _period(settings: Settings, minor: int | None) -> Iterator[Objection]:
    name = "cpuCFSQuotaPeriod"
    text, period = str(settings.values.get(name)), settings.cfs_period_us
    if period is None or not 1000 <= period <= 1_000_000:
        yield _object(settings, name, f"is {quoted(text)}", "Give a period from 1ms to 1s.")
    elif (
        round(period) != DEFAULT_PERIOD_US
        and minor
        and not settings.gate("CustomCPUCFSQuotaPeriod", default=minor >= 36)
    ):
        yield _object(settings, name, f"is {text}", "Turn on CustomCPUCFSQuotaPeriod in featureGates, or use 100ms.")


def _cgroup_tree(
    settings: Settings, kubelet: Kubelet, cgroups: Cgroups | None, minor: int | None
) -> Iterator[Objection]:
    root = str(settings.values.get("cgroupRoot") or "")
    if root and not kubelet.prepared and not kubelet.traits.pod_roots and _is_missing(root, cgroups):
        yield _object(settings, "cgroupRoot", f"is {quoted(root)}, which does not exist", "Create that cgroup.")
    if settings.values.get("systemCgroups") and not root:
        yield _object(settings, "systemCgroups", "is set without cgroupRoot", "Set cgroupRoot to /.")
    if cgroups and not cgroups.unified and settings.values.get("failCgroupV1", (minor or 0) >= 35):
        fault = "is true, as it is by default from kubelet 1.35, and this host has cgroup v1"
        yield _object(settings, "failCgroupV1", fault, "Set failCgroupV1: false, or boot with cgroup v2.")


def _is_missing(cgroup: str, cgroups: Cgroups | None) -> bool:
    if cgroups is None or len(cgroups.cpusets) < 2:  # Nothing of the tree was seen.
        return False
    path = "/" + cgroup.strip("/")
    known = (*cgroups.cpusets, *cgroups.pod_roots)
    return not any(is_within(each, path) or is_within(each, f"{path}.slice") for each in known)
