# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From OpenShift's PerformanceProfile to our variables, with what the Node Tuning Operator derives from each field."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils._concerns.registry import read_options
from ..module_utils._core import inputs, kernel_arguments
from ..module_utils._core.cpuset import CpuSet
from ..module_utils._core.declaration import TOPOLOGY_POLICIES
from ..module_utils._core.errors import Refusal, quoted
from ..module_utils._core.quantity import format_bytes, parse_bytes
from ..module_utils._host.command_line import read_arguments
from ..module_utils._host.pages.counts import page_size, short_size
from ._variables import PREFIX

_KUBELET = "kubeletconfig.experimental"
_OPERATORS_MEMORY = "500Mi"  # What it reserves for each of system and kube, unless told otherwise.
_FIRST_IDLE_STATE_US = 3  # Its own figure, for where it cannot ask the CPU.
_GROUPS = "The inventory's groups choose the hosts."
_SHARED = "Pods cannot have shared CPUs beside exclusive ones. These become application CPUs."
_KERNEL = "Install and boot that kernel first."
_REASONS = {
    "spec.nodeSelector": _GROUPS,
    "spec.machineConfigLabel": _GROUPS,
    "spec.machineConfigPoolSelector": _GROUPS,
    "spec.cpu.offlined": "Take these CPUs offline first, at every boot. Otherwise they become application CPUs.",
    "spec.cpu.shared": _SHARED,
    "spec.workloadHints.mixedCpus": _SHARED,
    "spec.realTimeKernel.enabled": _KERNEL,
    "spec.kernelPageSize": _KERNEL,
    "spec.globallyDisableIrqLoadBalancing": "IRQs stay on the platform CPUs, as if this were true.",
    "spec.workloadHints.perPodPowerManagement": "Power is set by function, in coresplit_power, and never by pod.",
    "spec.workloadHints.realTime": "Only skew_tick=1 is carried. TuneD can set stalld, thread priorities and real-time "
    "throttling. Machine checks and lockup detection stay on.",
}
# Values that ask for nothing but what we do anyway.
_HARMLESS = {
    "spec.workloadHints.mixedCpus": False,
    "spec.realTimeKernel.enabled": False,
    "spec.kernelPageSize": "4k",
    "spec.globallyDisableIrqLoadBalancing": True,
}


class _Fields:
    """A document's values by path. Whatever is not taken is listed as not carried, so a new field cannot be lost."""

    def __init__(self, document: object, root: str) -> None:
        self.left = dict(_flatten(document, root))
        self.dropped: list[dict[str, object]] = []

    def take(self, path: str, default: object = None) -> Any:
        for holder in (each for each in self.left if path.startswith(f"{each}.")):
            raise Refusal(f"{holder} {quoted(self.left[holder])} is not a map. Write it as in a PerformanceProfile.")
        return self.left.pop(path, default)

    def flag(self, path: str, default: bool = False) -> bool:
        return inputs.boolean(self.take(path, default), path)

    def items(self, path: str) -> Iterator[tuple[str, Any]]:
        given = self.take(path, ())
        if isinstance(given, str) or not isinstance(given, Sequence):
            raise Refusal(f"{path} {quoted(given)} is not a list. Write it as in a PerformanceProfile.")
        return ((f"{path}[{index}]", item) for index, item in enumerate(given))

    def drop(self, path: str, value: object, reason: str = "") -> None:
        reason = reason or _REASONS.get(path, "No variable stands for it.")
        self.dropped.append({"field": path, "value": value, "reason": reason})

    def adopt(self, document: object, path: str) -> None:
        self.left.update(_flatten(document, path))


def convert(profile: Mapping[str, Any]) -> dict[str, object]:
    fields = _Fields(profile.get("spec"), "spec")
    options = {**_cpus(fields), **_managers(fields), **_pages(fields), **_power(fields), **_queues(fields)}
    options.update(boot_arguments=_arguments(fields), quiet_kernel=True)
    for name, value in _annotations(profile).items():
        if name == _KUBELET:
            options.update(_kubelet(fields, value, options))
        elif name.startswith("performance.openshift.io/"):
            fields.drop(f"metadata.annotations.{name}", value)
    for path, value in fields.left.items():
        if _HARMLESS.get(path, "") != value:
            fields.drop(path, value)
    read_options(options, PREFIX)
    return {"variables": {PREFIX + name: value for name, value in options.items()}, "not_carried": fields.dropped}


