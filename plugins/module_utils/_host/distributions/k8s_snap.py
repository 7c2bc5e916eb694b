# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Canonical Kubernetes, the snap `k8s`. Its daemon updates single lines of the kubelet's flags, and keeps the rest."""

from __future__ import annotations

from ..._formats.source import BOM
from ..._system.machine import Machine
from ..._system.unit_command import Command
from ..kubelet.state import Source
from . import reading
from .base import Distribution, KubeletProcess

_SNAP = "k8s"
_FILE = f"/var/snap/{_SNAP}/common/args/kubelet"


class K8sSnap(Distribution):
    name, title = "k8s-snap", "Canonical Kubernetes"
    markers = (_FILE,)
    units = ("snap.k8s.kubelet.service",)
    program = f"/snap/{_SNAP}/current/bin/kubelet"

    def started(self, process: KubeletProcess) -> bool:
        return process.words[0].startswith(f"/snap/{_SNAP}/") or self.units[0] in process.units

    def flag_sources(self, machine: Machine, command: Command) -> list[Source]:
        return [reading.snap_arguments(machine, _SNAP, _FILE)]

    def faults(self, machine: Machine, command: Command) -> list[tuple[str, str]]:
        text = machine.read(_FILE) or ""
        marks = {"a byte order mark": text.startswith(BOM), "CRLF line ends": "\r\n" in text}
        return [(_FILE, f"has {mark}, which bash passes on to the kubelet") for mark, found in marks.items() if found]

    def version_text(self, machine: Machine, command: Command) -> str | None:
        return reading.snap_version(machine, _SNAP)
