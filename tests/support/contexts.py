"""Audit contexts built from the model alone: 8 CPUs in pairs, platform 0-1, and right unless a test says otherwise."""

from dataclasses import replace

from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import Cgroups, Cpuset, ancestors
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import read_options
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import BURSTABLE, Bandwidth, Container, Pod
from ansible_collections.coresplit.aio.plugins.module_utils._core.process_groups import group_processes
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import Process
from ansible_collections.coresplit.aio.plugins.module_utils._core.quantity import GI
from ansible_collections.coresplit.aio.plugins.module_utils._core.sample import Load, Sample
from ansible_collections.coresplit.aio.plugins.module_utils._core.topology import Core, Memory, Topology
from ansible_collections.coresplit.aio.plugins.module_utils._core.tuning import Tuning
from ansible_collections.coresplit.aio.plugins.module_utils._engine.audit import examine
from ansible_collections.coresplit.aio.plugins.module_utils._host.audit_context import AuditContext
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.registry import BY_NAME
from ansible_collections.coresplit.aio.plugins.module_utils._host.distributions.traits import DistributionState
from ansible_collections.coresplit.aio.plugins.module_utils._host.host import Host
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.model import Interrupts
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.allocatable import allocatable
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.merge import merge, unknown_keys
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import (
    CONFIG,
    ENVIRONMENT,
    CpuCheckpoint,
    Kubelet,
    Source,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.resolve import resolve

cpus = CpuSet.parse

ONLINE = cpus("0-7")
TOPOLOGY = Topology(ONLINE, ONLINE, tuple(Core(CpuSet([n, n + 1]), 0) for n in range(0, 8, 2)), {0: ONLINE})
ROOT = "/kubepods.slice"
QOS = f"{ROOT}/kubepods-burstable.slice"


def kubelet(fields=None, flags=None, *, shared=None, **others):
    """With `shared`, the policy is static and that is its pool."""
    policy = {"cpuManagerPolicy": "static"} if shared else {}
    fields = {"reservedSystemCPUs": "0-1", "systemReserved": {"memory": "2Gi"}, **policy, **(fields or {})}
    sources = [
        Source(CONFIG, "/var/lib/kubelet/config.yaml", fields={k: v for k, v in fields.items() if v is not None}),
        Source(ENVIRONMENT, "/etc/default/kubelet", flags=tuple((flags or {}).items())),
    ]
    settings = merge(sources)
    found = Kubelet("kubeadm", (1, 34, 3), 700, "kubelet.service", settings, settings)
    checkpoint = CpuCheckpoint("/var/lib/kubelet/cpu_manager_state", "static", cpus(shared)) if shared else None
    return replace(found, unknown_keys=unknown_keys(sources), cpu_checkpoint=checkpoint, **others)


def starlingx(declared=None, **state):
    return DistributionState("starlingx", "StarlingX", BY_NAME["starlingx"].traits, declared or {}, **state)


def pod(name="web", on="0-7", *, within="0-7", namespace="default", quota=None, exclusive=False, number=1):
    """One container, `on` these CPUs, `within` a pod that has those."""
    uid = f"{number:08x}"
    cgroup = f"{QOS}/kubepods-burstable-pod{uid}.slice"
    bandwidth = Bandwidth(quota, periods=100, throttled_periods=40) if quota else Bandwidth()
    own = cpus(on) if exclusive else NO_CPUS
    container = Container(uid, "main", f"{cgroup}/cri-containerd-{uid}.scope", cpus(on), bandwidth, exclusive=own)
    return Pod(uid, namespace, name, BURSTABLE, cgroup, cpus(within), bandwidth, (container,))


def process(pid, name, on, cgroup=None, parent=1):
    cgroup = cgroup or f"/system.slice/{name}.service"
    return Process(pid, name, cgroup, cgroup, {cpus(on): (pid,)}, parent=parent)


def audit_context(options=None, *, cpusets=None, tuning=None, sample=None, will_not_fit=(), **parts):
    parts = {
        "memory": Memory(16 * GI),
        "processes": (process(1, "systemd", "0-1", "/init.scope", 0), process(700, "kubelet", "0-1")),
        "kubelet": kubelet(),
        "pods": (pod(),),
        "interrupts": Interrupts((), cpus("0-1"), cpus("0-1"), None),
        "facts": {"daemons": ()},
        **parts,
    }
    limits = {"/init.scope": "0-1", "/system.slice": "0-1", QOS: "", **(cpusets or {})}
    host = Host(**{"name": "edge-0", "topology": TOPOLOGY, "cgroups": _cgroups(limits, parts), **parts})
    declaration = resolve(read_options(options or {}), host)
    layout = host.lay_out(declaration)
    right = kubelet({"reservedSystemCPUs": str(layout.reserved)})
    return AuditContext(
        host,
        declaration,
        layout,
        group_processes(host.processes, declaration.exempt_units) if host.processes else None,
        allocatable(host.kubelet.settings, TOPOLOGY, host.memory) if host.kubelet and host.memory else None,
        allocatable(right.settings, TOPOLOGY, host.memory) if host.memory else None,
        will_not_fit,
        tuning or Tuning("root=/dev/vda"),
        sample or Sample(5, {}, Load({})),
        right.settings,
    )


def findings(*arguments, **parts):
    return {finding.id: finding for finding in examine(audit_context(*arguments, **parts))[0]}


def _cgroups(limits, parts):
    paths = {*limits, *(each.cpuset for each in parts["processes"] or ())}
    for each in parts["pods"] or ():
        paths.add(each.cgroup)
        limits.update({inner.cgroup: str(inner.cpus) for inner in each.containers if inner.cpus != each.cpus})
        paths.update(inner.cgroup for inner in each.containers)
    cpusets = {"/": Cpuset(NO_CPUS, ONLINE)}
    for path in sorted({each for leaf in paths for each in (leaf, *ancestors(leaf))} - {"/"}):
        configured, inherited = cpus(limits.get(path, "")), cpusets[next(ancestors(path), "/")].effective
        cpusets[path] = Cpuset(configured, configured & inherited or inherited)
    return Cgroups("v2", "systemd", (ROOT,), cpusets)
