# ruff: noqa: E501
# One case a line reads better than wrapped tables.
import json
import re
import shlex
import subprocess
from dataclasses import replace

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_findings
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.watcher import (
    findings as watcher_findings,
)
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.findings import Check
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Bandwidth, Node
from ansible_collections.coresplit.aio.plugins.module_utils._core.sample import Consumer, Load, Sample
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import WILL_NOT_FIT, AffectedPod
from ansible_collections.coresplit.aio.plugins.module_utils._core.tuning import Assignment, Tuning, UnitCpus
from ansible_collections.coresplit.aio.plugins.module_utils._engine.audit import checks, examine
from ansible_collections.coresplit.aio.plugins.module_utils._host.audit_context import PARTS
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.model import Interrupts, Irq, Irqbalance
from support.contexts import (
    ONLINE,
    QOS,
    ROOT,
    TOPOLOGY,
    audit_context,
    cpus,
    findings,
    kubelet,
    pod,
    process,
    starlingx,
)

TRAPPED = {"cpusets": {ROOT: "0-1"}, "pods": (pod(on="0-1", within="0-1"),)}
FLOATING = {"cpusets": {"/system.slice": ""}, "processes": (process(300, "sshd", "0-7"),)}
PINNED_RUNTIME = {
    "cpusets": {"/system.slice": ""},
    "processes": (
        process(500, "containerd", "0-1"),
        process(510, "containerd-shim", "0-1", "/system.slice/containerd.service"),
        process(520, "nginx", "0-1", pod().containers[0].cgroup, parent=510),
    ),
}
MASKED = {"processes": (process(520, "nginx", "0-1", pod().containers[0].cgroup),)}
SELF_PINNED = {"processes": (process(520, "nginx", "5", pod().containers[0].cgroup),)}
QUOTA_OFF = {"kubelet": kubelet({"cpuCFSQuota": False})}
COMPUTE = {"labels": {"openstack-compute-node": "enabled"}}
VSWITCH = {"vswitch_cpus": "2-3"}
STRICT = {"cpuManagerPolicyOptions": {"strict-cpu-reservation": "true"}}
TUNED = Tuning("", tuned=(Assignment("/etc/tuned/mine/tuned.conf", "scheduler", "isolated_cores", "2-7"),))
APPLIED = Applied({}, {"platform": "0-1", "pods": "0-7"}, ONLINE)
NINTH_CPU_OFFLINE = {"topology": replace(TOPOLOGY, present=cpus("0-8"))}
BUSY_PLATFORM = {0: 99.0, 1: 97.0}


def interrupts(on="0-1", default="0-1", movable=True, irqbalance=None):
    return Interrupts((Irq(24, ("eth0",), cpus(on), movable),), cpus(default), None, irqbalance)


def balancer(banned, running=True):
    return interrupts(irqbalance=Irqbalance("/etc/default/irqbalance", running, cpus(banned) if banned else None))


def queue(fires_on, serves="0-7", devices=("nvme0q1",)):
    return {"interrupts": Interrupts((Irq(30, devices, cpus(serves), False, cpus(fires_on)),), cpus("0-1"), None, None)}


def exclusive(on, within):
    """A container that the checkpoint gives CPUs 4-5."""
    holder = pod(on=on, within=within)
    holder = replace(holder, containers=(replace(holder.containers[0], exclusive=cpus("4-5")),), exclusive=cpus("4-5"))
    return {"pods": (holder,), "cpusets": {holder.cgroup: within}, "kubelet": kubelet(shared="0-3,6-7")}


def unit_on(on):
    setting = Assignment("/etc/systemd/system/l1.service", "Service", "CPUAffinity", on)
    return {"facts": {"daemons": (UnitCpus("l1.service", cpus(on), (setting,)),)}}


def throttling(throttled):
    return Sample(5, {pod().cgroup: Bandwidth(50_000, 100_000, 50, throttled, 900_000)}, Load({}))


def booted(line):
    return {"tuning": Tuning(line)}


