"""The three founding failures as trees, and auditing one."""

import base64

from ansible_collections.coresplit.aio.plugins.module_utils._engine import info
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

from support.kubelets import KUBEADM_DROP_IN, kubeadm_files
from support.pods import PodTree

HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
CONFIG = "/var/lib/kubelet/config.yaml"
RESERVING = "--cpu-manager-policy=static --system-reserved-cgroup=/system.slice --system-reserved=cpu=2,memory=16500Mi"


def audit(root, **params):
    result = info.run(Session(Machine(str(root)), check_mode=True), {"root": str(root), **params})
    return {**result, "findings": {finding["id"]: finding for finding in result["findings"]}}


def capture(root):
    return base64.b64decode(
        info.run(Session(Machine(str(root)), check_mode=True), {"root": str(root), "capture": True})["archive"]
    )


def unchecked_ids(result):
    return {name for line in result["unchecked"] for name in line.partition(": ")[0].split(", ")}


def kubeadm(tree, flags, fields="", on="0-1", **place):
    tree.write("/proc/sys/kernel/hostname", "controller-0\n").write("/proc/cmdline", "ro\n")
    tree.write(CONFIG, HEADER + fields).write("/etc/default/kubelet", f"KUBELET_EXTRA_ARGS={flags}\n")
    for path in ("/usr/lib/systemd/system/kubelet.service", KUBEADM_DROP_IN):
        tree.write(path, kubeadm_files()[path])
    command = ["/usr/bin/kubelet", f"--config={CONFIG}", *flags.split()]
    return tree.process(700, "kubelet", on, "/system.slice/kubelet.service", command=command, **place)


def trapped_pods(tree):
    """StarlingX's layout: cgroup v1, with the pods' root pulled onto the platform CPUs."""
    pods = PodTree(tree.cpus().memory(), "v1", "cgroupfs", root="k8s-infra", cpus="0-1")
    web = pods.add("web")
    tree.process(1, "systemd", "0-1", "/init.scope", cpuset="/", parent=0)
    tree.process(900, "nginx", "0-1", web.cgroups["app"], cpuset=web.cgroups["app"])
    tree.process(950, "uwsgi", "0-7", "/docker/abc", cpuset="/docker/abc")
    return kubeadm(tree, "--cpu-manager-policy=none --reserved-cpus=0-1 --system-reserved=memory=2Gi", cpuset="/")


def wrong_allocatable(tree, flags, gigabyte_pages):
    return kubeadm(tree.cpus(36, threads=1).memory(97528444, gigabyte_pages), flags)


def quota_that_stays_on(tree):
    pods = PodTree(tree.cpus().memory(), "v1", "systemd", "crio")
    for number in range(20):
        pods.add(f"unlimited-{number}")
    pods.add("limited", "shop", quota=100000, periods=900, throttled=300)
    tree.write("/proc/sys/kernel/hostname", "worker-0\n")
    tree.write(
        "/etc/kubernetes/kubelet.conf",
        HEADER + "cgroupDriver: systemd\ncgroupRoot: /\nsystemCgroups: /system.slice\ncpuCfsQuota: false\n"
        "systemReserved: {cpu: 500m, memory: 1Gi, ephemeral-storage: 1Gi}\n",
    )
    command = ["kubelet", "--config=/etc/kubernetes/kubelet.conf"]
    return tree.process(700, "kubelet", "0-7", "/system.slice/kubelet.service", cpuset="/", command=command)
