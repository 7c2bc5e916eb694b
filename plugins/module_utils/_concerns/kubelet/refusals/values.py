# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Values that the kubelet rejects on any host, in its other duties too: images, logs, shutdown and its Node."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._core.errors import quoted
from ...._core.pods import DEFAULT_PERIOD_US
from ...._core.quantity import parse_bytes, parse_microseconds
from ...._host.kubelet.fields import as_boolean
from ...._host.kubelet.state import Settings
from .start import NOT_YET, RELEASES, Objection, Start, before, since

_MOST = 2**63
_COUNTS = """containerLogMaxWorkers eventBurst eventRecordQPS kubeAPIBurst kubeAPIQPS maxOpenFiles maxPods
nodeLeaseDurationSeconds podsPerCore registryBurst registryPullQPS"""
# Each number's least and greatest value. In a file, zero stands for the default.
_BOUNDS = {
    **dict.fromkeys(_COUNTS.split(), (0, _MOST)),
    **dict.fromkeys(("healthzPort", "port", "readOnlyPort"), (0, 65535)),
    **dict.fromkeys(("imageGCHighThresholdPercent", "imageGCLowThresholdPercent"), (0, 100)),
    **dict.fromkeys(("iptablesDropBit", "iptablesMasqueradeBit"), (0, 31)),
    "containerLogMaxFiles": (2, _MOST),
    "nodeStatusMaxImages": (-1, _MOST),
    "oomScoreAdj": (-1000, 1000),
}
CHOICES = {
    "configMapAndSecretChangeDetectionStrategy": ("Get", "Cache", "Watch"),
    "hairpinMode": ("promiscuous-bridge", "hairpin-veth", "none"),
    "tlsMinVersion": ("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"),
    "cpuManagerPolicy": ("none", "static"),
    "topologyManagerPolicy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topologyManagerScope": ("container", "pod"),
    "memoryManagerPolicy": ("None", "Static"),
}
_SWAP_BEHAVIOURS = {"NoSwap": since(30), "LimitedSwap": since(22), "UnlimitedSwap": range(22, 30)}
_SECOND = 1_000_000
_TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# Of the labels in Kubernetes' own domains, a kubelet may set these, and any in these two subdomains.
_OWN_SUBDOMAINS = (".kubelet.kubernetes.io", ".node.kubernetes.io")
_OWN_LABELS = {
    "kubernetes.io": ("hostname", "os", "arch"),
    "beta.kubernetes.io": ("instance-type", "os", "arch"),
    "topology.kubernetes.io": ("zone", "region"),
    "failure-domain.beta.kubernetes.io": ("zone", "region"),
}


def choices(start: Start) -> Iterator[Objection]:
    for name, known in CHOICES.items():
        value = start.value(name)
        if value and isinstance(value, str) and value not in known:
            yield start.objection(name, f"is {quoted(value)}", f"Give one of {', '.join(known)}.")


def numbers(start: Start) -> Iterator[Objection]:
    for name, (least, greatest) in _BOUNDS.items():
        if (found := _number(start, name)) and not least <= found <= greatest:
            bounds = f"{least} or more" if greatest == _MOST else f"{least} to {greatest}"
            yield start.objection(name, f"is {found}", f"Give {bounds}.")
    factor = start.value("memoryThrottlingFactor")
    if isinstance(factor, (int, float)) and not 0 < factor <= 1:
        yield start.objection("memoryThrottlingFactor", f"is {factor}", "Give more than 0, and 1 at most.", since(22))


def quota_period(start: Start) -> Iterator[Objection]:
    name, settings = "cpuCFSQuotaPeriod", start.settings
    text, period = str(settings.values.get(name)), settings.cfs_period_us
    if period is None or not 1000 <= period <= 1_000_000:
        releases = since(26) if period and period < 1000 else RELEASES
        yield start.objection(name, f"is {quoted(text)}", "Give a period from 1ms to 1s.", releases)
    if period and round(period) != DEFAULT_PERIOD_US:
        gate = "CustomCPUCFSQuotaPeriod"
        fix = f"Turn on {gate} in featureGates, or use 100ms."
        yield start.objection(name, f"is {text}", fix, _gate_is_off(settings, gate, on_from=36))