def _flatten(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping) and path not in _REASONS:
        for key, item in value.items():
            yield from _flatten(item, f"{path}.{key}")
    elif value not in (None, {}):
        yield path, value


def _annotations(profile: Mapping[str, Any]) -> dict[str, object]:
    metadata = profile.get("metadata")
    found = metadata.get("annotations") if isinstance(metadata, Mapping) else None
    return {str(name): value for name, value in found.items()} if isinstance(found, Mapping) else {}


def _cpus(fields: _Fields) -> dict[str, object]:
    paths = [f"spec.cpu.{name}" for name in ("reserved", "isolated", "ovsDpdk")]
    reserved, isolated, switch = (inputs.cpu_list(fields.take(path, ""), path) for path in paths)
    for path, cpus in zip(paths, (reserved, isolated)):
        if not cpus:
            raise Refusal(f'{path} names no CPU, and a PerformanceProfile needs it. Set it, like "0-1".')
    if shared := reserved & isolated:
        raise Refusal(f"{paths[0]} and {paths[1]} both have CPU {shared}. Take it out of one.")
    others = (path for path in ("spec.cpu.offlined", "spec.cpu.shared") if path in fields.left)
    named = CpuSet.union([reserved, isolated, switch, *(inputs.cpu_list(fields.left[path], path) for path in others)])
    if unnamed := CpuSet(range(max(named))) - named:
        fields.drop(paths[1], str(isolated), f"CPUs {unnamed} are in no list. They become application CPUs too.")
    # There, `isolated` is every CPU that pods may be given. Here those are the application CPUs, which are the rest.
    options: dict[str, object] = {"platform_cpus": str(reserved), "boot_isolation": ["application"]}
    if switch:
        options.update(vswitch_cpus=str(switch), ovs_pmd=True, boot_isolation=["vswitch", "application"])
    if not fields.flag("spec.cpu.balanceIsolated", default=True):
        options.update(pod_placement="pools", live_isolation=["application"])
    return options


def _managers(fields: _Fields) -> dict[str, object]:
    path = "spec.numa.topologyPolicy"
    policy = inputs.choice(fields.take(path, "best-effort"), path, TOPOLOGY_POLICIES)
    options: dict[str, object] = {"cpu_manager_policy": "static", "topology_manager_policy": policy}
    if policy in ("restricted", "single-numa-node"):
        options["memory_manager_policy"] = "static"
    if policy == "single-numa-node":
        options["cpu_manager_policy_options"] = {"full-pcpus-only": True}
    return options


def _kubelet(fields: _Fields, text: object, so_far: Mapping[str, Any]) -> dict[str, object]:
    root = f"metadata.annotations.{_KUBELET}"
    try:
        fields.adopt(json.loads(text) if isinstance(text, str) else text, root)
    except ValueError as error:
        raise Refusal(f"{root} {quoted(text)} is not JSON: {error}. Mend the annotation.") from None
    options: dict[str, object] = {}
    paths = [f"{root}.{name}.memory" for name in ("systemReserved", "kubeReserved")]
    if any(path in fields.left for path in paths):
        amounts = (parse_bytes(fields.take(path, _OPERATORS_MEMORY), path) for path in paths)
        options["platform_memory"] = format_bytes(sum(amounts))
    start = f"{root}.cpuManagerPolicyOptions."
    given = {path.removeprefix(start): fields.flag(path) for path in list(fields.left) if path.startswith(start)}
    if "strict-cpu-reservation" in given:
        options["strict_reservation"] = given.pop("strict-cpu-reservation")
    if given:
        options["cpu_manager_policy_options"] = {**so_far.get("cpu_manager_policy_options", {}), **given}
    if not fields.flag(f"{root}.cpuCFSQuota", default=True):
        options["cfs_quota"] = "disabled"
    return options


