"""The guest as converge.yml left it."""

import os

import pytest

pytestmark = pytest.mark.skipif("MOLECULE_FILE" not in os.environ, reason="Run: molecule test --scenario-name roles")
testinfra_hosts = ["coresplit"]


def cpus_of(host, pid):
    return host.check_output("taskset --cpu-list --pid %s", str(pid)).split()[-1]


@pytest.mark.parametrize("name", ["kubelet", "containerd", "ssh"])
def test_a_daemon_runs_on_the_platform_core(host, name):
    service = host.service(name)

    assert service.is_running
    assert cpus_of(host, service.systemd_properties["MainPID"]) == "0,1"


def test_pods_have_every_cpu_but_the_vswitchs(host):
    pids = host.check_output("find /sys/fs/cgroup/kubepods.slice -name cgroup.procs -exec cat {} +").split()

    assert {cpus_of(host, pid) for pid in pids} == {"0,1,4-7"}


def test_no_pod_has_a_quota(host):
    limits = host.check_output("find /sys/fs/cgroup/kubepods.slice -name cpu.max -exec cat {} +")

    assert {line.split()[0] for line in limits.splitlines()} == {"max"}


def test_the_running_kubelet_reserves_the_platform_and_the_vswitch(host):
    flags = host.check_output("cat /proc/$(pidof kubelet)/cmdline").split("\0")

    assert {"--reserved-cpus=0-3", "--system-reserved=memory=512Mi"} <= set(flags)


def test_new_irqs_and_kernel_threads_start_on_the_platform_core(host):
    assert int(host.file("/proc/irq/default_smp_affinity").content_string, 16) == 0b11
    assert cpus_of(host, 2) == "0,1"


def test_the_split_is_kept_at_boot(host):
    assert host.service("coresplit").is_enabled
