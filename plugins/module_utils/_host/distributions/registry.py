# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Every distribution, in the order that they are tried: several also leave kubeadm's files about."""

from __future__ import annotations

from ..._system.machine import Machine
from ..host import Host
from .base import Distribution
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
from .traits import DistributionState

_KNOWN = (
    *(MicroShift(), Rke2(), K3s(), K0s(), K8sSnap(), MicroK8s()),  # These have units of their own.
    *(OpenShift(), StarlingX(), Eks(), Kubespray(), Kubeadm()),
)
UNKNOWN = Unknown("; ".join(f"{each.markers[0]} ({each.name})" for each in _KNOWN))
DISTRIBUTIONS = (*_KNOWN, Plain(), UNKNOWN)
BY_NAME: dict[str, Distribution] = {each.name: each for each in DISTRIBUTIONS}
PROCESS_NAMES = frozenset(name for each in DISTRIBUTIONS for name in each.processes)
# These names tell by themselves, even in a copy that holds nothing but cgroups.
POD_ROOTS = tuple(root for each in DISTRIBUTIONS for root in each.traits.pod_roots)


def distribution_of(host: Host) -> Distribution:
    return BY_NAME[
        host.distribution.name if host.distribution else host.kubelet.distribution if host.kubelet else Plain.name
    ]


def read_state(machine: Machine) -> DistributionState | None:
    return next((state for each in DISTRIBUTIONS if (state := each.read_state(machine))), None)


def describe(state: DistributionState | None) -> dict[str, object]:
    """Its part of the returned `host`."""
    return {StarlingX.name: state and {"duplex": state.paired, "active": state.active}}
