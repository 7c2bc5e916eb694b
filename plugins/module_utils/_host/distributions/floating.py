# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""StarlingX spreads its tasks over idle CPUs for a boot or a failover. The watcher asks often, so this reads little."""

from __future__ import annotations

import re
import time

from ..._system.machine import Machine

MARKER = "/etc/platform/.task_affining_incomplete"
# A swact floats tasks for 90 seconds. A boot does until its core pods, and OpenStack's, have been up for 150, and has
# no timeout: after an hour it is waiting for a pod that will not come.
STALE_AFTER_SECONDS = 3600


def is_floating(machine: Machine) -> bool:
    return machine.exists(MARKER) and _marker_age(machine) <= STALE_AFTER_SECONDS


def _marker_age(machine: Machine) -> float:
    """A copy has no file times. There the marker is taken for the boot's, since a swact's is so brief."""
    modified = machine.modified(MARKER)
    if modified is not None:
        return time.time() - modified
    uptime = re.match("[0-9]{1,12}", machine.value("/proc/uptime") or "")
    return int(uptime[0]) if uptime else 0
