# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""OpenShift's machine-config operator owns the kubelet's files and the boot arguments."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..._system.machine import Machine
from ..audit_context import AuditContext
from .base import Clues, Distribution
from .shell import is_control_plane
from .traits import STOCK, Traits

CONFIG = "/etc/kubernetes/kubelet.conf"  # Anywhere else, this is a kubeconfig.
# What a new KubeletConfig would otherwise take away. `reservedMemory` must go on adding up with the last three.
_CARRIED = (
    "cpuManagerPolicyOptions",
    "topologyManagerPolicy",
    "topologyManagerPolicyOptions",
    "topologyManagerScope",
    "memoryManagerPolicy",
    "reservedMemory",
    "evictionHard",
    "kubeReserved",
    "systemReserved",
)
_PARTITIONING = "/etc/kubernetes/openshift-workload-pinning"


class OpenShift(Distribution):
    name, title = "openshift", "OpenShift"
    markers = ("/etc/machine-config-daemon", "/etc/openshift/kubelet.conf.d")
    flags = f"--config={CONFIG} --kubeconfig=/var/lib/kubelet/kubeconfig"
    generated = (CONFIG, "/etc/openshift/kubelet.conf.d/20-auto-sizing.conf")
    owned = ("/etc/systemd/*", "/etc/tuned/*", "/etc/sysconfig/irqbalance", "/etc/node-sizing*.env")
    generator = "is rewritten by OpenShift's operators, from a KubeletConfig, MachineConfig or PerformanceProfile"
    owns_kubelet = True
    caveat = "The machine-config operator owns the kubelet's files, and may degrade the node. A KubeletConfig lasts."
    boot_remedy = "Use a PerformanceProfile, or a MachineConfig whose kernelArguments are: {arguments}"

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        # For a tree that holds little else. On a live host that file may be a kubeconfig, which is not ours to read.
        text = "" if machine.live or clues.process else machine.read(CONFIG) or ""
        is_config = clues.config == CONFIG or "KubeletConfiguration" in text or "cgroupDriver" in text
        return is_config or super().is_mine(machine, clues)

    def read_traits(self, machine: Machine) -> Traits:
        return read_traits(machine)

    def kubelet_fix(self, context: AuditContext) -> str:
        return _kubelet_config(context)

    edit_fix = kubelet_fix

    def boot_fix(self, context: AuditContext, arguments: Sequence[str]) -> str | None:
        pool = _pool(context)
        metadata = [f"name: 99-coresplit-{pool}", "labels:", f"  machineconfiguration.openshift.io/role: {pool}"]
        spec = ["kernelArguments:", *(f'- "{each}"' for each in arguments)]
        return _oc_apply("MachineConfig", metadata, spec) if arguments else None


def read_traits(machine: Machine) -> Traits:
    """Under workload partitioning the kubelet keeps reserved CPUs out of the pool, and CRI-O pins its pods there."""
    return Traits(unshares_reserved=True, places_pods=True) if machine.exists(_PARTITIONING) else STOCK


def _pool(context: AuditContext) -> str:
    host = context.host
    if host.node and any(label.startswith("node-role.kubernetes.io/") for label in host.node.labels):
        is_master = any(f"node-role.kubernetes.io/{role}" in host.node.labels for role in ("master", "control-plane"))
    else:
        is_master = any(is_control_plane(pod) for pod in host.pods or ())
    return "master" if is_master else "worker"


def _oc_apply(kind: str, metadata: list[str], spec: list[str]) -> str:
    return "\n".join(
        [
            "# The machine-config operator drains and reboots each node of the pool in turn.",
            "oc apply -f - <<'EOF'",
            "apiVersion: machineconfiguration.openshift.io/v1",
            f"kind: {kind}",
            "metadata:",
            *(f"  {line}" for line in metadata),
            "spec:",
            *(f"  {line}" for line in spec),
            "EOF",
        ]
    )


def _kubelet_config(context: AuditContext) -> str:
    """The whole declaration in one manifest, as a pool's last KubeletConfig replaces the others."""
    declaration, pool = context.declaration, _pool(context)
    values = context.wanted.values if context.wanted else {}
    fields = {
        "cpuCFSQuota": declaration.cfs_quota != "disabled",
        "cpuManagerPolicy": declaration.cpu_manager_policy,
        "reservedSystemCPUs": str(context.layout.reserved),
        **{name: values.get(name) or None for name in _CARRIED},
    }
    spec = [
        "machineConfigPoolSelector:",
        "  matchLabels:",
        f'    pools.operator.machineconfiguration.openshift.io/{pool}: ""',
        "kubeletConfig:",
        *(f"  {field}: {json.dumps(value, default=str)}" for field, value in fields.items() if value is not None),
    ]
    advice = "# If the pool has a KubeletConfig already, put these fields in that one instead.\n"
    return advice + _oc_apply("KubeletConfig", [f"name: coresplit-{pool}"], spec)
