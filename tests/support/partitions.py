"""A tree whose exclusive lists and partitions follow the rules of Linux 6.12's kernel/cgroup/cpuset.c."""

import errno
import os
import posixpath

from ansible_collections.coresplit.aio.plugins.module_utils._core.cgroups import ancestors
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet

from support.kernels import V2
from support.slices import Slices

EXCLUSIVE, PARTITION = "cpuset.cpus.exclusive", "cpuset.cpus.partition"
ONLINE = CpuSet.parse("0-7")


class PartitionKernel(Slices):
    def partitions(self):
        """The CPUs of each valid one, by cgroup."""
        return {path: str(self._list(path)) for path, state in self._files(PARTITION).items() if state == "isolated"}

    def lists(self):
        return {path: text for path, text in self._files(EXCLUSIVE).items() if text}

    def set_value(self, path, value):
        cgroup, name = posixpath.split(path.removeprefix(V2))
        if name in (EXCLUSIVE, PARTITION) and not self.is_folder(V2 + cgroup):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
        if name == EXCLUSIVE and self._refuses(cgroup, CpuSet.parse(value)):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        if name == PARTITION and value != "member" and (fault := self._fault(cgroup)):
            value = f"{value} invalid ({fault})"
        super().set_value(path, value)

    def _systemctl(self, command):
        output = super()._systemctl(command)
        for path in self.partitions():
            # The real kernel then turns the partition invalid, and does not give its CPUs back.
            assert not self._fault(path), f"{command} was run over the partition {path}"
        return output

    def _refuses(self, cgroup, cpus):
        for sibling in self._siblings(cgroup):
            theirs, allowed = self._list(sibling), self._list(sibling, "cpuset.cpus")
            if sibling in self.partitions() and (cpus or self._list(cgroup, "cpuset.cpus")) & theirs:
                return True
            if cpus & theirs or (allowed and not theirs and allowed <= cpus):
                return True
        return False

    def _fault(self, cgroup):
        cpus = self._list(cgroup)
        if any((self._list(each) or self._list(each, "cpuset.cpus")) & cpus for each in self._siblings(cgroup)):
            return "Cpu list in cpuset.cpus not exclusive"
        if not cpus or not all(cpus <= self._list(each) for each in ancestors(cgroup)):
            return "Invalid cpu list in cpuset.cpus.exclusive"
        return ""

    def _spread(self, cgroup, inherited):
        if cgroup == "/":
            self._valid = {path: CpuSet.parse(cpus) for path, cpus in self.partitions().items()}
            inherited = ONLINE - CpuSet.union(self._valid.values())
        super()._spread(cgroup, self._valid.get(cgroup, NO_CPUS) or inherited)

    def _siblings(self, cgroup):
        parent = posixpath.dirname(cgroup)
        return {posixpath.join(parent, name) for name in self.folders(V2 + parent)} - {cgroup}

    def _list(self, cgroup, name=EXCLUSIVE):
        return CpuSet.parse(self.value(f"{V2}{cgroup}/{name}") or "")

    def _files(self, name):
        top = self.tree.path(V2)
        return {f"/{file.parent.relative_to(top)}": file.read_text().strip() for file in top.rglob(name)}