def swap_behaviour(start: Start) -> Iterator[Objection]:
    name = "memorySwap"
    swap = start.settings.values.get(name)
    if not isinstance(swap, dict) or not (behaviour := str(swap.get("swapBehavior") or "")):
        return
    gated = _gate_is_off(start.settings, "NodeSwap", on_from=30)
    yield start.objection(name, "has a swapBehavior", "Turn on NodeSwap in featureGates, or remove it.", gated)
    known = _SWAP_BEHAVIOURS.get(behaviour, since(NOT_YET))
    for releases in (range(22, known.start), since(known.stop)):
        fix = "Give LimitedSwap, or from kubelet 1.30, NoSwap."
        yield start.objection(name, f"has swapBehavior {quoted(behaviour)}", fix, releases)


def images(start: Start) -> Iterator[Objection]:
    low, high = (_number(start, f"imageGC{level}ThresholdPercent") for level in ("Low", "High"))
    low, high = 80 if low is None else low, 85 if high is None else high
    if low >= high:
        fault = f"is {high}, and imageGCLowThresholdPercent is {low}"
        yield start.objection("imageGCHighThresholdPercent", fault, "Make the high one the greater.")
    name = "imageMaximumGCAge"
    if 0 < _duration(start, name) <= (_duration(start, "imageMinimumGCAge") or 120 * _SECOND):
        yield start.objection(name, "is not above imageMinimumGCAge", "Make it longer.", since(29))
    name = "maxParallelImagePulls"
    if (pulls := _number(start, name)) is not None and pulls < 1:
        yield start.objection(name, f"is {pulls}", "Give 1 or more.", since(27))
    elif pulls and pulls > 1 and as_boolean(start.value("serializeImagePulls")):
        yield start.objection(name, f"is {pulls}, but serializeImagePulls is true", "Turn that off.", since(27))


def logs(start: Start) -> Iterator[Objection]:
    if size := start.value("containerLogMaxSize"):
        parse_bytes(size, start.settings.where("containerLogMaxSize"))
    name = "containerLogMonitorInterval"
    if 0 < _duration(start, name) < 3 * _SECOND:
        yield start.objection(name, "is too short", "Give 3s or more.", since(30))
    if (folder := start.value("podLogsDir")) and not str(folder).startswith("/"):
        yield start.objection("podLogsDir", f"is {quoted(folder)}", "Give an absolute path.", since(30))


def shutdown(start: Start) -> Iterator[Objection]:
    whole, critical = "shutdownGracePeriod", "shutdownGracePeriodCriticalPods"
    if _duration(start, critical) > _duration(start, whole):
        yield start.objection(critical, f"is longer than {whole}", "Make it a part of that time.")
    for name in (whole, critical):
        if 0 < _duration(start, name) < _SECOND:
            yield start.objection(name, "is too short", "Give 1s or more.")
    if _duration(start, whole) and start.value("shutdownGracePeriodByPodPriority"):
        yield start.objection(whole, "is set beside shutdownGracePeriodByPodPriority", "Keep one.", since(23))


def node(start: Start) -> Iterator[Objection]:
    if as_boolean(start.value("runOnce")):
        yield start.objection("runOnce", "is true, and that mode is gone from kubelet 1.32", "Remove it.", since(32))
    name = "registerWithTaints"
    taints = start.value(name)
    for taint in taints if isinstance(taints, list) else ():
        if isinstance(taint, dict) and (effect := taint.get("effect")) and effect not in _TAINT_EFFECTS:
            fix = f"Give one of {', '.join(_TAINT_EFFECTS)}."
            yield start.objection(name, f"has the effect {quoted(effect)}", fix, since(23))
    for source in start.kubelet.sources:
        pairs = ",".join(text for flag, text in source.flags if flag == "node-labels").split(",")
        for label in filter(_is_restricted, (pair.partition("=")[0].strip() for pair in pairs)):
            message = f"--node-labels in {source.path} has {quoted(label)}, which a kubelet may not set."
            yield Objection("--node-labels", message, "Remove it, and label the Node with kubectl.")


def _is_restricted(label: str) -> bool:
    domain, _, name = label.rpartition("/")
    kubernetes_own = f".{domain}".endswith((".kubernetes.io", ".k8s.io"))
    return kubernetes_own and not f".{domain}".endswith(_OWN_SUBDOMAINS) and name not in _OWN_LABELS.get(domain, ())


def _duration(start: Start, name: str) -> float:
    """In microseconds. Zero stands for the default, as it does in a file."""
    return parse_microseconds(str(start.value(name))) or 0


def _number(start: Start, name: str) -> int | None:
    text = str(start.value(name))
    return int(text) if re.fullmatch("-?[0-9]{1,18}", text) else None


def _gate_is_off(settings: Settings, gate: str, on_from: int) -> range:
    """The releases in which it is off."""
    if settings.gate(gate, default=False):
        return range(0)
    return before(on_from if settings.gate(gate, default=True) else NOT_YET)
