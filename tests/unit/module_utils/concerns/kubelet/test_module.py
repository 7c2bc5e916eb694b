import subprocess
import sys
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet import module as reserved
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import PodSpec
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.allocatable import (
    Allocatable,
    allocatable,
    eviction_threshold,
)
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Settings
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from support.kubelets import CHECKPOINT, CONFIG, EXTRA, HEAD, KubeletHost, cpu_state, kubeadm_files

CONTROLLER_1 = (
    "--cpu-manager-policy=static --system-reserved-cgroup=/system.slice --system-reserved=cpu=2,memory=16500Mi"
)
STATIC = "--cpu-manager-policy=static --reserved-cpus=0-1"
STRICT = "--cpu-manager-policy-options=strict-cpu-reservation=true"


def flags_after(tree, config="", extra="", **args):
    changes = KubeletHost(tree, kubeadm_files(config, extra)).start().plan(**args).changes
    return next((change.after.split("=", 1)[1].strip() for change in changes if change.target == EXTRA), None)


@pytest.mark.parametrize(
    ("flags", "pages", "current", "planned_ki"),
    [("--cpu-manager-policy=none", 60, (36, 34511484), 17615484), (CONTROLLER_1, 70, (34, 7129724), 7129724)],
)
def test_the_two_controllers_with_wrong_allocatable(tree, flags, pages, current, planned_ki):
    tree.cpus(36).memory(97528444, pages).write("/proc/9/cmdline", "\0".join(["/usr/bin/kubelet", *flags.split()]))
    host = observe(tree.machine())
    plan = reserved.plan(tree.machine(), host, {"reserved_cpus": "0-3", "reserved_memory": {0: "14500Mi", 1: "2000Mi"}})
    now, planned = (allocatable(each, host.topology, host.memory) for each in (host.kubelet.settings, plan.settings))
    assert now == Allocatable(current[0] * 1000, current[1] << 10)
    assert planned == Allocatable(32000, planned_ki << 10)
    assert plan.needs == ("kubelet_restart",)


def test_a_percentage_is_a_float32():
    capacity = 10190100 << 10
    assert capacity - eviction_threshold(Settings(), "nodefs.available", capacity) == 9391196145


@pytest.mark.parametrize(
    ("config", "extra", "args", "expected"),
    [
        (
            "",
            "--reserved-cpus=1,0 --system-reserved=memory=1024Mi",
            {"reserved_cpus": "0-1", "reserved_memory": "1Gi"},
            None,
        ),
        ("", "", {"cpu_manager_policy": "None", "cpu_cfs_quota": True, "strict_reservation": False}, None),
        ("systemReserved: {pid: '9'}\n", "", {"reserved_memory": "1.5Gi"}, "--system-reserved=pid=9,memory=1536Mi"),
        ("", "--system-reserved-cgroup /system.slice --v 2", {"reserved_cpus": 0}, "--v 2 --reserved-cpus=0"),
        ("kubeReservedCgroup: /a\n", "", {"reserved_cpus": 0}, '--reserved-cpus=0 --kube-reserved-cgroup=""'),
        ("", STATIC, {"strict_reservation": True}, f"{STATIC} {STRICT}"),
        ("", f"{STATIC} {STRICT}", {"strict_reservation": False}, STATIC),
        ("", f"{STRICT} {STATIC}", {"cpu_manager_policy": "none"}, "--cpu-manager-policy=none --reserved-cpus=0-1"),
        ("", "", {"topology_manager_policy": "Best_Effort"}, "--topology-manager-policy=best-effort"),
        (
            "kubeReserved: {memory: 100Mi}\n",
            "",
            {"memory_manager_policy": "static", "reserved_memory": {"0": "2000Mi", "1": "1000Mi"}},
            "--system-reserved=memory=3000Mi --memory-manager-policy=Static "
            "--reserved-memory=0:memory=2100Mi --reserved-memory=1:memory=1100Mi",
        ),
        (
            "",
            "--memory-manager-policy=Static --reserved-memory=1:memory=100Mi,hugepages-1Gi=1Gi",
            {"reserved_memory": "1Gi"},
            "--memory-manager-policy=Static --reserved-memory=1:memory=1124Mi --system-reserved=memory=1Gi",
        ),
    ],
)
def test_what_is_written(tree, config, extra, args, expected):
    assert flags_after(tree, config, extra, **args) == expected