# id, severity, a line of its evidence, the declaration, the host
RAISED = [
    ("pods-confined-to-platform", "error", "/sys/fs/cgroup/kubepods.slice/cpuset.cpus is 0-1, which gives CPUs 0-1 to default/web", {}, TRAPPED),
    ("pods-confined-to-platform", "error", "0-1 to new pods", {}, {"cpusets": {ROOT: "0-1"}, "pods": (), "processes": None, "kubelet": None}),
    ("pods-confined-to-platform", "error", "nginx (PID 520) of default/web has the mask 0-1", {}, PINNED_RUNTIME),
    ("pods-confined-to-platform", "error", "is 0-1", {}, {**TRAPPED, "kubelet": kubelet(shared="0-7")}),
    ("pods-confined-to-platform", "error", "is 0-1", {"manage": ["kubelet"]}, TRAPPED),
    ("pods-confined-to-platform", "error", "is 0-3", {}, {"cpusets": {ROOT: "0-3", "/system.slice": "0-3"}, "pods": ()}),
    ("pods-confined-to-platform", "error", "nginx (PID 520) of default/web has the mask 0-1", {}, MASKED),
    ("pods-self-pinned", "info", "nginx (PID 520) of default/web has the mask 5 on 1 thread", {}, SELF_PINNED),
    ("exclusive-cpus-unreachable", "error", "4-5 and runs on 0-1: /sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod00000001.slice/cpuset.cpus is 0-1", {}, exclusive("0-1", "0-1")),
    ("exclusive-cpus-unreachable", "error", "4-5 and runs on 4:", {}, exclusive("4", "0-4")),
    ("exclusive-cpus-unreachable", "warning", "scope/cpuset.cpus is 6-7", {}, exclusive("6-7", "0-7")),
    ("managed-irqs-on-dedicated-cpus", "info", "IRQ 30 (nvme0q1) fires on 3, for CPUs 0-7", VSWITCH, queue("3")),
    ("managed-irqs-on-dedicated-cpus", "info", "fires on 5", {}, {**exclusive("4-5", "0-7"), **queue("5", "4-7")}),
    ("unit-loses-cpus", "warning", "l1.service asks for CPUs 3, and cannot start", {}, unit_on("3")),
    ("cfs-quota-turned-off", "error", "config.yaml sets cpuCFSQuota to false", {"cfs_quota": "enabled"}, QUOTA_OFF),
    ("cfs-quota-turned-off", "error", "--cpu-cfs-quota to false", {"cfs_quota": "exclusive_exempt"}, {"kubelet": kubelet(flags={"cpu-cfs-quota": "false"})}),
    ("pod-mask-inherited", "error", "containerd (PID 500) has the mask 0-1 on 1 thread", {}, PINNED_RUNTIME),
    ("pod-mask-inherited", "warning", "containerd (PID 500)", {}, {**PINNED_RUNTIME, "processes": PINNED_RUNTIME["processes"][:1]}),
    ("pods-on-vswitch", "error", "CPUs 0-7 to default/web", VSWITCH, {}),
    ("pods-on-vswitch", "error", "sets cpuManagerPolicyOptions", {**VSWITCH, "strict_reservation": True}, {"kubelet": kubelet(shared="0-7")}),
    ("pods-on-vswitch", "error", "default/web", VSWITCH, {"kubelet": kubelet(shared="0-7")}),
    ("pods-on-vswitch", "error", "default/web", VSWITCH, {"kubelet": kubelet(shared="0-7", version=(1, 24, 3))}),
    ("cpusets-left-alone", "info", "CPUs 4-5 to default/web", {}, {"pods": (pod(on="4-5"),), "processes": (process(300, "dracpu", "0-1"),)}),
    ("pod-cpus-differ", "warning", "scope/cpuset.cpus is 4-5", {}, {"pods": (pod(on="4-5"),)}),
    ("pod-cpus-differ", "warning", "CPUs 0-7 to default/web", COMPUTE, {}),
    ("allocatable-exceeds-pod-cpus", "warning", "is 0-1", {}, TRAPPED),
    ("allocatable-exceeds-pod-cpus", "info", "is 0-1", COMPUTE, TRAPPED),
    ("daemons-off-platform", "error", "sshd (PID 300) in /system.slice/sshd.service may run on CPUs 0-7", {}, FLOATING),
    ("daemons-off-platform", "error", "/system.slice may run on CPUs 0-7", {}, {**FLOATING, "processes": None}),
    ("daemons-off-platform", "info", "sshd", {}, {**FLOATING, "distribution": starlingx(floating=True)}),
    ("daemons-off-platform", "error", "/marker is stale", {}, {**FLOATING, "distribution": starlingx(stale_marker="/marker")}),
    ("daemon-on-exclusive-cpu", "warning", "default/web (4-5)", {}, {**FLOATING, "pods": (pod(on="4-5", exclusive=True),)}),
    ("irqs-off-platform", "warning", "/proc/irq/24/smp_affinity_list is 0-7 (eth0)", {}, {"interrupts": interrupts("0-7", "0-7")}),
    ("irqs-off-platform", "info", "is 5", {}, {"interrupts": interrupts("5")}),
    ("competing-writer", "warning", "[scheduler] isolated_cores=2-7", {}, {"tuning": TUNED, "processes": (process(9, "tuned", "0-1"),)}),
    ("competing-writer", "warning", "bans 4-7, and not all of 2-7", {}, {"interrupts": balancer("4-7")}),
    ("competing-writer", "warning", "CPUAffinity=0 1", {}, {"tuning": Tuning("", affinities=(Assignment("/etc/systemd/system.conf", "Manager", "CPUAffinity", "0 1"),))}),
    ("platform-saturated", "warning", "etcd (PID 8) used 95% of a CPU", {}, {"sample": Sample(5, {}, Load(BUSY_PLATFORM, (Consumer(8, "etcd", 95, 1),)))}),
    ("cpu-not-reserved", "error", "Allocatable is 6 CPUs, and should be 4", VSWITCH, {}),
    ("cpu-not-reserved", "error", "No file or flag of the kubelet sets reservedSystemCPUs", {}, {"kubelet": kubelet({"reservedSystemCPUs": None})}),
    ("cpu-not-reserved", "error", "/etc/default/kubelet sets --reserved-cpus to 6-7, which wins", {"platform_cpus": "0-1"}, {"kubelet": kubelet(flags={"reserved-cpus": "6-7"})}),
    ("cpu-offline", "warning", "The Node offers 7 CPUs, and pods have 6", {}, {**NINTH_CPU_OFFLINE, "node": Node("edge-0", {}, True, 7000, 1 << 30, None)}),
    ("cpu-offline", "warning", "CPUs 8 were online at the last converge", {}, {**NINTH_CPU_OFFLINE, "applied": replace(APPLIED, online=cpus("0-8"))}),
    ("allocatable-differs", "warning", "The Node offers 7 CPUs, and pods have 6", {}, {"node": Node("edge-0", {}, True, 7000, 1 << 30, None)}),
    ("cpu-offline", "info", "online is 0-7, of 0-8", {}, NINTH_CPU_OFFLINE),
    ("no-memory-eviction", "warning", "sets evictionHard to nodefs.available=5%", {}, {"kubelet": kubelet({"evictionHard": {"nodefs.available": "5%"}})}),
    ("no-memory-eviction", "warning", "sets --eviction-hard to memory.available=0%", {}, {"kubelet": kubelet(flags={"eviction-hard": "memory.available<0%"})}),
    ("memory-not-reserved", "error", "config.yaml sets systemReserved to memory=2Gi", {"platform_memory": "3Gi"}, {}),
    ("pods-will-not-fit", "warning", "default/db (will not fit)", VSWITCH, {"will_not_fit": [AffectedPod("default", "db", WILL_NOT_FIT)]}),
    ("cfs-quota-setting-missing", "error", "has cpuCfsQuota, which is ignored", {"cfs_quota": "disabled"}, {"kubelet": kubelet({"cpuCfsQuota": False})}),
    ("cfs-quota-still-enforced", "error", "default/web: cpu.max is 50000 100000, throttled in 40 of 100", {"cfs_quota": "disabled"}, {"pods": (pod(quota=50_000),)}),
    ("cfs-quota-still-enforced", "error", "container main", {"cfs_quota": "exclusive_exempt"}, {"pods": (pod(on="4-5", quota=200_000, exclusive=True),)}),
    ("pods-throttled", "warning", "default/web: throttled in 20 of 50 periods, for 900 ms", {}, {"sample": throttling(20)}),
    ("kubelet-will-not-start", "error", "systemReservedCgroup", {}, {"kubelet": kubelet({"systemReservedCgroup": "/system.slice"})}),
    ("kubelet-not-running", "warning", "kubelet.service", {}, {"kubelet": kubelet(pid=None, running=None)}),
    ("setting-overridden", "warning", "--cpu-cfs-quota to true, which wins; /var/lib/kubelet/config.yaml sets cpuCFSQuota to false", {}, {"kubelet": kubelet({"cpuCFSQuota": False}, {"cpu-cfs-quota": "true"})}),
    ("setting-overridden", "info", "memory=3Gi, which wins", {}, {"kubelet": kubelet(flags={"system-reserved": "memory=3Gi"}), "applied": APPLIED}),
    ("setting-misspelt", "warning", "key cpu-cfs-quota; the kubelet knows only cpuCFSQuota", {}, {"kubelet": kubelet({"cpu-cfs-quota": ["false"]})}),
    ("setting-misspelt", "warning", "only reservedSystemCPUs", {}, {"kubelet": kubelet({"reservedSytemCPUs": "0"})}),
    ("restart-pending", "warning", "it differs", {}, {"kubelet": kubelet(restart_pending=("it differs",))}),
    ("shared-pool-small", "warning", "defaultCpuSet 0-1", {}, {"kubelet": kubelet(shared="0-1")}),
    ("control-plane-in-shared-pool", "info", "kube-system/etcd-edge-0", {}, {"kubelet": kubelet(shared="0-7"), "pods": (pod("etcd-edge-0", namespace="kube-system"),)}),
    ("split-core", "warning", "has CPUs 0-2, without their siblings 3", {"platform_cpus": "0-1"}, {"kubelet": kubelet({"reservedSystemCPUs": "0-2"})}),
    ("split-core", "info", "platform function has CPUs 0,", {"platform_cpus": "0", "allow_split_cores": True}, {}),
    ("boot-arguments-differ", "warning", "/proc/cmdline has no isolcpus", {"isolated_cpus": "6-7"}, {}),
    ("boot-arguments-differ", "warning", "isolcpus=domain,4-N", {}, booted("isolcpus=domain,4-N")),
    ("boot-arguments-differ", "info", "no nohz_full", {"isolated_cpus": "6-7"}, booted("isolcpus=6-7")),
    ("boot-arguments-differ", "info", "no isolcpus", VSWITCH, {}),
]  # fmt: skip

