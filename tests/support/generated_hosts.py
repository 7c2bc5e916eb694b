"""Hosts that someone else has set up, drawn at random, with a kernel and a kubelet that share no code with ours."""

from __future__ import annotations

import math
import os
import posixpath
import re
from dataclasses import dataclass

import yaml
from hypothesis import strategies as st

from support import kubelet_settings
from support.cases import kubeadm
from support.kernels import V1, V2, Kernel
from support.kubelets import CHECKPOINT, cpu_state
from support.low_latency import set_pages
from support.pods import PodTree

MI, GI = 1 << 20, 1 << 30
MEMORY = 16 * GI
ALL = frozenset(range(8))
DROP_INS = "/etc/kubernetes/kubelet.conf.d"
_FLAGS = {
    "reservedSystemCPUs": "reserved-cpus",
    "systemReserved": "system-reserved",
    "kubeReserved": "kube-reserved",
    "evictionHard": "eviction-hard",
}
# By kind: the program, its cgroup, and whether it has its CPUs by choice even with no pin.
_RESIDENTS = {
    "daemon": ("trader", "/system.slice/trading.service", False),
    "second daemon": ("ptp4l", "/system.slice/clock.service", False),
    "daemon in its own slice": ("fronthaul", "/radio.slice/fronthaul.service", False),
    "switch": ("ovs-vswitchd", "/system.slice/ovs-vswitchd.service", False),
    "docker": ("transcoder", f"/system.slice/docker-{'d0' * 32}.scope", False),
    "unknown cgroup": ("solver", "/batch/job7", True),
    "libvirt vm": ("qemu-kvm", "/machine.slice/machine-qemu-1-guest.scope", True),
    "vm in a service": ("qemu-system-x86", "/system.slice/appliance.service", True),
    "kata vm": ("cloud-hyperviso", "/kata_overhead/3f9c", True),
}
RESIDENT_KINDS = tuple(_RESIDENTS)


@dataclass(frozen=True)
class Pin:
    by: str  # "thread", "process" or "cpuset".
    cpus: str


@dataclass(frozen=True)
class PodSketch:
    namespace: str
    pin: Pin | None
    uses: int  # Its part of the pods' memory.
    qos: str = "BestEffort"  # Such a pod requests nothing, so only its use can tell that it is at risk.


@dataclass(frozen=True)
class Sketch:
    cgroups: str
    driver: str
    earlier_run: str  # "", or the pod placement of a converge that came before the pins.
    static: bool
    pages: int  # Of 1Gi, on each of two nodes.
    reservations: dict  # By KubeletConfiguration field: its value, and "config", "drop-in" or "flag".
    residents: dict  # By kind: its pin, or None.
    pods: list
    fullness: float  # How much the pods use of the memory that is left for them.


@dataclass(frozen=True)
class Claim:
    """A thread that runs where somebody chose."""

    kind: str
    names: tuple  # Any of them tells an operator what is meant.
    pid: int
    tid: int
    cpus: frozenset


_KINDS_OF_HOST = (
    *[("v2", "systemd", "")] * 3,
    ("v2", "cgroupfs", ""),
    ("v1", "cgroupfs", ""),
    ("v1", "systemd", ""),
    ("v2", "systemd", "pools"),
    ("v2", "systemd", "floating"),
    ("v1", "cgroupfs", "floating"),
)
_RESOURCES = {
    "memory": ("6Gi", "300Mi", "3000M", "2.5Gi", "1Gi"),
    "cpu": ("3", "500m", "1500m"),
    "ephemeral-storage": ("5Gi",),
    "pid": ("1000",),
}


def sketches():
    """Hypothesis's own choices cluster, by mutating earlier examples. A hundred hosts must be spread evenly."""
    return st.randoms(use_true_random=True).map(_sketch)


