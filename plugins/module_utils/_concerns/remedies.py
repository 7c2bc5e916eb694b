# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fixes, as shell that can be pasted. Text from the host appears only as a quoted word, never in a comment."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping

from .._core.audit_context import AuditContext
from .._core.kubelet.state import STRICT_RESERVATION
from .._core.quantity import MI, format_bytes
from .._core.wording import plain

UNNAMED_HOST = "HOST"  # An empty --limit would mean every host.
_MAX_WORD = 300
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def word(text: str) -> str:
    return shlex.quote(plain(text[:_MAX_WORD]))


def is_control_plane(namespace: str, name: str) -> bool:
    return namespace.startswith(("kube-system", "openshift-")) and name.startswith(_CONTROL_PLANE)


def converge(context: AuditContext, area: str, *options: str) -> str:
    """Have this collection mend an area. Where another tool owns the kubelet's files, they are left alone."""
    areas = list(dict.fromkeys((*context.declaration.manage, area)))
    if area != "kubelet" and (context.is_starlingx or context.is_openshift):
        areas = [each for each in areas if each != "kubelet"]
    if tuple(areas) != context.declaration.manage:
        options += ("-e", f"coresplit_manage={','.join(areas)}")
    command = shlex.join(["ansible-playbook", "coresplit.aio.converge", *options])
    lines = [f"{command} --limit={word(context.host.name or UNNAMED_HOST)}"]
    if area not in context.declaration.manage:
        lines.insert(0, f"# coresplit_manage leaves out {area}. Unless another tool is to mend it:")
    return "\n".join(lines)


def live_fix(context: AuditContext, area: str) -> str:
    """For what is wrong in the kernel, which needs no change to the kubelet."""
    lines = [converge(context, area)]
    if context.is_starlingx:
        lines.append("# For StarlingX itself to apply this split, lock the host, run these, and unlock it:")
        lines += [f"#   {command}" for command in _cpu_commands(context, "HOST")]
    return "\n".join(lines)


def kubelet_fix(context: AuditContext) -> str:
    """For what is wrong in the kubelet's settings, by the tool that owns them."""
    if context.is_openshift:
        return _kubelet_config(context)
    return starlingx_fix(context) if context.is_starlingx else converge(context, "kubelet")


def starlingx_fix(context: AuditContext) -> str:
    host = word(context.host.name or UNNAMED_HOST)
    memory = context.declaration.platform_memory
    by_node = memory if isinstance(memory, Mapping) else {0: memory} if memory else {}
    return "\n".join(
        [
            "# Unlocking reboots the host. Of a pair, take the standby first.",
            f"system host-lock {host}",
            "# Once it is locked:",
            *_cpu_commands(context, host),
            *(f"system host-memory-modify -m {-(-size // MI)} {host} {node}" for node, size in by_node.items()),
            f"system host-unlock {host}",
        ]
    )


def machine_pool(context: AuditContext) -> str:
    """OpenShift's pool for this node."""
    host = context.host
    if host.node and any(label.startswith("node-role.kubernetes.io/") for label in host.node.labels):
        is_master = any(f"node-role.kubernetes.io/{role}" in host.node.labels for role in ("master", "control-plane"))
    else:
        is_master = any(is_control_plane(pod.namespace, pod.name) for pod in host.pods or ())
    return "master" if is_master else "worker"


def oc_apply(kind: str, metadata: list[str], spec: list[str]) -> str:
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


def _cpu_commands(context: AuditContext, host: str) -> list[str]:
    layout = context.layout
    functions = {"platform": layout.platform, "vswitch": layout.vswitch, "application-isolated": layout.isolated}
    return [f"system host-cpu-modify {host} -f {name} -c {cpus}" for name, cpus in functions.items() if cpus]


def _kubelet_config(context: AuditContext) -> str:
    """The whole declaration in one manifest, as a pool's last KubeletConfig replaces the others."""
    declaration, pool = context.declaration, machine_pool(context)
    memory = declaration.total_memory
    fields = {
        "cpuCFSQuota": declaration.cfs_quota != "disabled",
        "cpuManagerPolicy": declaration.cpu_manager_policy,
        "cpuManagerPolicyOptions": {STRICT_RESERVATION: "true"} if declaration.strict_reservation else None,
        "reservedSystemCPUs": str(context.layout.reserved),
        "systemReserved": {"memory": format_bytes(memory)} if memory else None,
    }
    spec = [
        "machineConfigPoolSelector:",
        "  matchLabels:",
        f'    pools.operator.machineconfiguration.openshift.io/{pool}: ""',
        "kubeletConfig:",
        *(f"  {field}: {json.dumps(value)}" for field, value in fields.items() if value is not None),
    ]
    advice = "# If the pool has a KubeletConfig already, put these fields in that one instead.\n"
    return advice + oc_apply("KubeletConfig", [f"name: coresplit-{pool}"], spec)
