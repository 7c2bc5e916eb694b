# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Amazon EKS. nodeadm rewrites the kubelet's files at each boot; the older image's bootstrap.sh whenever it is run."""

from __future__ import annotations

from ..._system.machine import Machine
from ..._system.unit_command import Command
from ..kubelet.state import DROP_IN, Source
from .base import Distribution

_ENVIRONMENT = "/etc/eks/kubelet/environment"
_CONFIG = "/etc/kubernetes/kubelet/config.json"
_CGROUPS = {"systemReservedCgroup": "/system", "kubeReservedCgroup": "/runtime"}


class Eks(Distribution):
    name, title = "eks", "EKS"
    markers = (_ENVIRONMENT, "/etc/eks/bootstrap.sh")
    generated = (
        _CONFIG,
        f"{_CONFIG}.d/??-nodeadm.conf",
        _ENVIRONMENT,
        "/etc/kubernetes/kubelet/kubelet-config.json",
        "/etc/systemd/system/kubelet.service",
        "/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf",
        "/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf",
    )
    generator = "is rewritten from the instance's user data, by nodeadm at each boot or by bootstrap.sh"
    automatic = True
    overrides_unit = True
    caveat = "An instance that replaces this one starts without these settings. Put them in its user data too."

    def regenerated(self, machine: Machine, command: Command, documents: list[Source]) -> list[Source]:
        """nodeadm always names both cgroups, whatever someone has since taken out of its file."""
        main = documents[0] if documents and documents[0].path == _CONFIG else None
        if main is None or _CGROUPS.keys() <= main.fields.keys() or not main.fields:
            return documents
        restored = {name: cgroup for name, cgroup in _CGROUPS.items() if name not in main.fields}
        return [main, Source(DROP_IN, "what nodeadm writes at boot", fields=restored, generated=True), *documents[1:]]
