from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.process_groups import group_processes
from ansible_collections.coresplit.aio.plugins.module_utils._core.processes import Process, Thread


def process(pid, cgroup, pinned=None, cpuset=None, flags=0):
    threads = (Thread(pid + 100, pinned, CpuSet([4])),) if pinned else ()
    return Process(pid, "name", cgroup, cpuset or cgroup, {CpuSet(range(8)): (pid,)}, threads, flags=flags)


def test_each_process_has_one_place():
    groups = group_processes(
        [
            process(1, "/init.scope"),
            process(2, "/", flags=0x00200000),
            process(3, "/docker/abc"),
            process(4, "/kubepods.slice/kubepods-pod1.slice", pinned="pmd-c04"),
            process(5, "/system.slice/containerd.service", cpuset="/k8s-infra/kubepods/pod1"),
            process(6, "/machine.slice/qemu.scope", pinned="CPU 0/KVM"),
            process(7, "/system.slice/declared.service"),
            process(8, "/system.slice/vpp.service", pinned="vpp_wk_0"),
            process(9, "/system.slice/vpp.service"),
        ],
        ["declared.service"],
    )
    kinds = (groups.daemons, groups.pods, groups.vms, groups.exempt)
    assert [[each.pid for each in group] for group in kinds] == [[1, 3], [4, 5], [6], [7, 8, 9]]
    assert groups.exempt_units == ("declared.service", "vpp.service")
    assert [thread.tid for _, thread in groups.poll_threads + groups.pinned_vcpus] == [108, 106]


@pytest.mark.parametrize(
    "name", ["pmd-c04/id:9", "pmd12", "lcore-worker-4", "lcore-slave-4", "dpdk-worker4", "vpp_wk_0"]
)
def test_poll_threads(name):
    assert group_processes([process(8, "/system.slice/a.service", name)], ()).exempt_units == ("a.service",)


@pytest.mark.parametrize("name", ["pmdalinux", "pmdaproc", "pmd", "pmdk-flush", "lcore-stats", "dpdk-workerctl"])
def test_names_that_only_start_like_a_poll_threads(name):
    groups = group_processes([process(8, "/system.slice/a.service", name)], ())
    assert (len(groups.daemons), groups.poll_threads) == (1, [])


@pytest.mark.parametrize(
    ("name", "cgroup", "is_vm"),
    [
        ("nginx", "/machine.slice/libpod-ab12.scope/container", False),
        ("conmon", "/machine.slice/libpod-conmon-ab12.scope", False),
        ("redis", "/machine.slice/machine-libpod_pod_77.slice/libpod-ab12.scope", False),
        ("gcc", "/machine.slice/crun-buildah-buildah123.scope", False),
        ("systemd", "/machine.slice/systemd-nspawn@web.service/payload/init.scope", False),
        ("bash", "/machine.slice/machine-web.scope/payload", False),
        ("qemu-system-x86", "/machine.slice/libpod-ab12.scope/container", True),
        ("qemu-kvm", r"/machine.slice/machine-qemu\x2d1\x2dweb.scope/libvirt/emulator", True),
        ("swtpm", r"/machine.slice/machine-qemu\x2d1\x2dweb.scope/libvirt", True),
        ("qemu-kvm", "/machine/web.libvirt-qemu/emulator", True),
        ("unheard-of", "/machine.slice/guest.scope", True),
    ],
)
def test_what_runs_in_machine_slice(name, cgroup, is_vm):
    groups = group_processes([replace(process(8, cgroup), name=name)], ())
    assert (len(groups.vms), len(groups.daemons)) == (is_vm, not is_vm)