# What comes near a finding, but is right.
NOT_RAISED = [
    ("pods-confined-to-platform", COMPUTE, TRAPPED),
    ("pods-confined-to-platform", {}, {"kubelet": kubelet(shared="0-1"), "pods": (pod(on="0-1"),)}),
    ("pod-mask-inherited", {}, {"processes": (process(520, "nginx", "5", pod().containers[0].cgroup),)}),
    ("pod-mask-inherited", {}, MASKED),
    ("pods-confined-to-platform", {}, SELF_PINNED),
    ("pods-self-pinned", {}, MASKED),
    ("pods-self-pinned", {}, PINNED_RUNTIME),
    ("exclusive-cpus-unreachable", {}, exclusive("4-5", "0-7")),
    ("exclusive-cpus-unreachable", {}, exclusive("0-7", "0-7")),
    ("managed-irqs-on-dedicated-cpus", VSWITCH, queue("1")),
    ("managed-irqs-on-dedicated-cpus", VSWITCH, queue("5")),
    ("managed-irqs-on-dedicated-cpus", VSWITCH, queue("3", devices=("timer",))),
    ("unit-loses-cpus", {}, unit_on("1")),
    ("unit-loses-cpus", {"manage": ["pods"]}, unit_on("3")),
    ("cfs-quota-turned-off", {}, QUOTA_OFF),
    ("cfs-quota-turned-off", {"cfs_quota": "enabled"}, {}),
    ("competing-writer", {}, {"interrupts": interrupts(irqbalance=Irqbalance("/etc/default/irqbalance", True, None, cpus("2-7")))}),
    ("pods-on-vswitch", VSWITCH, {"cpusets": {QOS: "0-1,4-7"}, "pods": (pod(on="0-1,4-7", within="0-1,4-7"),)}),
    ("pods-on-vswitch", VSWITCH, {"kubelet": kubelet(STRICT, shared="4-7"), "pods": (pod(on="4-7"),)}),
    ("cpusets-left-alone", {}, {"pods": (pod(on="4-5"),)}),
    ("pod-cpus-differ", {}, TRAPPED),
    ("pod-cpus-differ", {}, {"kubelet": kubelet(shared="0-3"), "pods": (pod(on="4-7", exclusive=True),)}),
    ("allocatable-exceeds-pod-cpus", {}, {"kubelet": kubelet(shared="0-1"), "pods": (pod(on="0-1"),)}),
    ("daemons-off-platform", {}, {"processes": (process(1, "init", "0"), process(8, "ovs-vswitchd", "2"), process(9, "qemu", "4", "/machine.slice/vm.scope"))}),
    ("daemons-off-platform", {}, {"cpusets": {"/system.slice": "", "/system.slice/ovs-vswitchd.service": "", "/system.slice/a.service": "0-1"}, "processes": None}),
    ("daemon-on-exclusive-cpu", {}, {"pods": (pod(on="4-5", exclusive=True),)}),
    ("irqs-off-platform", {}, {"interrupts": interrupts("5", movable=False)}),
    ("competing-writer", {}, {"tuning": TUNED, "interrupts": balancer("2-7")}),
    ("competing-writer", {}, {"interrupts": balancer(None, running=False)}),
    ("platform-saturated", {}, {"sample": Sample(5, {}, Load(dict.fromkeys(ONLINE, 99.0)))}),
    ("cpu-not-reserved", {}, {"kubelet": kubelet({"reservedSystemCPUs": None, "systemReserved": {"cpu": "1500m"}, "kubeReserved": {"cpu": "500m"}})}),
    ("memory-not-reserved", {"platform_memory": "3Gi"}, {"kubelet": kubelet({"kubeReserved": {"memory": "1Gi"}})}),
    ("allocatable-differs", {}, {}),
    ("cpu-offline", {}, {}),
    ("no-memory-eviction", {}, {}),
    ("no-memory-eviction", {}, {"kubelet": kubelet({"evictionHard": {}, "evictionSoft": {"memory.available": "1Gi"}})}),
    ("pods-will-not-fit", VSWITCH, {}),
    ("cfs-quota-setting-missing", {"cfs_quota": "disabled"}, {"kubelet": kubelet(flags={"cpu-cfs-quota": "false"})}),
    ("cfs-quota-setting-missing", {"cfs_quota": "exclusive_exempt"}, {}),
    ("cfs-quota-still-enforced", {"cfs_quota": "exclusive_exempt"}, {"pods": (pod(quota=50_000),)}),
    ("cfs-quota-still-enforced", {}, {"pods": (pod(quota=50_000),)}),
    ("pods-throttled", {}, {"sample": throttling(1), "pods": (pod(quota=50_000),)}),
    ("kubelet-will-not-start", {}, {"kubelet": kubelet(shared="0-7")}),
    ("kubelet-not-running", {}, {"kubelet": kubelet(pid=None, running=None, initialised=False)}),
    ("setting-overridden", {}, {"kubelet": kubelet(flags={"reserved-cpus": "0,1", "system-reserved": "memory=2048Mi,cpu=1"})}),
    ("setting-misspelt", {}, {"kubelet": kubelet({"aFieldOfALaterRelease": 1})}),
    ("restart-pending", {}, {}),
    ("shared-pool-small", {}, {}),
    ("shared-pool-small", {}, {"kubelet": kubelet(shared="0-7")}),
    ("control-plane-in-shared-pool", {}, {"kubelet": kubelet(shared="0-5"), "pods": (pod("etcd-0", "6-7", namespace="kube-system", exclusive=True),)}),
    ("split-core", {}, {"pods": (pod(on="4-5", exclusive=True),)}),
    ("boot-arguments-differ", {"isolated_cpus": "6-7"}, booted("isolcpus=nohz,domain,managed_irq,6-7 nohz_full=6,7 rcu_nocbs=2-7")),
    ("boot-arguments-differ", {}, booted("isolcpus=managed_irq,2-7 -- isolcpus=3")),
]  # fmt: skip


