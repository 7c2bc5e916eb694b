"""The watcher on a temporary tree, with a clock that the test moves. Its children are a shell that notes each call."""

import posixpath

from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher import children, loop, schedule
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs import late_irqs
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._system import record

_CHILD = 'echo "$@" >> "$0/calls"; cat "$0/prints-$1" 2>/dev/null; test ! -e "$0/fails-$1"'


class Watched:
    def __init__(self, machine, capsys, monkeypatch):
        self.machine, self.tree, self._capsys = machine, machine.tree, capsys
        self.now, self.child_cost = 1000.0, 0.0
        self._spent, self._next_pid = 0.0, 5000
        self.tree.write("/calls")
        monkeypatch.setattr(loop, "monotonic", lambda: self.now)
        monkeypatch.setattr(children, "_childrens_cpu", self._childrens_cpu)
        for module in (schedule, late_irqs):
            monkeypatch.setattr(module, "process_time", lambda: 0.0)
        self.watcher = loop.Watcher(machine, ["sh", "-c", _CHILD, str(self.tree.root)])

    def record(self, *areas, **options):
        applied = Applied(options, {"platform": "0-1"}, CpuSet.parse("0-7"))
        record.save(self.machine, record.Record(applied, kept=dict.fromkeys(areas, applied)))

    def run(self, seconds=0):
        """Let that much time pass. Returns how long the watcher would then sleep."""
        end = self.now + seconds
        while True:
            self.watcher.sleep(0)
            sleep = self.watcher.wake()
            if self.watcher.children.is_busy:
                self.watcher.sleep(60)
            elif sleep and self.now + sleep > end:
                sleep, self.now = sleep - (end - self.now), end
                return sleep
            else:
                self.now += sleep

    def unit(self, path, name="sleep", cpus="0-7", threads=(), controller=True):
        """A cgroup with every CPU and one process."""
        self._next_pid += 10
        for each in (posixpath.dirname(path), path) if controller else ():
            if not self.machine.exists(f"/sys/fs/cgroup{each}/cpuset.cpus.effective"):
                self.tree.cgroup(each, {"cpuset.cpus": "", "cpuset.cpus.effective": "0-7"})
        self.tree.cgroup(path, {"cgroup.procs": self._next_pid})
        self.tree.process(self._next_pid, name, cpus, path, threads=threads)
        return path

    def calls(self):
        calls = self.tree.read("/calls").splitlines()
        self.tree.write("/calls")
        return [call.strip() for call in calls]

    def log(self):
        return self._capsys.readouterr().out.splitlines()

    def _childrens_cpu(self):
        self._spent += self.child_cost
        return self._spent
