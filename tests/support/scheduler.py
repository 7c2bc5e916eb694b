"""A stand-in for the kernel's affinity call, which acts on a tree."""

import re

from ansible_collections.coresplit.aio.plugins.module_utils._system.cgroups import read_cgroups
from ansible_collections.coresplit.aio.plugins.module_utils._system.processes import read_processes
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_online


class Scheduler:
    def __init__(self, tree):
        self.tree = tree
        self.requests = {}  # By thread id: the last list asked for, or None for all ones.
        self.refusals = {}  # By thread id: the reason to give.
        self.ignored = set()  # Threads that put their own mask back.
        self.after_call = lambda: None

    def set_masks(self, machine, tids, cpus):
        online = read_online(machine)
        cpusets = read_cgroups(machine, online).cpusets
        owners = {tid: each for each in read_processes(machine, online) for ids in each.masks.values() for tid in ids}
        refused = {tid: self.refusals.get(tid, "exited") for tid in tids if tid in self.refusals or tid not in owners}
        for tid in set(tids) - set(refused) - self.ignored:
            self.requests[tid] = cpus and str(cpus)
            self.pin(tid, (cpus or online) & cpusets[owners[tid].cpuset].effective)
        if tids:
            self.after_call()
        return refused

    def pin(self, tid, cpus):
        status = self._status(tid)
        status.write_text(re.sub("(?<=Cpus_allowed_list:\t).*", str(cpus), status.read_text()))

    def masks(self, *tids):
        return [self._status(tid).read_text().split()[-1] for tid in tids]

    def _status(self, tid):
        return next(self.tree.root.glob(f"proc/*/task/{tid}/status"))
