# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The platform memory is systemReserved and kubeReserved together. Only the first is ours to set."""

from __future__ import annotations

from collections.abc import Mapping

from ...._core.declaration import Declaration, read_options
from ...._core.errors import Refusal
from ...._core.host import Host
from ...._core.kubelet.state import RESERVATIONS
from .request import spread


def system_memory(host: Host, declaration: Declaration) -> int | Mapping[int, int] | None:
    """The part of the platform memory that goes in systemReserved."""
    declared, total = declaration.platform_memory, declaration.total_memory
    if host.kubelet is None or total is None:
        return declared
    try:
        system, kube = map(host.kubelet.configured.memory_in, RESERVATIONS)
    except Refusal:  # Validation names the value.
        return declared
    # Release 1.0.0 put all of it there, on top of kubeReserved. That is not worth a restart.
    recorded = read_options(host.applied.options).get("platform_memory", declared) if host.applied else declared
    if kube <= 0 or (system == total and recorded == declared):
        return declared
    rest = max(total - kube, 0)
    return spread(declared, rest) if isinstance(declared, Mapping) and declared else rest
