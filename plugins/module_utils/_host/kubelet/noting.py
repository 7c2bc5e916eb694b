# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Notes what a kubelet runs with while that is certain, so that a later edit of its files can be told from a touch."""

from __future__ import annotations

from contextlib import suppress

from ..._core.errors import SplitError
from ..._system import sysfs
from ..._system.machine import Machine
from . import kubelet_start
from .state import Kubelet


def note_start(machine: Machine, kubelet: Kubelet, *, is_ours: bool = False) -> None:
    """`is_ours` is for one that we have just started, whose files are in force whatever their times say."""
    if kubelet.pid is None:
        return
    with suppress(SplitError):  # The note is only evidence, and no reason to fail a change.
        memory = sysfs.read_memory(machine)
        settings = kubelet.settings if is_ours or not kubelet.restart_pending else None
        kubelet_start.add(machine, kubelet.pid, settings, memory.page_totals if memory else None)
