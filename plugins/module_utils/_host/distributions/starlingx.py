# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""StarlingX splits CPUs by itself, patches its kubelet, and may run as a pair of controllers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ..._core import inputs
from ..._core.cpuset import NO_CPUS, CpuSet
from ..._core.declaration import DECLARED, POLICY_LABEL
from ..._core.errors import Refusal, quoted
from ..._core.quantity import MI
from ..._core.topology import Topology
from ..._formats import envfile, flags
from ..._formats.source import BOM
from ..._system.machine import Machine, decode
from ..._system.sysfs import read_topology
from ..audit_context import AuditContext
from .base import Clues, Distribution, Redactor
from .floating import MARKER, is_floating
from .kubeadm import DEBIAN_FLAGS, RPM_FLAGS, Kubeadm
from .shell import host_word
from .traits import DistributionState, Traits

PLATFORM_CONF = "/etc/platform/platform.conf"
WORKER_RESERVED = "/etc/platform/worker_reserved.conf"

_STATES = {"active": True, "go-active": True, "standby": False, "disabled": False}
_PMON = "/etc/pmon.d/kubelet.conf"
_KEPT_KEYS = r"nodetype|subfunction|system_type|system_mode|vswitch_type|\w+_(?:CPU_LIST|CORES|BASE_RESERVED)"
_NO_WORKER = (
    "# This host has no worker function, so StarlingX gives all of it to the platform and has no command to split it.\n"
    "# Leave it out of the inventory, or name this finding in coresplit_ignore_findings."
)
_VSWITCH = "COMPUTE_VSWITCH_CORES"
_MEMORY = "WORKER_BASE_RESERVED"
_PER_NODE = {
    _VSWITCH: (r"node([0-9]{1,5}):([0-9]{1,5})", "node0:2"),
    _MEMORY: (r"node([0-9]{1,5}):([0-9]{1,9})M(?:i?B|i)(?::[0-9]+)?", "node0:10000MB:2"),  # Its MB are MiB.
}


class StarlingX(Kubeadm):
    name, title = "starlingx", "StarlingX"
    markers = (PLATFORM_CONF,)
    owns_kubelet = True
    owned = (DEBIAN_FLAGS, RPM_FLAGS, "/etc/systemd/system.conf.d/platform-cpuaffinity.conf", "/etc/platform/*")
    generator = "is rewritten by StarlingX, at an unlock or an upgrade"
    caveat = "StarlingX regenerates the kubelet's flags at the next unlock. `system host-cpu-modify` lasts."
    boot_remedy = "It derives them from `system host-cpu-modify` and `system host-memory-modify`, on a locked host."
    traits = Traits(
        unshares_reserved=True,
        places_pods=True,
        assigns_reserved=True,
        assigns_isolated=True,
        exempts_guaranteed=True,
        own_cpu_weight=True,
        spreads_irqs=True,
        pod_roots=("/k8s-infra", "/k8sinfra", "/k8sinfra.slice"),
        platform_pod_roots=("/k8sinfra_stx",),
    )

    def is_mine(self, machine: Machine, clues: Clues) -> bool:
        return Distribution.is_mine(self, machine, clues)

    def read_state(self, machine: Machine) -> DistributionState | None:
        return read_starlingx(machine)

    def monitor(self, machine: Machine) -> str | None:
        return "pmon-{action} kubelet" if machine.exists(_PMON) else None

    def captured(self, path: str, text: str, kind: str | None, redactor: Redactor) -> str | None:
        if not path.startswith("/etc/platform/"):
            return None
        text = re.sub(r"(?m)(?:^|[ \t])#.*", "", text)
        lines = re.findall(rf"(?m)^[ \t]*((?:export )?(?:{_KEPT_KEYS})=(?:\([^()]*\)|.*))", text)
        return "".join(f"{line.strip()}\n" for line in lines)

    def kubelet_fix(self, context: AuditContext) -> str:
        declaration, layout = context.declaration, context.layout
        if not _is_worker(context):
            return _NO_WORKER
        kubelet, label = context.host.kubelet, f"{POLICY_LABEL}=static"
        if declaration.openstack:
            note = "# Unlocking mends the memory. On an OpenStack compute host StarlingX reserves no CPUs at all."
            return f"{note}\n{_unlock_fix(context)}"
        if declaration.cpu_manager_policy == "static" or layout.reserved == layout.platform:
            differs = kubelet is not None and kubelet.settings.cpu_policy != declaration.cpu_manager_policy
            return _unlock_fix(context, declaration.cpu_manager_policy if differs else None)
        note = f"# StarlingX reserves vswitch and isolated CPUs only under {label}. Under `none` there is no remedy."
        if declaration.sources["cpu_manager_policy"] == DECLARED:
            return f"{note}\n# Declare coresplit_cpu_manager_policy: static, and audit again for the commands."
        return f"{note}\n{_unlock_fix(context, 'static')}"

    def quota_fix(self, context: AuditContext) -> None:
        """It has no command for this setting."""

    def boot_fix(self, context: AuditContext, arguments: Sequence[str]) -> str:
        return _unlock_fix(context)

    def restart_fix(self) -> str:
        return "pmon-restart kubelet"

    def live_advice(self, context: AuditContext) -> list[str]:
        if not _is_worker(context):
            return []
        return [
            "# For StarlingX itself to apply this split, lock the host, run these, and unlock it:",
            *(f"#   {command}" for command in _cpu_commands(context, "HOST")),
        ]


def _is_worker(context: AuditContext) -> bool:
    return context.host.distribution is None or context.host.distribution.splits


