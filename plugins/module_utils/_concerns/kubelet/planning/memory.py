# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The platform memory is systemReserved and kubeReserved together. Only the first is ours to set."""

from __future__ import annotations

from collections.abc import Mapping

from ...._core.declaration import Declaration
from ...._core.errors import Refusal
from ...._core.quantity import format_bytes
from ...._host.host import Host
from ...._host.kubelet.state import Settings
from .request import spread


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
    """The part of the platform memory that goes in systemReserved."""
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