def test_options_that_no_flag_can_unset_leave_the_file_with_a_warning(tree):
    host = KubeletHost(tree, kubeadm_files("cpuManagerPolicyOptions:\n  full-pcpus-only: 'true'\n", STATIC))
    plan = host.plan(cpu_manager_policy="none")
    assert [change.after for change in plan.changes if change.target == CONFIG] == [HEAD]
    assert "is rewritten by `kubeadm upgrade`" in plan.warnings[0]


@pytest.mark.parametrize(
    ("extra", "args", "words"),
    [
        ("", {"reserved_cpus": "7-8"}, "CPUs 8, which are not online"),
        ("", {"reserved_cpus": "0-7"}, "leaves none for pods"),
        ("", {"reserved_memory": 16500}, '"16500Mi"'),
        ("", {"reserved_memory": "17Gi"}, "Reserve less"),
        ("", {"cpu_manager_policy": "static"}, "no CPU is reserved"),
        ("", {"strict_reservation": True}, "under policy none"),
        ("", {"cpu_manager_policy_options": {"a b": True}}, "not a map of options"),
        ("", {"strict_reservation": True, "cpu_manager_policy_options": {"strict-cpu-reservation": 0}}, "contradicts"),
        ("", {"config_file": "kubelet.yaml"}, "not an absolute path"),
        ("", {"timeout": 0}, "no time to start"),
        (STATIC, {"strict_reservation": True}, "needs kubelet 1.32 or later, and this is 1.24"),
        (
            f"{CONTROLLER_1[:-7]}1Gi --enforce-node-allocatable=pods,system-reserved",
            {"reserved_cpus": 0},
            "enforces system-res",
        ),
        ("", {"reserved_cpus": 0, "allow": []}, "needs kubelet_restart"),
    ],
)
def test_refusals_write_nothing(tree, extra, args, words):
    host = KubeletHost(tree, kubeadm_files(extra=extra)).start()
    host.version, before = "1.24.3", tree.snapshot()
    with pytest.raises(Refusal, match=words):
        host.run(**args)
    assert tree.snapshot() == before


@pytest.mark.parametrize(("cpus", "moved"), [("0-3", []), ("0-1,7", ["abc"])])
def test_a_checkpoint_is_kept_unless_an_assigned_cpu_is_taken(tree, cpus, moved):
    host = KubeletHost(tree, {**kubeadm_files(extra=STATIC), CHECKPOINT: cpu_state("static", "0-6", abc="7")}).start()
    plan = host.plan(reserved_cpus=cpus)
    assert [pod.name for pod in plan.affected_pods] == moved
    assert ("pod_move" in plan.needs) == bool(plan.of_kind("checkpoint")) == bool(moved)


def plan_with_pod(tree, static, cpus):
    machine = KubeletHost(tree, kubeadm_files(extra=STATIC)).start().machine
    host = replace(observe(machine), pod_specs=(PodSpec("abc", "default", "db", static, 5000, 0),))
    return reserved.plan(machine, host, {"reserved_cpus": cpus})


@pytest.mark.parametrize(("cpus", "needs"), [("0-2", []), ("0-3", ["pod_disruption"])])
def test_a_pod_that_will_not_fit_needs_consent(tree, cpus, needs):
    plan = plan_with_pod(tree, False, cpus)
    assert (list(plan.needs[1:]), len(plan.affected_pods)) == (needs, len(needs))


def test_static_pods_must_fit(tree):
    with pytest.raises(Refusal, match=r"static pods \(default/db\) request 5000m"):
        plan_with_pod(tree, True, "0-3")


def test_the_write_path_is_not_imported_up_front():
    code = f"import sys; sys.path[:0] = {sys.path!r}; import {reserved.__name__}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not any(f"ing.{name}" in loaded for name in ("change", "edit", "transaction", "restart"))
