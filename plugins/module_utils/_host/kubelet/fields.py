# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The KubeletConfiguration fields that matter here: their flags, spellings and defaults."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal, quoted
from ..._core.quantity import parse_bytes, parse_millicores

TEXT = "text"
SWITCH = "true or false"
LIST = "a list"
MAP = "a map"
PER_NODE = "a list of numaNode and limits"

DEFAULT_EVICTION = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
}
IGNORE_EVICTION = "--experimental-allocatable-ignore-eviction"  # It has no field.
REDACTED = "redacted"  # What a capture has in place of a value that it does not keep.
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


@dataclass(frozen=True)
class Field:
    flag: str
    shape: str = TEXT
    default: object = None
    managed: bool = False  # We may write it.


FIELDS = {
    "reservedSystemCPUs": Field("reserved-cpus", managed=True),
    "systemReserved": Field("system-reserved", MAP, managed=True),
    "kubeReserved": Field("kube-reserved", MAP),
    "systemReservedCgroup": Field("system-reserved-cgroup", managed=True),
    "kubeReservedCgroup": Field("kube-reserved-cgroup", managed=True),
    "cpuManagerPolicy": Field("cpu-manager-policy", default="none", managed=True),
    "cpuManagerPolicyOptions": Field("cpu-manager-policy-options", MAP, managed=True),
    "topologyManagerPolicy": Field("topology-manager-policy", default="none", managed=True),
    "topologyManagerScope": Field("topology-manager-scope", default="container"),
    "topologyManagerPolicyOptions": Field("topology-manager-policy-options", MAP),
    "memoryManagerPolicy": Field("memory-manager-policy", default="None", managed=True),
    "reservedMemory": Field("reserved-memory", PER_NODE, managed=True),
    "evictionHard": Field("eviction-hard", MAP),
    "evictionSoft": Field("eviction-soft", MAP),
    "evictionSoftGracePeriod": Field("eviction-soft-grace-period", MAP),
    IGNORE_EVICTION: Field(IGNORE_EVICTION[2:], SWITCH, default=False),
    "cpuCFSQuota": Field("cpu-cfs-quota", SWITCH, default=True, managed=True),
    "cpuCFSQuotaPeriod": Field("cpu-cfs-quota-period", default="100ms"),
    "cgroupRoot": Field("cgroup-root", default="/"),
    "cgroupDriver": Field("cgroup-driver"),
    "cgroupsPerQOS": Field("cgroups-per-qos", SWITCH, default=True),
    "systemCgroups": Field("system-cgroups"),
    "enforceNodeAllocatable": Field("enforce-node-allocatable", LIST),
    "failCgroupV1": Field("fail-cgroupv1", SWITCH),
    "failSwapOn": Field("fail-swap-on", SWITCH, default=True),
    "protectKernelDefaults": Field("protect-kernel-defaults", SWITCH, default=False),
    "featureGates": Field("feature-gates", MAP),
    "staticPodPath": Field("pod-manifest-path"),
    "containerRuntimeEndpoint": Field("container-runtime-endpoint"),
    "healthzPort": Field("healthz-port"),
    "healthzBindAddress": Field("healthz-bind-address"),
}
BY_FLAG = {field.flag: name for name, field in FIELDS.items()}
MANAGED = tuple(name for name, field in FIELDS.items() if field.managed)

# Flags that take no separate value.
SWITCHES = frozenset(
    """alsologtostderr anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling cpu-cfs-quota
    enable-controller-attach-detach enable-debugging-handlers enable-server exit-on-lock-contention
    experimental-allocatable-ignore-eviction fail-cgroupv1 fail-swap-on help keep-terminated-pod-volumes
    kernel-memcg-notification local-storage-capacity-isolation logtostderr make-iptables-util-chains
    protect-kernel-defaults register-node register-schedulable rotate-certificates rotate-server-certificates runonce
    seccomp-default serialize-image-pulls version""".split()  # noqa: SIM905
)


def as_boolean(value: object) -> bool | None:
    """As Go reads one."""
    return _BOOLEANS.get(str(value).lower())