def commands(fix):
    return [shlex.split(line) for line in fix.splitlines() if not line.startswith("#")]


def manifest(fix):
    return yaml.safe_load(re.search(r"oc apply -f - <<'EOF'\n(.*)\nEOF", fix, re.DOTALL)[1])


@pytest.mark.parametrize(("name", "severity", "evidence", "options", "parts"), RAISED, ids=[row[0] for row in RAISED])
def test_raised(name, severity, evidence, options, parts):
    finding = findings(options, **parts)[name]
    assert finding.severity == severity
    assert evidence in "\n".join(finding.evidence)
    subprocess.run(["sh", "-n"], input=finding.fix, text=True, check=True)


@pytest.mark.parametrize(("name", "options", "parts"), NOT_RAISED, ids=[row[0] for row in NOT_RAISED])
def test_not_raised(name, options, parts):
    assert name not in findings(options, **parts)


def test_every_finding_is_tested_both_ways():
    tested_apart = {
        each
        for module in (pool_findings, watcher_findings)
        for each in vars(module).values()
        if isinstance(each, Check)
    }
    ids = sorted(check.id for check in checks() if check not in tested_apart)  # test_pools.py has those.
    beside_their_concerns = (
        "device-irqs-differ",
        "device-irqs-not-kept",
        "irqs-out-of-vectors",
        "hugepages-differ",
        *("kernel-not-quiet", "quiet-kernel-rival", "same-page-merging-on"),
        *("nic-queues-differ", "nic-queues-rival", "power-differs", "power-rival"),
        *("live-isolation-idle", "partition-blocked", "partition-missing"),
        "platform-memory-unprotected",
        "ovs-pmd-mask-differs",
        "platform-too-large",
        "platform-too-small",
        "reboot-pending",
        "vswitch-far-from-nic",
    )
    ids = [name for name in ids if name not in beside_their_concerns]
    assert ids == sorted({row[0] for row in RAISED}) == sorted({row[0] for row in NOT_RAISED})


