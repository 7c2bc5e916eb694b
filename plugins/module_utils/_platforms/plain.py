# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet that no known platform set up."""

from __future__ import annotations

from .._system.machine import Machine
from .base import Clues, Platform


class Plain(Platform):
    """Its unit, or the operator, says where its settings are."""

    name = "plain"
    program = None

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        return clues.command.is_spelt_out or bool(clues.paths.config_file or clues.paths.environment_file)


class Unknown(Platform):
    """Only its process is seen."""

    name = "unknown"
    program = None
    writable = False

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        return clues.process is not None
