"""A new container's quota, and a late device's IRQs."""

import contextlib

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs.late_irqs import FULL_LOOK, GLANCE
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.schedule import SECOND_LOOK
from support.kernels import Kernel
from support.pods import PodTree
from support.watcher import Watched

EXCLUSIVE = {"app": {"cpus": "2-3", "quota": 200000}}


@pytest.mark.parametrize(("version", "driver"), [("v2", "systemd"), ("v1", "cgroupfs")])
def test_a_new_exclusive_container_has_its_quota_lifted_and_no_other(tree, capsys, monkeypatch, version, driver):
    pods, host = PodTree(tree.cpus(), version, driver), Watched(Kernel(tree), capsys, monkeypatch)
    with contextlib.closing(host.watcher):
        host.record("quota", cfs_quota="exclusive_exempt")
        pods.add("web", containers=EXCLUSIVE)
        pods.add("half", qos="Guaranteed", containers={"app": {"quota": 50000}})
        pods.add("newer-kubelet", qos="Guaranteed", containers={"app": {"cpus": "4"}})
        host.run(60)
        assert host.calls() == []

        pods.add("du", qos="Guaranteed", containers=EXCLUSIVE)
        host.run(60)

        assert host.calls() == ["quota"]


def test_a_quota_that_is_set_some_seconds_after_its_cgroup_is_found(host):
    host.record("quota", cfs_quota="exclusive_exempt")
    host.run()
    pod = host.machine.add("ran/cu", "Guaranteed")
    host.run(3)
    host.machine.pods.cgroup(pod.cgroups["app"], **EXCLUSIVE["app"])
    host.run(SECOND_LOOK)
    assert host.calls() == ["quota"]


def irq(host, number, cpus):
    host.tree.write(f"/proc/irq/{number}/smp_affinity_list", f"{cpus}\n")


@pytest.fixture
def steered(host):
    host.tree.write("/proc/irq/default_smp_affinity", "03\n")
    irq(host, 30, "0")
    host.record("irqs")
    host.run()
    return host


@pytest.mark.parametrize(("cpus", "calls"), [("1", []), ("5", ["irqs"]), ("0-7", ["irqs"])])
def test_a_late_irq_outside_the_platform_is_steered_once(steered, cpus, calls):
    irq(steered, 31, cpus)
    steered.run(GLANCE)
    assert steered.calls() == calls
    steered.run(2 * FULL_LOOK)
    assert steered.calls() == []


def test_an_irq_that_its_driver_spreads_again_is_found(steered):
    irq(steered, 30, "6")
    steered.run(FULL_LOOK + GLANCE)
    assert steered.calls() == ["irqs"]


def test_a_late_irq_on_the_platform_may_belong_to_a_declared_device(steered):
    steered.record("irqs", irq_devices={"ens2f0": "6"})
    irq(steered, 30, "6")
    steered.run(GLANCE)
    assert steered.calls() == []
    irq(steered, 31, "0-1")
    steered.run(GLANCE)
    assert steered.calls() == ["irqs"]


def test_the_default_mask_is_put_back_each_time_that_it_is_rewritten(steered):
    for mask in ("33", "03", "33"):
        steered.tree.write("/proc/irq/default_smp_affinity", f"{mask}\n")
        steered.run(GLANCE)
    assert steered.calls() == ["irqs", "irqs"]
