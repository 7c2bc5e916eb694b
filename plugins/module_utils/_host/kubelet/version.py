# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kubelet's version. Asking the program is slow, so the host's own records come first."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._system.machine import Machine, decode
from ..._system.unit_command import Command
from ..distributions.base import Distribution
from .state import Kubelet


def recorded_version(
    machine: Machine, distribution: Distribution, command: Command, program: str | None
) -> tuple[int, ...] | None:
    if text := distribution.version_text(machine, command):
        return _after("", text)
    if program == "/usr/bin/kubelet" and machine.exists("/var/lib/dpkg/info/kubelet.list"):
        return _after(r"^Package: kubelet\n(?:.+\n)*?Version: ", machine.read("/var/lib/dpkg/status"))
    return None


def with_version(machine: Machine, kubelet: Kubelet) -> Kubelet:
    if kubelet.version or not kubelet.program:
        return kubelet
    return replace(kubelet, version=_after(" ", decode(machine.run([kubelet.program, "--version"], check=False))))


def _after(prefix: str, text: str | None) -> tuple[int, ...] | None:
    match = re.search(prefix + r"v?(1)\.([0-9]{1,3})\.([0-9]{1,3})", text or "", re.MULTILINE)
    return tuple(map(int, match.groups())) if match else None