def _sketch(chance):
    cgroups, driver, earlier_run = chance.choice(_KINDS_OF_HOST)
    reservations = _reservations(chance) if chance.random() < 0.75 else {}
    if earlier_run:
        reservations = {"reservedSystemCPUs": ("0-1", "flag"), "systemReserved": ({"memory": "3Gi"}, "flag")}
    reserves_cpus = Reserved.of({name: value for name, (value, _) in reservations.items()}).cpus > 0
    namespaces = chance.choices(["shop", "kube-system"], k=chance.randint(1, 2))
    qos = chance.choice(["BestEffort", "BestEffort", "Burstable"])
    return Sketch(
        cgroups,
        driver,
        earlier_run,
        static=not earlier_run and reserves_cpus and chance.random() < 0.4,
        pages=chance.choice([0, 0, 1]),
        reservations=reservations,
        residents={kind: _pin(chance) for kind in chance.sample(RESIDENT_KINDS, chance.randint(1, 3))},
        pods=[PodSketch(namespace, _pin(chance), chance.randint(1, 4), qos) for namespace in namespaces],
        fullness=chance.choice([0.1, 0.6, 0.9, 0.97]),
    )


def _pin(chance):
    by = chance.choice([None, None, "thread", "process", "cpuset"])
    return by and Pin(by, chance.choice(["5", "4-5", "1", "1-2", "0-1", "6-7", "3"]))


def _reservations(chance):
    def resources():
        names = chance.sample(list(_RESOURCES), chance.randint(1, 4))
        return {name: chance.choice(_RESOURCES[name]) for name in names}

    fields = {
        "reservedSystemCPUs": chance.choice(["0-1", "0-3", "0", "0,4", "6-7"]),
        "systemReserved": resources(),
        "kubeReserved": resources(),
        "evictionHard": {"memory.available": "500Mi"},
    }
    names = chance.sample(list(fields), chance.randint(1, 4))
    return {name: (fields[name], chance.choice(["config", "drop-in", "flag"])) for name in names}


def cpu_ids(text):
    ranges = (part.split("-") for part in text.strip().split(",") if part)
    return frozenset(cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1))


def cpu_list(ids):
    return ",".join(map(str, sorted(ids)))


def _amount(text):
    number, unit = re.fullmatch(r"([0-9.]+)(\w*)", str(text)).groups()
    return float(number) * {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1024, "Mi": MI, "Gi": GI}[unit]


@dataclass(frozen=True)
class Reserved:
    """What a kubelet keeps from pods."""

    listed: frozenset
    cpus: float
    amounts: dict  # By resource, and for the eviction threshold.

    @classmethod
    def of(cls, fields):
        def total(resource):
            return sum(_amount(fields.get(name, {}).get(resource, 0)) for name in ("systemReserved", "kubeReserved"))

        listed = cpu_ids(str(fields.get("reservedSystemCPUs", "")))
        amounts = {resource: total(resource) for resource in ("memory", "ephemeral-storage", "pid")}
        amounts["eviction"] = _amount(fields.get("evictionHard", {}).get("memory.available", "100Mi"))
        return cls(listed, len(listed) or total("cpu"), amounts)

    @classmethod
    def at_next_start(cls, tree):
        """A drop-in's map is merged into the file's. A flag's replaces both."""
        flags = dict(word[2:].split("=", 1) for word in kubelet_settings.arguments(tree))
        paths = [tree.path(flags["config"]), *sorted(tree.path(flags.get("config-dir", "/none")).glob("*.conf"))]
        fields = {}
        for name, value in (item for path in paths for item in yaml.safe_load(path.read_text()).items()):
            fields[name] = {**fields.get(name, {}), **value} if isinstance(value, dict) else value
        for name, flag in _FLAGS.items():
            if flag in flags:
                is_list = name == "reservedSystemCPUs"
                fields[name] = flags[flag] if is_list else dict(re.findall("([^,]+)[=<]([^,]+)", flags[flag]))
        return cls.of(fields)


