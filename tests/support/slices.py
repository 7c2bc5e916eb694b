"""A cgroup v2 tree whose pod slices follow systemd's rules for drop-ins, and the kernel's for effective CPUs."""

import posixpath

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.cpusets import module as cpusets
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import NO_CPUS, CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session

from support.kernels import V2, Kernel
from support.pods import PodTree

CONTROL, TRANSIENT = "/run/systemd/system.control", "/run/systemd/transient"
_UNIT_FOLDERS = (CONTROL, TRANSIENT, "/etc/systemd/system")  # An earlier one hides a file of the same name.


class Slices(Kernel):
    """`old_systemd` is 247 or 249: it saves a property with no empty assignment first, and a slice that a drop-in
    matches is an ordinary unit, whose cgroup it leaves alone until the slice starts."""

    def __init__(self, tree, *, old_systemd=False):
        super().__init__(tree.cpus())
        self.old_systemd = old_systemd
        self.ordinary, self.inactive = set(), set()
        self.pods = PodTree(tree)
        for unit in ("init.scope", "system.slice", "user.slice"):
            tree.cgroup(unit, {"cpu.weight": 100})
        tree.process(1, "systemd", "0-7", "/init.scope")

    def add(self, title, qos="Burstable", **settings):
        """A pod, born with what the drop-ins give its slice."""
        namespace, _, name = title.partition("/")
        pod = self.pods.add(name, namespace, qos, **settings)
        self.make_slice(pod.cgroup, active=bool(pod.cgroups))
        return pod

    def make_slice(self, cgroup, *, active):
        """As the kubelet does. A container's start makes the slice `active`."""
        unit = posixpath.basename(cgroup)
        if self.old_systemd and self._drop_ins(unit):
            self.ordinary.add(unit)
            self.inactive.update(() if active else [unit])
        self._realise(cgroup)

    def effective(self, cgroup):
        return self.value(f"{V2}{cgroup}/cpuset.cpus.effective")

    def realise_all(self):
        """What systemd may do to any unit at any time after a reload."""
        for folder in self.tree.path(f"{V2}/kubepods.slice").rglob("*.slice"):
            self._realise(str(folder).removeprefix(str(self.tree.path(V2))))

    def set_value(self, path, value):
        super().set_value(path, value)
        self._spread("/", CpuSet.parse("0-7"))

    def _systemctl(self, command):
        if command[1] == "show":
            weights = self._assignments(command[-1], "CPUWeight")
            return f"CPUWeight={weights[-1] if weights else '[not set]'}\n".encode()
        if command[1] == "start":
            self.inactive.discard(command[-1])
        if command[1] == "set-property":
            unit, reset = command[-2], "" if self.old_systemd else "AllowedCPUs=\n"
            folder = CONTROL if unit in self.ordinary else TRANSIENT
            self.tree.write(f"{folder}/{unit}.d/50-AllowedCPUs.conf", f"{reset}{command[-1]}\n")
            if unit not in self.inactive:
                super()._systemctl(command)
            self._spread("/", CpuSet.parse("0-7"))
        return None

    def _drop_ins(self, unit):
        words = unit.removesuffix(".slice").split("-")
        names = [unit, *(f"{'-'.join(words[:end])}-.slice" for end in range(len(words) - 1, 0, -1))]
        files = {}
        for folder in (f"{top}/{name}.d" for top in _UNIT_FOLDERS for name in names):
            for name in self.entries(folder):
                files.setdefault(name, self.read(f"{folder}/{name}"))
        return [files[name] for name in sorted(files)]

    def _assignments(self, unit, setting):
        lines = (line for text in self._drop_ins(unit) for line in text.splitlines())
        return [line.partition("=")[2] for line in lines if line.startswith(f"{setting}=")]

    def _realise(self, cgroup):
        cpus = NO_CPUS
        for value in self._assignments(posixpath.basename(cgroup), "AllowedCPUs"):
            cpus = cpus | CpuSet.parse(value) if value else NO_CPUS
        # The kernel will not empty a cpuset that is in use.
        if cpus and posixpath.basename(cgroup) not in self.inactive:
            self.tree.write(f"{V2}{cgroup}/cpuset.cpus", f"{cpus}\n")
        self._spread("/", CpuSet.parse("0-7"))

    def _spread(self, cgroup, inherited):
        cpus = CpuSet.parse(self.value(f"{V2}{cgroup}/cpuset.cpus") or "") & inherited or inherited
        if self.effective(cgroup) != str(cpus):
            self.tree.write(f"{V2}{cgroup}/cpuset.cpus.effective", f"{cpus}\n")
        for name in self.folders(V2 + cgroup):
            self._spread(posixpath.join(cgroup, name), cpus)


def run_cpusets(slices, *entries, check_mode=False):
    """cgroup_cpuset's changes."""
    session = Session(slices, check_mode=check_mode)
    try:
        cpusets.run(session, {"cgroups": list(entries)})
    finally:
        session.unlock()
    return session.changes
