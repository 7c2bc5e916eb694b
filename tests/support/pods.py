"""Pods in a tree: their cgroups and log files, as a kubelet and a runtime leave them."""

import hashlib
import uuid
from dataclasses import dataclass, field

LEAVES = {
    ("systemd", "containerd"): "cri-containerd-{}.scope",
    ("systemd", "crio"): "crio-{}.scope",
    ("systemd", "docker"): "docker-{}.scope",
    ("cgroupfs", "containerd"): "{}",
    ("cgroupfs", "crio"): "crio-{}",
    ("cgroupfs", "docker"): "{}",
}


@dataclass
class BuiltPod:
    uid: str
    cgroup: str
    ids: dict = field(default_factory=dict)  # By container name.
    cgroups: dict = field(default_factory=dict)  # By container name.


class PodTree:
    """`PodTree(tree, "v1", "cgroupfs", root="k8s-infra").add("web", containers={"app": {"quota": 50000}})`"""

    def __init__(self, tree, version="v2", driver="systemd", runtime="containerd", *, root="", cpus="0-7"):
        """With `cpus` None, a v1 tree has only the cpu hierarchy."""
        self.tree, self.version, self.driver, self.runtime, self.cpus = tree, version, driver, runtime, cpus
        self._top = [*([root] if root else []), "kubepods"]
        self.root = self._path(self._top)
        if version == "hybrid":
            tree.cgroup("/", hierarchy="unified")
        for parts in (self._top[:1], self._top, [*self._top, "burstable"], [*self._top, "besteffort"]):
            self.cgroup(self._path(parts))

    def add(self, name, namespace="default", qos="Burstable", containers=None, *, static=False, **settings):
        """`settings`, and those of each container by its name, are as for `cgroup`. `containers={}` is a leftover."""
        digest = hashlib.sha256(f"{namespace}/{name}".encode()).hexdigest()[:32]
        uid = digest if static else str(uuid.UUID(digest))
        pod = BuiltPod(uid, self._path([*self._top, *([] if qos == "Guaranteed" else [qos.lower()]), f"pod{uid}"]))
        self.cgroup(pod.cgroup, **settings)
        logs = f"/var/log/pods/{namespace}_{name}_{uid}"
        self.tree.path(logs).mkdir(parents=True, exist_ok=True)
        inherited = {"cpus": settings.get("cpus")}
        containers = {"app": {}} if containers is None else containers
        if containers and self.runtime != "crio":
            self._leaf(pod, "POD", inherited)
        for container, own in containers.items():
            pod.ids[container], pod.cgroups[container] = self._leaf(pod, container, {**inherited, **own})
            self.tree.write(f"{logs}/{container}/0.log")
            self.tree.write(
                "/var/log/containers/" + f"{name}_{namespace}_{container}-{pod.ids[container]}"[:251] + ".log"
            )
        return pod

    def cgroup(self, path, cpus=None, quota=None, period=100000, periods=0, throttled=0, millicores=0, memory=None):
        """Each throttled period lasts a millisecond. `millicores` is the request, and `memory` the limit."""
        shares = max(millicores * 1024 // 1000, 2)
        counters = f"nr_periods {periods}\nnr_throttled {throttled}\n"
        if self.version == "v2":
            files = {
                "cpuset.cpus": cpus or "",
                "cpuset.cpus.effective": cpus or self.cpus,
                "cpuset.mems": "",
                "cpu.max": f"{quota or 'max'} {period}",
                "cpu.stat": f"usage_usec 1\n{counters}throttled_usec {throttled * 1000}",
                "cpu.weight": 1 + (shares - 2) * 9999 // 262142,
                "memory.max": memory or "max",
            }
            self.tree.cgroup(path, files)
            return
        files = {
            "cpu.cfs_quota_us": quota or -1,
            "cpu.cfs_period_us": period,
            "cpu.stat": f"{counters}throttled_time {throttled * 1000000}",
            "cpu.shares": shares,
        }
        self.tree.cgroup(path, files, "cpu,cpuacct")
        if self.cpus:
            cpus = cpus or self.cpus
            self.tree.cgroup(path, {"cpuset.cpus": cpus, "cpuset.effective_cpus": cpus, "cpuset.mems": 0}, "cpuset")
            self.tree.cgroup(path, {"memory.limit_in_bytes": memory or 9223372036854771712}, "memory")

    def quota(self, path):
        """A cgroup's quota as its file has it now; None is unlimited."""
        file = f"{path}/cpu.max" if self.version == "v2" else f"/cpu,cpuacct{path}/cpu.cfs_quota_us"
        word = self.tree.read(f"/sys/fs/cgroup{file}").split()[0]
        return None if word in ("max", "-1") else int(word)

    def _leaf(self, pod, name, settings):
        identity = hashlib.sha256(f"{pod.uid}/{name}".encode()).hexdigest()
        leaf = LEAVES[self.driver, self.runtime]
        self.cgroup(f"{pod.cgroup}/{leaf.format(identity)}", **settings)
        if self.runtime == "crio":
            self.cgroup(f"{pod.cgroup}/{leaf.format(f'conmon-{identity}')}")
        return identity, f"{pod.cgroup}/{leaf.format(identity)}"

    def _path(self, parts):
        if self.driver == "cgroupfs":
            return "/" + "/".join(parts)
        names = [part.replace("-", "_") for part in parts]
        return "".join(f"/{'-'.join(names[: depth + 1])}.slice" for depth in range(len(names)))
