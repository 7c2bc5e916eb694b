"""A tree whose cgroup files follow the kernel's rules, and whose systemctl writes them."""

import errno
import os
import posixpath
import re

from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet

from support.trees import FakeMachine

V1 = "/sys/fs/cgroup/cpuset"
V2 = "/sys/fs/cgroup"


class Kernel(FakeMachine):
    def __init__(self, tree):
        super().__init__(tree.root, self._systemctl)
        self.tree = tree
        tree.path("/run/systemd/system").mkdir(parents=True, exist_ok=True)

    def cpus(self, cgroup):
        return self.value(f"{V1 if self.is_folder(V1) else V2}{cgroup}/cpuset.cpus")

    def set_value(self, path, value):
        folder, name = posixpath.split(path)
        if name == "cgroup.procs":
            member = f"/proc/{value}/cgroup"
            cpuset = posixpath.normpath("/" + folder.removeprefix(V1).strip("/"))
            self.tree.write(member, re.sub("cpuset:.*", f"cpuset:{cpuset}", self.read(member)))
            return
        if path.startswith(V1):
            self._check_nesting(folder, name, CpuSet.parse(value))
        self.tree.write(path, f"{value}\n")

    def _check_nesting(self, folder, name, ids):
        if not ids <= CpuSet.parse(self.value(f"{posixpath.dirname(folder)}/{name}")):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if any(not CpuSet.parse(self.value(f"{folder}/{child}/{name}") or "") <= ids for child in self.folders(folder)):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    def _systemctl(self, command):
        if command[1] == "set-property":
            setting, value = command[-1].split("=")
            (folder,) = self.tree.path(V2).rglob(command[-2])
            (folder / ("cpuset.cpus" if setting == "AllowedCPUs" else "cpuset.mems")).write_text(f"{value}\n")
