"""The audit and the plan agree, on hosts that are right but for a few faults drawn at random."""

import random
from collections import Counter

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.registry import CONCERNS
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import DEFAULT_AREAS as AREAS
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._engine import state
from ansible_collections.coresplit.aio.plugins.module_utils._host.irqs.model import DEFAULT_MASK, WORKQUEUE_MASK
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import audit, kubeadm
from support.kernels import Kernel
from support.pods import PodTree
from support.trees import Tree

SEEDS = range(150)
AREA_OF = {check.id: concern.area for concern in CONCERNS for check in concern.checks}
AREA_OF |= {f"{area}-change-pending": area for area in AREAS}


def declaration(chance):
    return {
        "platform_cpus": chance.choice(["0-1", "0-3"]),
        "platform_memory": chance.choice(["1Gi", "2Gi"]),
        "cpu_manager_policy": chance.choice(["none", "static"]),
        "cfs_quota": chance.choice(["enabled", "disabled"]),
        "manage": chance.choice([AREAS, AREAS, chance.sample(AREAS, 3)]),
    }


def build(tree, declared, chance):
    """A cgroup v1 host, as `declared` leaves it but for its faults."""
    faulty = chance.choice([0, 0.1, 0.3])

    def right(value, *faults):
        return chance.choice(faults) if chance.random() < faulty else value

    platform, quota = declared["platform_cpus"], declared["cfs_quota"] == "enabled"
    pod_cpus = right("0-7", platform, "2-7")
    pods = PodTree(tree.cpus().memory(), "v1", chance.choice(["cgroupfs", "systemd"]), cpus=pod_cpus)
    limit = 50000 if right(quota, not quota) else None
    web = pods.add("web", quota=limit, containers={"app": {"quota": limit}})
    tree.process(900, "nginx", pod_cpus, web.cgroups["app"], cpuset=web.cgroups["app"])
    tree.cgroup("/", {"cpuset.cpus": "0-7", "cpuset.mems": 0}, "cpuset")
    tree.cgroup("/platform", {"cpuset.cpus": platform, "cpuset.mems": 0}, "cpuset")
    for pid, name, unit in [(1, "systemd", "/init.scope"), (300, "sshd", "/system.slice/ssh.service")]:
        cpus, cpuset = right((platform, "/platform"), ("0-7", "/"), (platform, "/"))
        tree.process(pid, name, cpus, unit, cpuset=cpuset, parent=int(pid > 1))
    tree.process(2, "kthreadd", right(platform, "0-7"), cpuset="/", parent=0, flags=0x200000)
    for path in (DEFAULT_MASK, WORKQUEUE_MASK):
        tree.write(path, CpuSet.parse(right(platform, "0-7", "0")).mask())
    tree.write("/proc/irq/24/smp_affinity_list", right(platform, "0-7", "5")).path("/proc/irq/24/eth0").mkdir()
    flags = [
        f"--reserved-cpus={right(platform, '0', '0-5')}",
        f"--system-reserved=memory={right(declared['platform_memory'], '512Mi', '4Gi')}",
        f"--cpu-manager-policy={right(declared['cpu_manager_policy'], 'none', 'static')}",
        f"--cpu-cfs-quota={str(right(quota, not quota)).lower()}",
    ]
    kubeadm(tree, " ".join(flags), on=platform, cpuset="/platform")
    if recorded := right(declared, None, {**declared, "platform_memory": "3Gi"}):
        session = Session(Kernel(tree))
        state.run(session, {"declaration": recorded})
        session.unlock()


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """By seed: the audit's findings that ask for action, and the plan's steps. A refused plan has None."""
    found = {}
    for seed in SEEDS:
        chance, tree = random.Random(seed), Tree(tmp_path_factory.mktemp("host"))
        declared = declaration(chance)
        build(tree, declared, chance)
        findings = audit(tree.root, plan=False, **declared)["findings"]
        try:
            steps = audit(tree.root, **declared)["steps"]
        except Refusal:
            steps = None
        found[seed] = {name: each for name, each in findings.items() if each["severity"] != "info"}, steps, declared
    return found


pytestmark = pytest.mark.xdist_group("one_truth")


def test_the_hosts_cover_every_area_and_right_ones_too(answers):
    areas = Counter(step["area"] for _, steps, _ in answers.values() for step in steps or ())
    assert min(areas[area] for area in (*AREAS, None)) >= 3
    assert sum(not findings for findings, _, _ in answers.values()) >= 20


def test_a_host_with_no_finding_has_no_step(answers):
    assert not {seed: steps for seed, (findings, steps, _) in answers.items() if not findings and steps != []}


def test_each_area_with_a_change_has_a_finding_of_its_own(answers):
    for seed, (findings, steps, _) in answers.items():
        changing = {step["area"] for step in steps or () if step["area"] and step["diff"]}
        assert changing <= set(map(AREA_OF.get, findings)), seed


def test_an_error_in_a_managed_area_has_a_step(answers):
    for seed, (findings, steps, declared) in answers.items():
        errors = {name for name, each in findings.items() if each["severity"] == "error"}
        if "quota" not in declared["manage"]:  # Then the kubelet's setting for it is left alone too.
            errors -= {"cfs-quota-setting-missing", "cfs-quota-turned-off"}
        assert steps != [] or not {name for name in errors if AREA_OF[name] in declared["manage"]}, seed
