# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""kubeadm rewrites the kubelet's configuration at each upgrade, and leaves KUBELET_EXTRA_ARGS alone."""

from __future__ import annotations

from ..._system.machine import Machine
from .base import Clues, Distribution

CONFIG = "/var/lib/kubelet/config.yaml"
FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
DEBIAN_FLAGS = "/etc/default/kubelet"
RPM_FLAGS = "/etc/sysconfig/kubelet"
_PROGRAMS = tuple(f"{folder}/kubeadm" for folder in ("/usr/bin", "/usr/local/bin", "/opt/bin"))


class Kubeadm(Distribution):
    name = title = "kubeadm"
    markers: tuple[str, ...] = (CONFIG, FLAGS, DEBIAN_FLAGS, RPM_FLAGS)
    flags = f"--config={CONFIG} --kubeconfig=/etc/kubernetes/kubelet.conf"
    variables = ("KUBELET_KUBEADM_ARGS", "KUBELET_EXTRA_ARGS")
    generated = (CONFIG, FLAGS)
    generator = "is rewritten by `kubeadm upgrade`, from the cluster's kubelet-config ConfigMap"

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        if clues.process and clues.process.in_container:
            return False
        if clues.command.is_spelt_out:
            return FLAGS in clues.command.environment_files or clues.config == CONFIG
        if clues.paths.config_file or clues.paths.environment_file:
            return False
        if clues.process:  # A copied tree may simply lack the unit.
            return not machine.live and clues.config in (None, CONFIG)
        if clues.command.words and not clues.command.kubelet_words:  # A script or a container hides the kubelet.
            return False
        return any(map(machine.exists, _PROGRAMS)) or super().is_mine(machine, clues)

    def environment_files(self, machine: Machine) -> tuple[str, ...]:
        """Of the two places for extra flags, a host uses one."""
        is_rpm = machine.is_folder("/etc/sysconfig") and not machine.exists("/etc/debian_version")
        is_rpm = not machine.exists(DEBIAN_FLAGS) and (is_rpm or machine.exists(RPM_FLAGS))
        return FLAGS, RPM_FLAGS if is_rpm else DEBIAN_FLAGS