def _pages(fields: _Fields) -> dict[str, object]:
    sizes: dict[str, dict[str, int]] = {}  # By node. The empty name is for pages with none.
    default = fields.left.get("spec.hugepages.defaultHugepagesSize")
    for path, page in fields.items("spec.hugepages.pages"):
        fields.adopt(page, path)
        size = format_bytes(page_size(fields.take(f"{path}.size", default), f"{path}.size"))
        given = fields.take(f"{path}.node")
        node = "" if given is None else str(inputs.count(given, f"{path}.node"))
        if node in sizes.setdefault(size, {}):
            raise Refusal(f"{path} gives pages of {size} again for the same NUMA nodes. Keep one entry.")
        sizes[size][node] = inputs.count(fields.take(f"{path}.count", 0), f"{path}.count")
    for size, counts in sizes.items():
        if "" in counts and len(counts) > 1:
            reason = f"Other pages of {size} name a node, so these must too. Add them to coresplit_hugepages."
            fields.drop("spec.hugepages.pages", {"size": size, "count": counts.pop("")}, reason)
    return {"hugepages": {size: counts.get("", counts) for size, counts in sizes.items()}} if sizes else {}


def _power(fields: _Fields) -> dict[str, object]:
    high, per_pod = (f"spec.workloadHints.{name}" for name in ("highPowerConsumption", "perPodPowerManagement"))
    is_high, common = fields.flag(high), {}
    if fields.flag(per_pod):
        if is_high:
            raise Refusal(f"{high} and {per_pod} are both true, and each excludes the other. Keep one.")
        fields.drop(per_pod, True)
    else:
        polls = is_high and _is_real_time(fields)  # There, by idle=poll.
        common = {"governor": "performance", "resume_latency_us": 0 if polls else _FIRST_IDLE_STATE_US}
    power = {}
    for function, name in {"platform": "reservedCpuFreq", "application": "isolatedCpuFreq"}.items():
        path = f"spec.hardwareTuning.{name}"
        khz = inputs.count(fields.take(path, 0), path)
        if settings := {**common, **({"max_mhz": khz // 1000} if khz else {})}:
            power[function] = settings
    return {"power": power} if power else {}


def _is_real_time(fields: _Fields) -> bool:
    path = "spec.workloadHints.realTime"
    return inputs.boolean(fields.left.get(path, True), path)


def _queues(fields: _Fields) -> dict[str, object]:
    is_on, devices = fields.flag("spec.net.userLevelNetworking"), list(fields.items("spec.net.devices"))
    queues = {} if devices else {"*": "platform"}
    for path, device in devices if is_on else ():
        name = device.get("interfaceName") if isinstance(device, Mapping) and len(device) == 1 else None
        if isinstance(name, str) and "!" not in name:
            queues[name] = "platform"
        else:
            fields.drop(path, device, "NICs go by name, wildcard or PCI address. Add these to coresplit_nic_queues.")
    return {"nic_queues": queues} if is_on and queues else {}


def _arguments(fields: _Fields) -> list[str]:
    words = ["intel_iommu=on", "iommu=pt"]  # The operator always adds them, and VFIO needs them.
    if _is_real_time(fields):
        words.append("skew_tick=1")
        fields.drop("spec.workloadHints.realTime", True)
    fields.take("spec.workloadHints.realTime")
    if size := fields.take(path := "spec.hugepages.defaultHugepagesSize"):
        words.append(f"default_hugepagesz={short_size(page_size(size, path))}")
    own = []
    for path, text in fields.items("spec.additionalKernelArgs"):
        for word in str(text).split():
            try:
                if kernel_arguments.key(word) in kernel_arguments.ISOLATION_KEYS:
                    fields.drop(path, word, "coresplit_boot_isolation sets that argument.")
                else:
                    own += read_arguments(word, "It")
            except Refusal as refusal:
                fields.drop(path, word, str(refusal))
    overridden = set(map(kernel_arguments.key, own))
    return [*(word for word in words if kernel_arguments.key(word) not in overridden), *own]
