# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A kubelet that no known distribution set up."""

from __future__ import annotations

from ..._system.machine import Machine
from ..kubelet.state import Kubelet
from .base import Clues, Distribution


class Plain(Distribution):
    """Its unit, or the operator, says where its settings are."""

    name, title = "plain", "this host"
    program = None
    generated = ("/run/*", "/var/run/*", "/tmp/*")
    generator = "does not outlast a boot, so something must write it anew"
    automatic = True

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        if clues.paths.config_file or clues.paths.environment_file:
            return True
        return clues.command.is_spelt_out and not (clues.process and clues.process.in_container)


class Unknown(Distribution):
    """Nothing shows where its settings come from."""

    name, title = "unknown", "this host"
    program = None

    def __init__(self, known: str) -> None:
        self._known = known

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        return clues.process is not None

    def why_read_only(self, kubelet: Kubelet) -> str:
        if kubelet.pid:
            cause = f"The kubelet (PID {kubelet.pid}) is laid out in a way that is not known."
        else:
            cause = "No kubelet was found, nor kubeadm, so nothing is known to read settings that are staged."
        return (
            f"{cause} Looked for a unit that starts it, such as kubelet.service, and for {self._known}. "
            f"{'Give' if kubelet.pid else 'Install kubeadm or one of those first, or give'} kubelet_reserved its "
            "service, and its config_file or environment_file; or leave kubelet out of coresplit_manage."
        )
