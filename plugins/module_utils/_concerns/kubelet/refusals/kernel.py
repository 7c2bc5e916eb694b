# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The states of the kernel that a kubelet will not start on."""

from __future__ import annotations

from collections.abc import Iterator

from ...._core.errors import quoted
from ...._host.kubelet.state import PROTECTED_SYSCTLS
from .start import Objection, Start


def swap(start: Start) -> Iterator[Objection]:
    devices = start.kubelet.preconditions.swap
    # A host that has not joined a cluster yet is still being set up.
    if devices and start.kubelet.initialised and start.settings.values.get("failSwapOn") is not False:
        message = f"The host has swap on ({', '.join(map(quoted, devices))}), and failSwapOn is not false."
        yield Objection("failSwapOn", message, "Run swapoff --all and keep it off, or set failSwapOn: false.")


def sysctls(start: Start) -> Iterator[Objection]:
    name = "protectKernelDefaults"
    for key, value in start.kubelet.preconditions.sysctls.items() if start.settings.values.get(name) else ():
        if value != PROTECTED_SYSCTLS[key]:
            yield start.objection(name, f"is true, and {key} is {value}", f"Set {key} to {PROTECTED_SYSCTLS[key]}.")
