# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Single values that the kubelet rejects on any host."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...._core.errors import quoted
from ...._core.pods import DEFAULT_PERIOD_US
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


def choices(start: Start) -> Iterator[Objection]:
    for name, known in CHOICES.items():
        value = start.value(name)
        if value and isinstance(value, str) and value not in known:
            yield start.objection(name, f"is {quoted(value)}", f"Give one of {', '.join(known)}.")


def numbers(start: Start) -> Iterator[Objection]:
    for name, (least, greatest) in _BOUNDS.items():
        if (found := number(start, name)) and not least <= found <= greatest:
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


def number(start: Start, name: str) -> int | None:
    text = str(start.value(name))
    return int(text) if re.fullmatch("-?[0-9]{1,18}", text) else None


def _gate_is_off(settings: Settings, gate: str, on_from: int) -> range:
    """The releases in which it is off."""
    if settings.gate(gate, default=False):
        return range(0)
    return before(on_from if settings.gate(gate, default=True) else NOT_YET)
