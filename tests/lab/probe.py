"""Runs inside a guest and prints what the kernel says, as JSON. It shares no code with the collection."""

from __future__ import annotations

import json
import os
import stat
import sys
import zlib

CGROUPS = "/sys/fs/cgroup"
UNIFIED = os.path.exists(f"{CGROUPS}/cgroup.controllers")
CPU_TREE = CGROUPS if UNIFIED else f"{CGROUPS}/cpu"
CPUSET_TREE = CGROUPS if UNIFIED else f"{CGROUPS}/cpuset"
QUOTA_FILE = "cpu.max" if UNIFIED else "cpu.cfs_quota_us"
KERNEL_THREAD = 0x00200000
WATCHED = (
    "/etc",
    "/usr/local",
    "/usr/lib/systemd/system/kubelet.service.d",
    "/var/lib/coresplit",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/kubeadm-flags.env",
    "/var/lib/kubelet/cpu_manager_state",
    "/var/lib/kubelet/memory_manager_state",
    "/run/systemd/system",
    "/run/systemd/system.control",
    "/run/systemd/transient",
)

# Importing typing would double the time that this script takes under emulation.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def read_bytes(path: str) -> bytes:
    """Return a file, or nothing if it is absent: tasks and cgroups come and go."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def read(path: str) -> str:
    return read_bytes(path).decode(errors="replace").strip()


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def threads(pid: str) -> list[dict[str, Any]]:
    found = []
    for tid in names_in(f"/proc/{pid}/task"):
        try:
            cpus = sorted(os.sched_getaffinity(int(tid)))
        except ProcessLookupError:
            continue
        found.append({"tid": int(tid), "name": read(f"/proc/{pid}/task/{tid}/comm"), "cpus": cpus})
    return found


def processes() -> list[dict[str, Any]]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        head, _, tail = read(f"/proc/{pid}/stat").rpartition(") ")
        fields = tail.split()
        if not fields or fields[0] == "Z" or int(fields[6]) & KERNEL_THREAD or int(pid) == os.getpid():
            continue
        paths = dict(line.split(":", 2)[1:] for line in read(f"/proc/{pid}/cgroup").splitlines())
        if paths and (its_threads := threads(pid)):
            found.append(
                {
                    "pid": int(pid),
                    "parent": int(fields[1]),
                    "name": head.partition("(")[2],
                    "start_ticks": int(fields[19]),
                    "cgroup": paths["" if UNIFIED else "name=systemd"],
                    "threads": its_threads,
                }
            )
    return found


def bandwidth(cgroup: str) -> dict[str, Any]:
    folder = CPU_TREE + cgroup
    quota = read(f"{folder}/{QUOTA_FILE}").partition(" ")[0]
    counters = dict(line.split() for line in read(f"{folder}/cpu.stat").splitlines())
    nanoseconds = int(counters.get("usage_usec", 0)) * 1000 if UNIFIED else int(read(f"{folder}/cpuacct.usage") or 0)
    return {
        "quota": int(quota) if quota.isdigit() else None,
        "throttled": int(counters.get("nr_throttled", 0)),
        "cpu_seconds": nanoseconds / 1e9,
    }


def observe() -> dict[str, Any]:
    running = processes()
    containers = {process["cgroup"] for process in running if "kubepods" in process["cgroup"]}
    with os.popen("exec systemctl show --value --property NRestarts kubelet") as systemctl:
        restarts = int(systemctl.read() or 0)
    return {
        "processes": running,
        "bandwidth": {path: bandwidth(path) for path in containers | set(map(os.path.dirname, containers))},
        "pod_logs": names_in("/var/log/pods"),
        "container_logs": names_in("/var/log/containers"),
        "kubelet_restarts": restarts,
    }


def describe_files(path: str, facts: dict[str, str]) -> None:
    try:
        status = os.lstat(path)
    except OSError:
        return
    access = f"{status.st_mode:o} {status.st_uid}:{status.st_gid}"
    if stat.S_ISDIR(status.st_mode):
        facts[f"file:{path}"] = access
        for name in names_in(path):
            describe_files(f"{path}/{name}", facts)
    elif stat.S_ISLNK(status.st_mode):
        facts[f"file:{path}"] = f"-> {os.readlink(path)}"
    elif stat.S_ISREG(status.st_mode):
        facts[f"file:{path}"] = f"{access} {status.st_size} bytes, crc {zlib.crc32(read_bytes(path)):08x}"
        # The kubelet has systemd rewrite the same drop-ins in /run every minute.
        if not path.startswith("/run/"):
            facts[f"mtime:{path}"] = str(status.st_mtime_ns)


def fingerprint() -> dict[str, str]:
    facts: dict[str, str] = {}
    for path in WATCHED:
        describe_files(path, facts)
    for kind, tree, name in (("cpuset", CPUSET_TREE, "cpuset.cpus"), ("quota", CPU_TREE, QUOTA_FILE)):
        for folder, _, _ in os.walk(f"{tree}/"):
            # An empty cpuset or an absent quota limits nothing, whether or not its controller is on.
            if (value := read(f"{folder}/{name}")) and not value.startswith(("max", "-1")):
                facts[f"{kind}:{folder[len(tree) :]}"] = value
    masks: dict[str, set[str]] = {}
    for process in processes():
        masks.setdefault(process["cgroup"], set()).update(str(thread["cpus"]) for thread in process["threads"])
        if process["name"] == "kubelet" and process["parent"] == 1:
            facts["kubelet:pid"] = str(process["pid"])
    facts.update({f"mask:{cgroup}": " ".join(sorted(found)) for cgroup, found in masks.items()})
    facts.update({f"irq:{irq}": read(f"/proc/irq/{irq}/smp_affinity_list") for irq in names_in("/proc/irq")})
    facts["irq:default_smp_affinity"] = read("/proc/irq/default_smp_affinity")
    facts["irq:workqueues"] = read("/sys/devices/virtual/workqueue/cpumask")
    # Each SSH connection has a scope of its own, the kubelet weighs its QoS slices anew every minute, and the watcher
    # records the load whenever it is due.
    passing = ("/session-", "/50-CPUWeight.", "history.json")
    return {key: value for key, value in facts.items() if not any(each in key for each in passing)}


if __name__ == "__main__":
    print(json.dumps({"observe": observe, "fingerprint": fingerprint}[sys.argv[1]]()))
