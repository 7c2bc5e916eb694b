"""A host on a tree whose counters rise as its threads run and wait, by a clock that the test moves."""

from collections import Counter

from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import ancestors
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing import meter

from support.pods import PodTree

MI = 1 << 20
PAGES_IN_MI = 256


class Loads:
    def __init__(self, tree, monkeypatch, version="v2"):
        self.tree, self.version, self.now = tree.cpus().memory(), version, 0.0
        self.pods = PodTree(tree, version, "systemd" if version == "v2" else "cgroupfs")
        self.threads, self.short_lived, self.uncounted = {}, {}, set()
        self._used, self._times, self._pressure, self._held = Counter(), Counter(), Counter(), Counter()
        self._next_pid = 100
        monkeypatch.setattr(meter, "monotonic", lambda: self.now)
        monkeypatch.setattr("time.sleep", self.advance)
        self.start("/system.slice/sshd.service", (0, 0), memory=2)

    def start(self, cgroup, *rates, name="work", memory=1, threads=(), counted=True):
        """One process. Each of `rates` is the part of the time that a thread runs and waits. `threads` has the names
        and CPUs of those after the first. `memory` is in MiB. On v1, a unit need not be `counted`."""
        pid = self._next_pid = self._next_pid + 100
        described = [*threads, *[(name, "0-7")] * (len(rates) - 1 - len(threads))]
        others = [(pid + 1 + index, *each) for index, each in enumerate(described)]
        self.tree.process(pid, name, "0-7", cgroup, threads=others, cpuset=None if self.version == "v2" else cgroup)
        self.tree.write(f"/proc/{pid}/statm", f"9000 {memory * PAGES_IN_MI + 700} 700 10 0 500 0\n")
        self.threads.update({pid + index: (cgroup, *rate) for index, rate in enumerate(rates)})
        tids = "\n".join(str(tid) for tid, each in self.threads.items() if each[0] == cgroup)
        files = {"cgroup.procs": pid, "cgroup.threads": tids, "tasks": tids}
        for hierarchy in [""] if self.version == "v2" else ["systemd", *(["cpu,cpuacct"] if counted else [])]:
            self.tree.cgroup(cgroup, files, hierarchy)
        self.uncounted.update(() if counted else [cgroup])
        self._held.update(dict.fromkeys((cgroup, *ancestors(cgroup)), memory * MI))
        self.advance(0)
        return pid

    def advance(self, seconds):
        """`short_lived` has, by cgroup, the CPUs that ended threads use, and its pressure."""
        self.now += seconds
        for tid, (cgroup, ran, waited) in self.threads.items():
            self._times.update({(tid, "ran"): ran * seconds, (tid, "waited"): waited * seconds})
            figures = (int(self._times[tid, each] * 1e9) for each in ("ran", "waited"))
            self.tree.write(f"/proc/{tid}/schedstat", "{} {} 7\n".format(*figures))
            self._used.update(dict.fromkeys((cgroup, *ancestors(cgroup)), ran * seconds))
        for cgroup, (cpus, pressure) in self.short_lived.items():
            self._used.update(dict.fromkeys((cgroup, *ancestors(cgroup)), cpus * seconds))
            self._pressure[cgroup] += pressure * seconds
        for cgroup in self._used.keys() - self.uncounted:
            self._write(cgroup, self._used[cgroup], self._held[cgroup])

    def _write(self, cgroup, used, held):
        """Each has 100 MiB of page cache too."""
        if self.version == "v2":
            files = {
                "cpu.stat": f"usage_usec {used * 1e6:.0f}\nuser_usec 0",
                "cpu.pressure": f"some avg10=0.00 avg60=0.00 avg300=0.00 total={self._pressure[cgroup] * 1e6:.0f}",
                "memory.current": held + 100 * MI,
                "memory.stat": f"anon {held}\nshmem 0\ninactive_file {100 * MI}",
            }
            self.tree.cgroup(cgroup, files)
        else:
            self.tree.cgroup(cgroup, {"cpuacct.usage": f"{used * 1e9:.0f}"}, "cpu,cpuacct")
            stat = f"total_rss {held}\ntotal_shmem 0\ntotal_inactive_file {100 * MI}"
            self.tree.cgroup(cgroup, {"memory.usage_in_bytes": held + 100 * MI, "memory.stat": stat}, "memory")