def _unlock_fix(context: AuditContext, policy: str | None = None) -> str:
    if not _is_worker(context):
        return _NO_WORKER
    host = host_word(context)
    memory = context.declaration.platform_memory
    by_node = memory if isinstance(memory, Mapping) else {0: memory} if memory else {}
    return "\n".join(
        [
            "# Unlocking reboots the host. Of a pair, take the standby first.",
            f"system host-lock {host}",
            "# Once it is locked:",
            *_cpu_commands(context, host),
            *([f"system host-label-assign --overwrite {host} {POLICY_LABEL}={policy}"] if policy else []),
            *(f"system host-memory-modify -m {-(-size // MI)} {host} {node}" for node, size in by_node.items()),
            f"system host-unlock {host}",
        ]
    )


def _cpu_commands(context: AuditContext, host: str) -> list[str]:
    layout = context.layout
    functions = {"platform": layout.platform, "vswitch": layout.vswitch, "application-isolated": layout.isolated}
    return [f"system host-cpu-modify {host} -f {name} -c {cpus}" for name, cpus in functions.items() if cpus]


def read_starlingx(machine: Machine) -> DistributionState | None:
    platform, reserved = _variables(machine, PLATFORM_CONF), _variables(machine, WORKER_RESERVED)
    if not platform and not reserved:
        return None
    # Workers carry their system's mode too, but only the controllers are a pair.
    is_controller = platform.get("nodetype", "controller").lower() == "controller"
    duplex = is_controller and platform.get("system_mode", "").lower().startswith("duplex")
    floating = is_floating(machine)
    return DistributionState(
        StarlingX.name,
        "StarlingX",
        StarlingX.traits,
        paired=duplex,
        splits=_has_worker_function(platform),
        declared=_declared(machine, reserved),
        active=_is_active(machine) if duplex and machine.live else None,
        floating=floating,
        stale_marker=MARKER if not floating and machine.exists(MARKER) else None,
    )


def _has_worker_function(platform: Mapping[str, str]) -> bool:
    """Early releases call it `compute`. A file that does not tell is taken for a worker's."""
    if functions := platform.get("subfunction", "").lower():
        return bool(re.search("worker|compute", functions))
    kind, system = (platform.get(name, "").lower() for name in ("nodetype", "system_type"))
    return kind != "storage" and (kind, system) != ("controller", "standard")


def _variables(machine: Machine, path: str) -> dict[str, str]:
    """Bash reads these files, so `export`, a comment after a value and an array over several lines all count."""
    text = re.sub(r"(?m)^[ \t]*export[ \t]+|[ \t]+#[^\r\n]*", "", (machine.read(path) or "").removeprefix(BOM))
    text = re.sub(r"=\([^()]*\)", lambda array: " ".join(re.sub(r"(?m)^#.*|\\", "", array[0]).split()), text)
    return envfile.parse(text, path)


def _declared(machine: Machine, reserved: Mapping[str, str]) -> dict[str, object]:
    platform = inputs.cpu_list(reserved.get("PLATFORM_CPU_LIST", ""), f"PLATFORM_CPU_LIST in {WORKER_RESERVED}")
    if not platform:  # The packaged placeholder, whose other values are only examples.
        return {}
    declared: dict[str, object] = {"platform_cpus": str(platform)}
    if memory := _per_node(reserved, _MEMORY):
        declared["platform_memory"] = {node: f"{mebibytes}Mi" for node, mebibytes in memory.items()}
    topology = read_topology(machine)
    counts = _per_node(reserved, _VSWITCH)
    vswitch = _vswitch_cpus(topology, platform, counts)
    declared.update({"vswitch_cores": counts} if vswitch is None else {"vswitch_cpus": str(vswitch)})
    isolated = topology.boot_isolated - platform - (vswitch or NO_CPUS)
    declared["isolated_cpus"] = str(isolated)
    if topology.split_cores(platform) or topology.split_cores(isolated):
        declared["allow_split_cores"] = True
    return declared


def _per_node(reserved: Mapping[str, str], name: str) -> dict[str, int]:
    """An array like `("node0:2" "node1:0")`, without its zeros."""
    pattern, example = _PER_NODE[name]
    figures = {}
    for word in flags.split(reserved.get(name, "").strip("()")):
        match = re.fullmatch(pattern, word)
        if not match:
            raise Refusal(
                f'{name} in {WORKER_RESERVED} has the unknown entry {quoted(word)}. Write it like "{example}".'
            )
        if int(match[2]):
            figures[str(int(match[1]))] = int(match[2])
    return figures


def _vswitch_cpus(topology: Topology, platform: CpuSet, counts: Mapping[str, int]) -> CpuSet | None:
    """The file has only counts, but the kernel booted these cores as isolated. None where it cannot tell."""
    if counts and not topology.boot_isolated:
        return None
    cpus = NO_CPUS
    for node, count in counts.items():
        free = [core.cpus for core in topology.cores if core.node == int(node) and not core.cpus & platform]
        if len(free) < count:
            return None
        cpus |= CpuSet.union(sorted(free, key=lambda core: not core & topology.boot_isolated)[:count])
    return cpus


def _is_active(machine: Machine) -> bool | None:
    """By the group, which every release has. `sm-query` calls a service that it does not know disabled."""
    command = ["sm-query", "service-group", "controller-services"]
    answer = re.search(
        r"controller-services\s+(?:is\s+)?([\w-]+)", decode(machine.run(command, check=False, timeout=10))
    )
    return _STATES.get(answer[1]) if answer else None