def test_a_right_host_has_nothing_to_say():
    assert examine(audit_context()) == ([], [])


def test_a_right_compute_host_has_only_info():
    assert {finding.severity for finding in findings(COMPUTE, **TRAPPED).values()} == {"info"}


def test_worst_comes_first():
    severities = [finding.severity for finding in findings(VSWITCH, **TRAPPED).values()]
    assert severities == ["error", "error", "warning", "info"]


@pytest.mark.parametrize("part", PARTS)
def test_a_missing_part_is_unchecked_with_its_reason(part):
    whole = audit_context(gaps={part: "it fell off"})
    lacking = {"host": replace(whole.host, **{part: None})} if hasattr(whole.host, part) else {part: None}
    _, (line,) = examine(replace(whole, **lacking))
    ids, _, why = line.partition(": ")
    assert why == "it fell off"
    assert set(ids.split(", ")) >= {check.id for check in checks() if part in check.needs}


def test_wide_cpusets_prove_nothing_without_thread_masks():
    (line,) = examine(audit_context(processes=None))[1]
    assert "pods-confined-to-platform" in line
    assert "daemons-off-platform" in line


def test_only_saturation_needs_psutil():
    assert examine(audit_context(sample=Sample(5, {})))[1] == [
        "platform-saturated: psutil is not installed on the host"
    ]


