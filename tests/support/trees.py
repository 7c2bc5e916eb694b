"""Folders that mirror a host's /, built a file at a time."""

import shutil

from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine


class FakeMachine(Machine):
    """A tree whose commands are noted, and answered by `respond`, instead of run."""

    def __init__(self, root, respond=lambda command: b""):
        super().__init__(str(root))
        self.commands = []
        self.respond = respond

    def run(self, command, **_):
        self.commands.append(list(command))
        return self.respond(list(command)) or b""


class Tree:
    def __init__(self, root):
        self.root = root

    def path(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, content=""):
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else str(content).encode())
        return self

    def read(self, path):
        return self.path(path).read_bytes().decode()

    def snapshot(self):
        return {f"/{path.relative_to(self.root)}": path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def machine(self, **options):
        return FakeMachine(self.root, **options)

    def cpus(self, count=8, threads=2, nodes=2):
        """Siblings are adjacent, and each node has an equal run of CPUs, as in the lab's guests."""
        self.write("/sys/devices/system/cpu/online", f"0-{count - 1}\n")
        for cpu in range(count):
            first = cpu - cpu % threads
            siblings = CpuSet(range(first, first + threads))
            self.write(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", f"{siblings}\n")
        for node in range(nodes):
            cpus = CpuSet(range(node * count // nodes, (node + 1) * count // nodes))
            self.write(f"/sys/devices/system/node/node{node}/cpulist", f"{cpus}\n")
        return self

    def memory(self, total_ki=16 << 20, gigabyte_pages=0):
        self.write("/proc/meminfo", f"MemTotal:       {total_ki} kB\n")
        return self.write("/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages", f"{gigabyte_pages}\n")

    def cgroup(self, path, files=None, hierarchy=""):
        """A v2 cgroup, or with `hierarchy` ("cpuset", "cpu,cpuacct") a v1 one."""
        folder = f"/sys/fs/cgroup/{hierarchy}/{path}"
        self.path(folder).mkdir(parents=True, exist_ok=True)
        if not hierarchy:
            self.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory\n")
        for name, value in (files or {}).items():
            self.write(f"{folder}/{name}", f"{value}\n")
        return self

    def process(self, pid, name, cpus, cgroup="/", *, cpuset=None, threads=(), command=None, parent=1, flags=0):
        """`threads` are further (tid, name, cpus). With `cpuset`, the process is on cgroup v1."""
        shutil.rmtree(self.path(f"/proc/{pid}/task"), ignore_errors=True)
        fields = ["S", parent, pid, pid, 0, -1, flags, *[0] * 10, 1 + len(threads), 0, 1000 + pid, *[0] * 30]
        for tid, thread_name, mask in [(pid, name, cpus), *threads]:
            for folder in [f"/proc/{pid}/task/{tid}", *([f"/proc/{pid}"] if tid == pid else [])]:
                self.write(f"{folder}/comm", f"{thread_name}\n")
                self.write(f"{folder}/stat", f"{tid} ({thread_name}) {' '.join(map(str, fields))}\n")
                self.write(f"{folder}/status", f"Name:\t{thread_name}\nPPid:\t{parent}\nCpus_allowed_list:\t{mask}\n")
        self.write(f"/proc/{pid}/cmdline", "".join(f"{word}\0" for word in command or [name]))
        lines = f"0::{cgroup}\n" if cpuset is None else f"5:cpuset:{cpuset}\n1:name=systemd:{cgroup}\n"
        return self.write(f"/proc/{pid}/cgroup", lines)
