# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes IRQ and workqueue masks, and notes the writes that the kernel refuses."""

from __future__ import annotations

import errno
import time
from collections.abc import Mapping

from ..._core.cpuset import CpuSet
from ..._host.irqs import model as irqs
from ..._host.irqs.kernel import REFUSALS
from ..._host.irqs.model import Refused
from ..._system import files
from ..._system.machine import Machine

_REASONS = {
    errno.EIO: irqs.IMMOVABLE,
    errno.EPERM: irqs.IMMOVABLE,
    errno.ENOSPC: irqs.NO_VECTORS,
    errno.EBUSY: irqs.BUSY,
    errno.EINVAL: irqs.NOT_KEPT,
    errno.ENOENT: irqs.NOT_KEPT,
}
_BUSY_TRIES = 3


def write_mask(machine: Machine, path: str, cpus: CpuSet) -> str | None:
    """Why the kernel refused, if it did."""
    for _ in range(_BUSY_TRIES):
        try:
            machine.set_value(path, str(cpus) if path.endswith("_list") else cpus.mask())
        except OSError as error:
            if error.errno not in _REASONS:
                raise
            if error.errno != errno.EBUSY:
                return _REASONS[error.errno]
            time.sleep(0.05)  # The IRQ's last move is still under way.
        else:
            return None
    return irqs.BUSY


def save_refusals(machine: Machine, refused: Mapping[str, Refused]) -> None:
    lines = [f"{path} {each.reason} {each.cpus}\n" for path, each in sorted(refused.items())]
    files.put(machine, REFUSALS, "".join(lines) or None)