def test_pods_beside_vms_are_not_judged_while_the_role_is_unknown():
    found, unchecked = examine(
        audit_context(**TRAPPED, processes=(process(9, "qemu", "4", "/machine.slice/vm.scope"),))
    )
    assert "pods-confined-to-platform" not in [finding.id for finding in found]
    assert any(line.startswith("pods-confined-to-platform: VMs run here") for line in unchecked)


def test_500_pods_give_a_small_result():
    pods = tuple(pod("x" * 250 + str(n), "0-1", quota=1000, number=n) for n in range(500))
    found = findings({"cfs_quota": "disabled"}, pods=pods)
    assert found["cfs-quota-still-enforced"].evidence[-1] == "and 988 more"
    assert len(json.dumps([vars(finding) for finding in found.values()])) < 20_000


def test_odd_names_stay_text():
    odd = "a'b $(id)\n\x1b[2J\udcff{{ 1 }}"
    finding = findings(name=odd, processes=(process(300, odd, "0-7", "/"),))["daemons-off-platform"]
    shown = "a'b $(id)\\n\\x1b[2J\\udcff{{ 1 }}"
    assert finding.evidence == (f"{shown} (PID 300) in / may run on CPUs 0-7",)
    assert commands(finding.fix) == [["ansible-playbook", "coresplit.aio.converge", f"--limit={shown}"]]


