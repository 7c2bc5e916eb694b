# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MicroK8s runs the kubelet inside kubelite, with a file of flags."""

from __future__ import annotations

from .._core.kubelet.state import ARGUMENTS, Source
from .._formats import flags
from .._system.machine import Machine
from .._system.unit_command import Command, expand
from .base import Platform, parse_flags

_SNAP = "/var/snap/microk8s"
_FILE = f"{_SNAP}/current/args/kubelet"
_VARIABLES = {"SNAP_DATA": f"{_SNAP}/current", "SNAP_COMMON": f"{_SNAP}/common", "SNAP": "/snap/microk8s/current"}


class MicroK8s(Platform):
    name = "microk8s"
    markers = (_FILE,)
    units = ("snap.microk8s.daemon-kubelite.service",)
    processes = ("kubelite",)
    embedded = True
    program = None
    flags = f"--root-dir={_SNAP}/common/var/lib/kubelet --container-runtime-endpoint={_SNAP}/common/run/containerd.sock"

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        words = [expand(word, _VARIABLES) for word in flags.split(machine.read(_FILE) or "")]
        return [Source(ARGUMENTS, _FILE, flags=parse_flags(words), home=True)]

    def version_text(self, machine: Machine) -> str | None:
        return (machine.read("/snap/microk8s/current/meta/snap.yaml") or "").partition("version:")[2]