class GeneratedHost(Kernel):
    """Eight CPUs and 16 GiB. As from Linux 6.2, a thread's mask outlasts a change of its cpuset."""

    def __init__(self, tree, sketch):
        self._unsettled = False
        super().__init__(tree.cpus())
        self.sketch, self.legacy = sketch, sketch.cgroups == "v1"
        self.mount = V1 if self.legacy else V2
        self.masks, self.claims, self.memory_used, self._shown = {}, [], {}, {}
        self.pods = PodTree(tree, sketch.cgroups, sketch.driver)
        self._add_cpuset("/", "0-7")
        self._add_process(1, "systemd", "/init.scope")
        self._add_kubelet()
        self._built = [self.pods.add(f"tenant{n}", pod.namespace, pod.qos) for n, pod in enumerate(sketch.pods)]
        self._add_memory()
        self.settle()

    def add_workloads(self):
        for number, (kind, pin) in enumerate(self.sketch.residents.items()):
            program, cgroup, chosen = _RESIDENTS[kind]
            names = (program, *(part for part in cgroup.split("/") if part not in ("", "system.slice")))
            self._add_workload(kind, 2000 + 10 * number, program, cgroup, pin, names, chosen)
        for number, (sketch, pod) in enumerate(zip(self.sketch.pods, self._built)):
            pin = None if self.sketch.static and sketch.pin and sketch.pin.by == "cpuset" else sketch.pin
            self._add_workload("pod", 3000 + 10 * number, "server", pod.cgroups["app"], pin, (f"tenant{number}",))
        if self.sketch.static:
            self._add_exclusive_pod()
        self.settle()

    def pod_memory_limit(self):
        """Unlike Allocatable, the limit on the pods' cgroup leaves huge pages in."""
        return MEMORY - int(Reserved.at_next_start(self.tree).amounts["memory"])

    def runs_on(self, pid, tid):
        allowed = self._effective(self._cpuset_of(pid))
        return self.masks[pid][tid] & allowed or allowed

    def set_value(self, path, value):
        super().set_value(path, value)
        self._unsettled = True

    def run(self, command, **options):
        self._unsettled = True
        return super().run(command, **options)

    def locate(self, path):
        """A module's writes are settled only once it reads what follows from them."""
        if self._unsettled and re.search("effective|/status", path):
            self.settle()
        return super().locate(path)

    def settle(self):
        """Show what the cpusets amount to, in their own files and in each thread's."""
        self._unsettled = False
        top, shown = self.tree.path(self.mount), {}
        for folder, _, _ in os.walk(top):
            cgroup = "/" + os.path.relpath(folder, top).strip(".")
            name = "cpuset.effective_cpus" if self.legacy else "cpuset.cpus.effective"
            shown[f"{self.mount}{cgroup}/{name}"] = cpu_list(self._effective(cgroup)) + "\n"
        for pid, tid in ((pid, tid) for pid, threads in self.masks.items() for tid in threads):
            for folder in (f"/proc/{pid}/task/{tid}", *([f"/proc/{pid}"] if tid == pid else [])):
                shown[f"{folder}/status"] = (
                    f"Uid:\t0\t0\t0\t0\nCpus_allowed_list:\t{cpu_list(self.runs_on(pid, tid))}\n"
                )
        for path, text in shown.items() - self._shown.items():
            self.tree.write(path, text)
        self._shown = shown

    def _effective(self, cgroup):
        if cgroup == "/":
            return ALL
        file, inherited = (
            self.tree.path(f"{self.mount}{cgroup}/cpuset.cpus"),
            self._effective(posixpath.dirname(cgroup)),
        )
        return (cpu_ids(file.read_text()) if file.exists() else ALL) & inherited or inherited

    def _cpuset_of(self, pid):
        return re.search("(?:cpuset|0:):(.*)", self.tree.read(f"/proc/{pid}/cgroup"))[1]

    def _add_cpuset(self, cgroup, cpus=""):
        parent = posixpath.dirname(cgroup)
        if cgroup != "/" and not self.tree.path(self.mount + parent).exists():
            self._add_cpuset(parent)
        if cpus or not self.tree.path(self.mount + cgroup).exists():
            own = cpus or (cpu_list(self._effective(parent)) if self.legacy else "")
            files = {"cpuset.cpus": own, "cpuset.mems": "0" if self.legacy else ""}
            self.tree.cgroup(cgroup, files, "cpuset" if self.legacy else "")

    def _add_process(self, pid, program, cgroup, cpuset=None, thread=""):
        """On v1, systemd makes no cpusets: a service is born in that of PID 1."""
        cpuset = cpuset or (cgroup if not self.legacy else "/" if pid == 1 else self._cpuset_of(1))
        self._add_cpuset(cpuset)
        threads = [(pid + 1, thread, "0-7")] if thread else []
        place = {"cpuset": cpuset} if self.legacy else {}
        self.tree.process(pid, program, "0-7", cgroup, threads=threads, parent=int(pid > 1), **place)
        self.masks[pid] = dict.fromkeys((pid, *(each[0] for each in threads)), ALL)

    def _add_workload(self, kind, pid, program, cgroup, pin, names, chosen=False):
        by_cpuset = pin and pin.by == "cpuset"
        has_cpuset = by_cpuset or not cgroup.endswith(".service")
        cpuset = f"/docker/{'d0' * 32}" if self.legacy and kind == "docker" else cgroup
        thread = "pmd-c05/id:9" if kind == "switch" else "CPU 0/KVM" if kind.endswith("vm") else "worker"
        self._add_process(pid, program, cgroup, cpuset if has_cpuset else None, thread)
        allowed = self.runs_on(pid, pid)
        cpus = cpu_ids(pin.cpus) & allowed if pin else frozenset()
        if cpus and cpus < allowed:
            if by_cpuset:
                self._add_cpuset(cpuset, cpu_list(cpus))
            else:
                self.masks[pid].update(dict.fromkeys((pid + 1, pid) if pin.by == "process" else (pid + 1,), cpus))
            self.claims.append(Claim(f"{kind} pinned by {pin.by}", names, pid, pid + 1, cpus))
        elif chosen:
            self.claims.append(Claim(kind, names, pid, pid + 1, allowed))

    def _add_exclusive_pod(self):
        """With no list, the CPU manager reserves the lowest CPUs."""
        reserved = Reserved.at_next_start(self.tree)
        cpu = min(ALL - (reserved.listed or frozenset(range(math.ceil(reserved.cpus)))))
        pod = self.pods.add("alone", "ran", "Guaranteed", {"main": {"cpus": str(cpu)}}, millicores=1000, memory=64 * MI)
        self.tree.write(CHECKPOINT, cpu_state(shared=cpu_list(ALL - {cpu}), **{pod.uid: str(cpu)}))
        self._add_process(4000, "du", pod.cgroups["main"], pod.cgroups["main"])
        self.claims.append(Claim("exclusive pod", ("ran/alone",), 4000, 4000, frozenset([cpu])))

    def _add_kubelet(self):
        head = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        policy = {"cpuManagerPolicy": "static" if self.sketch.static else "none", "cgroupDriver": self.sketch.driver}
        files, flags = {"config": policy, "drop-in": {}}, []
        for name, (value, place) in self.sketch.reservations.items():
            if place != "flag":
                files[place][name] = value
            elif isinstance(value, dict):
                sign = "<" if name == "evictionHard" else "="
                flags.append(f"--{_FLAGS[name]}={','.join(map(sign.join, value.items()))}")
            else:
                flags.append(f"--{_FLAGS[name]}={value}")
        if files["drop-in"]:
            self.tree.write(f"{DROP_INS}/50-site.conf", yaml.safe_dump({**head, **files["drop-in"]}))
            flags.append(f"--config-dir={DROP_INS}")
        self._add_process(700, "kubelet", "/system.slice/kubelet.service")
        kubeadm(self.tree, " ".join(flags), yaml.safe_dump(files["config"]), **({"cpuset": "/"} if self.legacy else {}))

    def _add_memory(self):
        limit, parts = self.pod_memory_limit(), sum(pod.uses for pod in self.sketch.pods)
        used = int((limit - 2 * self.sketch.pages * GI) * self.sketch.fullness)
        self.pods.cgroup(self.pods.root, memory=limit)
        self._set_use(self.pods.root, used)
        for number, (sketch, pod) in enumerate(zip(self.sketch.pods, self._built)):
            self.memory_used[f"tenant{number}"] = used * sketch.uses // parts
            self._set_use(pod.cgroup, used * sketch.uses // parts)
        for node in (0, 1):
            self.tree.write(
                f"/sys/devices/system/node/node{node}/meminfo", f"Node {node} MemTotal: {MEMORY >> 11} kB\n"
            )
            set_pages(self.tree, node, "1G", self.sketch.pages)
        free = MEMORY - 2 * self.sketch.pages * GI - used - 200 * MI
        self.tree.write("/proc/meminfo", f"MemTotal: {MEMORY >> 10} kB\nMemAvailable: {free >> 10} kB\n")

    def _set_use(self, cgroup, used):
        if self.legacy:
            files = {"memory.usage_in_bytes": used, "memory.stat": f"total_rss {used}\ntotal_inactive_file 0"}
        else:
            files = {"memory.current": used, "memory.stat": f"anon {used}\nfile 0\ninactive_file 0"}
        self.tree.cgroup(cgroup, files, "memory" if self.legacy else "")
