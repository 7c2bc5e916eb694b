# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every platform, in the order that they are tried: several also leave kubeadm's files about."""

from __future__ import annotations

from ..._system.machine import Machine
from ..host import Host
from .base import Platform
from .eks import Eks
from .k0s import K0s
from .k8s_snap import K8sSnap
from .kubeadm import Kubeadm
from .kubespray import Kubespray
from .microk8s import MicroK8s
from .microshift import MicroShift
from .openshift import OpenShift
from .plain import Plain, Unknown
from .rancher import K3s, Rke2
from .starlingx import StarlingX
from .traits import PlatformState

_KNOWN = (
    *(MicroShift(), Rke2(), K3s(), K0s(), K8sSnap(), MicroK8s()),  # These have units of their own.
    *(OpenShift(), StarlingX(), Eks(), Kubespray(), Kubeadm()),
)
UNKNOWN = Unknown("; ".join(f"{each.markers[0]} ({each.name})" for each in _KNOWN))
PLATFORMS = (*_KNOWN, Plain(), UNKNOWN)
BY_NAME: dict[str, Platform] = {each.name: each for each in PLATFORMS}
PROCESS_NAMES = frozenset(name for each in PLATFORMS for name in each.processes)
# These names tell by themselves, even in a copy that holds nothing but cgroups.
POD_ROOTS = tuple(root for each in PLATFORMS for root in each.traits.pod_roots)


def platform_of(host: Host) -> Platform:
    return BY_NAME[host.platform.name if host.platform else host.kubelet.distribution if host.kubelet else Plain.name]


def read_state(machine: Machine) -> PlatformState | None:
    return next((state for each in PLATFORMS if (state := each.read_state(machine))), None)


def describe(state: PlatformState | None) -> dict[str, object]:
    """Its part of the returned `host`."""
    return {
        "pair": {"active": state.active} if state and state.paired else None,
        StarlingX.name: state and {"duplex": state.paired, "active": state.active},
    }