def from_flags(name: str, texts: Sequence[str], path: str) -> Any:
    """A field's value, from each use of its flag: collections accumulate, and otherwise the last wins."""
    field = FIELDS[name]
    subject = f"--{field.flag} in {path}"
    if field.shape == SWITCH:
        if as_boolean(texts[-1]) is None:
            raise Refusal(f"{subject} is {quoted(texts[-1])}, which the kubelet rejects. Write =true or =false.")
        return as_boolean(texts[-1])
    if field.shape == LIST:
        return [item for text in texts for item in text.split(",") if item]
    if field.shape == PER_NODE:
        return [_node_entry(part, subject) for text in texts for part in text.split(";") if part]
    if field.shape == MAP:
        parts = texts if name.endswith("PolicyOptions") else ",".join(texts).split(",")
        return _pairs(parts, "<" if name in ("evictionHard", "evictionSoft") else "=", subject)
    return texts[-1]


def to_flags(name: str, value: Any) -> list[str]:
    """The texts of the flags that give a field this value. None of them needs quoting."""
    shape = FIELDS[name].shape
    if value is None:
        return []
    if shape == PER_NODE:
        return [f"{entry['numaNode']}:{','.join(_joined(entry['limits']))}" for entry in value]
    if shape == MAP:
        return _joined(value) if name == "cpuManagerPolicyOptions" or not value else [",".join(_joined(value))]
    return [str(value).lower() if shape == SWITCH else str(value)]


def is_usable(name: str, value: object) -> bool:
    """Whether a value from a file has the shape that the code which reads that field relies on."""
    return value != REDACTED and (name not in FIELDS or value is None or _has_shape(value, FIELDS[name].shape))


def check_shapes(document: Mapping[str, Any], path: str) -> None:
    for name, value in document.items():
        if not is_usable(name, value) and value != REDACTED:
            # It is not quoted: what has gone astray into this field may be a secret.
            raise Refusal(f"{name} in {path} has a type that the kubelet rejects. Make it {FIELDS[name].shape}.")


def node_limits(entries: Sequence[Mapping[str, Any]] | None) -> list[tuple[int, str, int]]:
    """`reservedMemory` as (NUMA node, resource, bytes)."""
    return [
        (entry.get("numaNode", 0), resource, parse_bytes(amount, "The kubelet's reservedMemory"))
        for entry in entries or ()
        for resource, amount in (entry.get("limits") or {}).items()
    ]


def same(name: str, one: object, other: object) -> bool:
    """Whether two values mean the same to the kubelet, however they are spelt. None is the default."""
    return one == other or _meaning(name, one) == _meaning(name, other)


def _meaning(name: str, value: Any) -> object:
    if value is None or value == "":
        value = FIELDS[name].default
    with contextlib.suppress(Refusal):  # What cannot be read equals only itself.
        if name == "reservedSystemCPUs" and isinstance(value, str) and re.fullmatch("[0-9,-]+", value):
            return CpuSet.parse(value)
        if name in ("systemReserved", "kubeReserved"):
            amounts = {key: parse_millicores(amount) for key, amount in (value or {}).items()}
            return {key: amount for key, amount in amounts.items() if amount}
        if name in ("cpuManagerPolicyOptions", "featureGates"):
            return {key: as_boolean(word) for key, word in (value or {}).items()}
        if name == "reservedMemory":
            return sorted(node_limits(value))
    return value


def _has_shape(value: object, shape: str) -> bool:
    if shape == PER_NODE:
        return isinstance(value, list) and all(
            isinstance(entry, dict)
            and isinstance(entry.get("numaNode", 0), int)
            and _has_shape(entry.get("limits") or {}, MAP)
            for entry in value
        )
    if shape == MAP:
        return isinstance(value, dict) and all(isinstance(key, str) and _has_shape(value[key], TEXT) for key in value)
    if shape == LIST:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, bool) if shape == SWITCH else not isinstance(value, (dict, list))


def _pairs(parts: Sequence[str], separator: str, subject: str) -> dict[str, str]:
    pairs = {}
    for part in filter(None, parts):
        key, found, value = part.partition(separator)
        if not found:
            raise Refusal(f"{subject} has {quoted(part)}, which the kubelet rejects. Write key{separator}value.")
        pairs[key.strip()] = value.strip()
    return pairs


def _node_entry(text: str, subject: str) -> dict[str, object]:
    match = re.fullmatch("([0-9]{1,9}):(.*)", text.strip())
    if not match:
        raise Refusal(f'{subject} has {quoted(text)}, which the kubelet rejects. Write it like "0:memory=1Gi".')
    return {"numaNode": int(match[1]), "limits": _pairs(match[2].split(","), "=", subject)}


def _joined(pairs: Mapping[str, object]) -> list[str]:
    return [f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in pairs.items()]