def test_the_fix_for_an_unmanaged_area_adds_it():
    fix = findings({"manage": ["kubelet"]}, **TRAPPED)["pods-confined-to-platform"].fix
    assert "coresplit_manage=kubelet,pods" in commands(fix)[0]


def test_starlingx_gets_its_own_commands():
    found = findings(VSWITCH, **TRAPPED, distribution=starlingx({"platform_memory": {0: "2000Mi"}}))
    assert [" ".join(words) for words in commands(found["cpu-not-reserved"].fix)] == [
        "system host-lock edge-0",
        "system host-cpu-modify edge-0 -f platform -c 0-1",
        "system host-cpu-modify edge-0 -f vswitch -c 2-3",
        "system host-label-assign --overwrite edge-0 kube-cpu-mgr-policy=static",
        "system host-memory-modify -m 2000 edge-0 0",
        "system host-unlock edge-0",
    ]
    live = found["pods-confined-to-platform"].fix
    assert "coresplit_manage=daemons,pods,quota,irqs" in commands(live)[0]
    assert "system host-cpu-modify" in live


def test_openshift_gets_manifests():
    found = findings({**VSWITCH, "cfs_quota": "disabled"}, kubelet=kubelet(distribution="openshift"))
    assert found["cpu-not-reserved"].fix == found["cfs-quota-setting-missing"].fix
    assert manifest(found["cpu-not-reserved"].fix) == {
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "KubeletConfig",
        "metadata": {"name": "coresplit-worker"},
        "spec": {
            "machineConfigPoolSelector": {
                "matchLabels": {"pools.operator.machineconfiguration.openshift.io/worker": ""}
            },
            "kubeletConfig": {
                "cpuCFSQuota": False,
                "cpuManagerPolicy": "none",
                "reservedSystemCPUs": "0-3",
                "systemReserved": {"memory": "2Gi"},
            },
        },
    }
    arguments = manifest(found["boot-arguments-differ"].fix)["spec"]["kernelArguments"]
    assert arguments == ["isolcpus=nohz,domain,managed_irq,2-3", "nohz_full=2-3", "rcu_nocbs=2-3"]
