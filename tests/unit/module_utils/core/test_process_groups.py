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
