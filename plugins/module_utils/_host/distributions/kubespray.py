# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kubespray writes the kubelet's files from its own variables, at each of its runs."""

from __future__ import annotations

from ..._system.machine import Machine
from .base import Distribution

_FLAGS = "/etc/kubernetes/kubelet.env"
_CONFIG = "/etc/kubernetes/kubelet-config.yaml"


class Kubespray(Distribution):
    name, title = "kubespray", "Kubespray"
    markers = (_FLAGS, _CONFIG)
    flags = f"--config={_CONFIG} --kubeconfig=/etc/kubernetes/kubelet.conf"
    variables = ("KUBELET_ARGS",)
    owned = (_FLAGS, _CONFIG)
    generator = "is rewritten by Kubespray's next run, from its variables"
    caveat = (
        "Kubespray's next run rewrites the kubelet's files. "
        "Put these settings in its variables too: see docs/kubespray.md."
    )

    def environment_files(self, machine: Machine) -> tuple[str, ...]:
        return (_FLAGS,)
