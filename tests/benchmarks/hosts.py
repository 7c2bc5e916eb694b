"""Generated trees of a Kubernetes host, at any size."""

import json

from support.trees import Tree

THREADS_PER_PROCESS = 10
_KERNEL_THREAD, _BOUND = 0x00200000, 0x04000000
_BURSTABLE = "/kubepods.slice/kubepods-burstable.slice"
_CONFIG = "/var/lib/kubelet/config.yaml"
# The lines that a real status file has before the mask, so that reading it costs as much.
_FILLER = "VmFigure:\t  123456 kB\n" * 50


def build_host(root, cpus, pods, threads):
    """A host before its first converge, so that the plan and the findings have the most to say."""
    tree = Tree(root).cpus(cpus, nodes=max(cpus // 64, 2)).memory(cpus << 22)
    everywhere = f"0-{cpus - 1}"
    _add_kubelet(tree, everywhere)
    _add_interrupts(tree, cpus)
    tree.process(2, "kthreadd", everywhere, parent=0, flags=_KERNEL_THREAD)
    for cpu in range(cpus):
        tree.process(100 + cpu, f"ksoftirqd/{cpu}", cpu, parent=2, flags=_KERNEL_THREAD | _BOUND)
    homes = []
    for index in range(pods):
        sandbox, container = _add_pod(tree, index, everywhere)
        tree.process(10_000 + index, "pause", everywhere, sandbox)
        homes += [("containerd-shim", "/system.slice/containerd.service"), ("server", container)]
    for index in range((threads - cpus - pods) // THREADS_PER_PROCESS):
        name, cgroup = homes[index % len(homes)]
        _add_process(tree, 100_000 + index * THREADS_PER_PROCESS, name, cgroup, everywhere)
    return tree


def _add_cgroup(tree, path, cpus, quota="max"):
    statistics = "usage_usec 1000\nnr_periods 100\nnr_throttled 10\nthrottled_usec 1000"
    files = {"cpuset.cpus": "", "cpuset.cpus.effective": cpus, "cpu.max": f"{quota} 100000", "cpu.stat": statistics}
    tree.cgroup(path, {**files, "cpu.weight": 4, "memory.max": "max", "cgroup.procs": ""})


def _add_kubelet(tree, cpus):
    services = [f"/system.slice/{name}.service" for name in ("kubelet", "containerd")]
    for path in ("/init.scope", "/user.slice", "/system.slice", *services, "/kubepods.slice", _BURSTABLE):
        _add_cgroup(tree, path, cpus)
    command = ["/usr/bin/kubelet", f"--config={_CONFIG}"]
    config = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd"}
    tree.write(_CONFIG, json.dumps(config)).write("/var/lib/kubelet/kubeadm-flags.env", 'KUBELET_KUBEADM_ARGS=""\n')
    tree.write(
        "/usr/lib/systemd/system/kubelet.service",
        "[Service]\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nEnvironmentFile=-/etc/default/kubelet\n"
        f"ExecStart={' '.join(command)} $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\n",
    )
    tree.path("/run/systemd/system").mkdir(parents=True)
    tree.process(1, "systemd", cpus, "/init.scope", parent=0)
    tree.process(50, "kubelet", cpus, services[0], command=command).process(51, "containerd", cpus, services[1])


def _add_interrupts(tree, cpus):
    tree.write("/proc/irq/default_smp_affinity", ",".join(["ffffffff"] * (cpus // 32)))
    for number in range(cpus):
        tree.write(f"/proc/irq/{number}/smp_affinity_list", f"{number}\n")
        tree.path(f"/proc/irq/{number}/eth0-{number}").mkdir()


def _add_pod(tree, index, cpus):
    uid, name = f"{index:08x}-0000-4000-8000-000000000000", f"web-7d4b9c6f5-{index:05}"
    pod = f"{_BURSTABLE}/kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    ids = [f"{2 * index + offset:064x}" for offset in (0, 1)]
    sandbox, container = (f"{pod}/cri-containerd-{each}.scope" for each in ids)
    for path, quota in ((pod, 50000), (sandbox, "max"), (container, 50000)):
        _add_cgroup(tree, path, cpus, quota)
    tree.write(f"/var/log/pods/default_{name}_{uid}/server/0.log")
    tree.write(f"/var/log/containers/{name}_default_server-{ids[1]}.log")
    return sandbox, container


def _add_process(tree, pid, name, cgroup, cpus):
    tree.process(pid, name, cpus, cgroup)
    for tid in range(pid, pid + THREADS_PER_PROCESS):
        tree.write(f"/proc/{pid}/task/{tid}/status", f"Name:\t{name}\n{_FILLER}Cpus_allowed_list:\t{cpus}\n")
    stat = tree.read(f"/proc/{pid}/stat").split()
    stat[19] = str(THREADS_PER_PROCESS)
    tree.write(f"/proc/{pid}/stat", " ".join(stat))
