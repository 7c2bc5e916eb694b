# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether running pods survive with less memory, judged by what they use and not by what they request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.pods import GUARANTEED, Pod
from ..._core.quantity import GI, MI, format_bytes
from ..._core.steps import MAY_FAIL, AffectedPod

_LEAST_MARGIN = 256 * MI
_LARGEST_HOST_MARGIN = 2 * GI


@dataclass(frozen=True)
class MemoryUse:
    """In bytes. Use is what the kernel cannot reclaim, so the page cache is left out. None is unknown."""

    total: int = 0
    available: int | None = None  # MemAvailable.
    limit: int | None = None  # On the pods' root. With no limit there, it is `total`.
    all_pods: int | None = None
    pods: Sequence[tuple[Pod, int | None]] = ()


def short_under_limit(use: MemoryUse, limit: int, threshold: int = 0) -> list[AffectedPod]:
    """The pods at risk once their root has this limit. The kubelet evicts when less than `threshold` is left of it."""
    if use.all_pods is None or (use.limit is not None and limit > use.limit - MI):  # The kernel rounds to pages.
        return []
    margin = max(use.all_pods // 10, min(_LEAST_MARGIN, limit // 4), threshold)
    cause = f"pods use {_rounded(use.all_pods)} of memory, and their limit falls to {_rounded(limit)}"
    return _at_risk(use, use.all_pods + margin - limit, cause)


def short_of_free_memory(use: MemoryUse, taken: int) -> list[AffectedPod]:
    """The pods at risk once new huge pages have `taken` this much from the host."""
    if taken <= 0 or use.available is None:
        return []
    margin, left = min(max(use.total // 20, _LEAST_MARGIN), _LARGEST_HOST_MARGIN), use.available - taken
    cause = f"huge pages leave the host {_rounded(max(left, 0))} of available memory, under {_rounded(margin)}"
    return _at_risk(use, margin - left, cause)


def _at_risk(use: MemoryUse, shortfall: int, cause: str) -> list[AffectedPod]:
    """The kernel and the kubelet both come to Guaranteed pods last. Which of the others goes cannot be told."""
    if shortfall <= 0:
        return []
    first = [(pod, used) for pod, used in use.pods if pod.qos != GUARANTEED]
    victims = first if sum(used or 0 for _pod, used in first) >= shortfall else use.pods
    return [
        AffectedPod(pod.namespace, pod.name, MAY_FAIL, f"{cause}; it uses {_rounded(used)}" if used else cause)
        for pod, used in sorted(victims, key=lambda each: -(each[1] or 0))
    ]


def _rounded(amount: int) -> str:
    return format_bytes(-(-amount // MI) * MI)
