"""Platform 0-1, vswitch 2-3, the exclusive CPU 4, and the isolated CPUs 6 and 7, of which 6 is tickless."""

from types import SimpleNamespace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._engine import measure
from ansible_collections.coresplit.aio.plugins.module_utils._host.noise import listener
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support import noise
from support.cases import kubeadm
from support.kubelets import CHECKPOINT, cpu_state
from support.pods import PodTree

SECONDS = 10
OPTIONS = {
    "platform_cpus": "0-1",
    "vswitch_cpus": "2-3",
    "isolated_cpus": "6-7",
    "pod_placement": "pools",
    "isolated_pods": {"ran/du-0": "6", "ran/du-1": "7"},
}


class NoisyHost:
    """The owners' PIDs are 20, 40, 60 and 70."""

    def __init__(self, tree, monkeypatch, version="v2"):
        self.tree, self._monkeypatch, self._version = tree.cpus().memory(), monkeypatch, version
        self.pods = PodTree(tree, version)
        tree.write("/sys/devices/system/cpu/nohz_full", "6\n").write("/proc/irq/default_smp_affinity", "03\n")
        kubeadm(tree, "--cpu-manager-policy=static --reserved-cpus=0-3,6-7")
        self.process(
            20, "ovs-vswitchd", "0-1", "/system.slice/ovs-vswitchd.service", threads=[(21, "pmd-c02/id:1", "2")]
        )
        self.alone = self.pod(40, "db/alone", "4", "Guaranteed")
        tree.write(CHECKPOINT, cpu_state(shared="0-3,5-7", **{self.alone.uid: "4"}))
        self.du = self.pod(60, "ran/du-0", "6")
        self.pod(70, "ran/du-1", "7")
        self.interrupts({})
        self.softirqs({})

    def process(self, pid, name, cpus, cgroup="/", threads=(), **options):
        self.tree.process(pid, name, cpus, cgroup, threads=threads, **options)
        if self._version == "v1":
            self.tree.write(f"/proc/{pid}/cgroup", f"5:cpuset:/\n4:cpu,cpuacct:{cgroup}\n1:name=systemd:{cgroup}\n")
        for tid in (pid, *(each[0] for each in threads)):
            self.ran(pid, tid)

    def pod(self, pid, title, cpus, qos="Burstable"):
        namespace, _, name = title.partition("/")
        pod = self.pods.add(name, namespace, qos, {"main": {"cpus": cpus}})
        self.process(pid, "server", cpus, pod.cgroups["main"])
        return pod

    def ran(self, pid, tid=None, **counters):
        noise.write_thread(self.tree, pid, tid, **counters)

    def interrupts(self, rows, cpus=range(8)):
        noise.write_counts(self.tree, "/proc/interrupts", cpus, rows)

    def softirqs(self, rows):
        noise.write_counts(self.tree, "/proc/softirqs", range(8), rows)

    def measure(self, meanwhile=lambda: None, **options):
        """`meanwhile` is what happens during the wait."""
        clock = SimpleNamespace(now=0)

        def sleep(_seconds):
            meanwhile()
            clock.now += SECONDS

        self._monkeypatch.setattr(listener, "time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now))
        result = measure.run(Session(self.tree.machine()), {**OPTIONS, "seconds": SECONDS, **options})
        return SimpleNamespace(
            found={(each["cpu"], each["kind"], each["owner"]): each for each in result["disturbances"]},
            cpus={each["cpu"]: each for each in result["dedicated_cpus"]},
            unchecked={line.partition(":")[0]: line for line in result["unchecked"] if line.startswith("noise")},
            traced=result["traced"],
        )


@pytest.fixture
def host(tree, monkeypatch, request):
    return NoisyHost(tree, monkeypatch, getattr(request, "param", "v2"))
