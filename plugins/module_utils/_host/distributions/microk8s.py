# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MicroK8s runs the kubelet inside kubelite, with a file of flags."""

from __future__ import annotations

from ..._system.machine import Machine
from ..._system.unit_command import Command
from ..kubelet.state import Source
from . import reading
from .base import Distribution
from .traits import Traits

_COMMON = "/var/snap/microk8s/common"
_FILE = "/var/snap/microk8s/current/args/kubelet"


class MicroK8s(Distribution):
    name, title = "microk8s", "MicroK8s"
    markers = (_FILE,)
    units = ("snap.microk8s.daemon-kubelite.service",)
    processes = ("kubelite",)
    embedded = True
    program = None
    flags = f"--root-dir={_COMMON}/var/lib/kubelet --container-runtime-endpoint={_COMMON}/run/containerd.sock"
    traits = Traits(runtime_folder=f"{_COMMON}/run/containerd")

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        return [reading.snap_arguments(machine, self.name, _FILE)]

    def version_text(self, machine: Machine, command: Command) -> str | None:
        return reading.snap_version(machine, self.name)
