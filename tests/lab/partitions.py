"""A guest's cpuset partitions, read without the collection."""

from __future__ import annotations

from lab.guest import Guest

_FILES = "grep -rs . --include cpuset.cpus.partition --include cpuset.cpus.exclusive /sys/fs/cgroup | grep -v :member$"


def files(guest: Guest) -> dict[str, str]:
    """Each exclusive list that is not empty, and the state of each cgroup that is no plain member, by file."""
    return dict(line.split(":", 1) for line in guest.run(_FILES, check=False).stdout.splitlines())


def by_pod(guest: Guest) -> dict[str, str]:
    """Each partition's state and CPUs, as "isolated 6-7", by the name of the pod that it is in."""
    lines = guest.run(f"ls /var/log/pods; {_FILES}", check=False).stdout.splitlines()
    names = {line.split("_")[2]: line.split("_")[1] for line in lines if not line.startswith("/")}
    found = dict(line.split(":", 1) for line in lines if line.startswith("/"))
    return {
        next((name for uid, name in names.items() if uid in path.replace("_", "-")), path): (
            f"{state} {found.get(path.removesuffix('partition') + 'exclusive')}"
        )
        for path, state in found.items()
        if path.endswith("partition")
    }


def unbalanced_cpus(guest: Guest) -> set[int]:
    """Those that are in no scheduler domain."""
    blocks = guest.read("/proc/schedstat").split("\ncpu")[1:]
    return {int(block.split()[0]) for block in blocks if "\ndomain" not in block}
