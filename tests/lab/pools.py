"""Pods that tell where they ran, in any namespace, for the scenarios, benchmarks and demo of pod pools."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from lab import pods
from lab.cluster import Json
from lab.guest import Guest
from lab.waiting import wait_until

WATCHER = "coresplit-watch.service"
# On a guest's 8 CPUs: platform 0-1, application 2-5, isolated 6-7.
DECLARATION = {
    "coresplit_platform_cores": 1,
    "coresplit_platform_memory": "512Mi",
    "coresplit_isolated_cpus": "6-7",
    "coresplit_pod_placement": "pools",
    "coresplit_isolated_pods": ["ran/du-*"],
    "coresplit_allow": ["kubelet_restart", "pod_move"],
}
QOS: Mapping[str, Mapping[str, Mapping[str, str]]] = {
    "besteffort": {},
    "burstable": {"requests": {"cpu": "10m"}},
    "small": {"requests": {"cpu": "100m"}},  # What kubeadm gives etcd.
    "large": {"requests": {"cpu": "2"}},  # Burstable too.
    "guaranteed": {"limits": {"cpu": "200m", "memory": "32Mi"}},
    "whole": {"limits": {"cpu": "1", "memory": "32Mi"}},  # Guaranteed too, and exclusive under `static`.
}

# Shell builtins only, so that the process that reads is the container's first, before it has run anything else.
_FIRST_CPUS = 'while read -r key cpus; do [ $key = Cpus_allowed_list: ] && echo "first $cpus"; done </proc/self/status'
REPORT = ("sh", "-c", f"{_FIRST_CPUS}; echo done; exec sleep 2147483647")
# A worker for each CPU of the guest. Each names the CPU that it is on, whenever that is another than before.
_WORKER = (
    "n=0; while [ $((n+=1)) -le 400 ]; do read -r stat </proc/self/stat; set -- $stat; "
    '[ "${39}" = "$last" ] || echo "on ${39}"; last=${39}; done'
)
SPIN = ("sh", "-c", f"{_FIRST_CPUS}; for i in 1 2 3 4 5 6 7 8; do ({_WORKER}) & done; wait; {REPORT[2]}")


def stopped_workers(count: int) -> tuple[str, ...]:
    """A command whose workers spin only within `working`."""
    worker = "sh -c 'kill -STOP $$$$; while :; do :; done' &"  # Kubernetes turns each $$ into $.
    return ("sh", "-c", f"{' '.join([worker] * count)} echo done; wait")


@contextmanager
def working(guest: Guest, name: str) -> Iterator[str]:
    """Gives the workers' PIDs."""
    main = guest.witness().pods[name].containers["main"]
    pids = " ".join(str(process.pid) for process in main.processes if process.pid != main.pid)
    guest.run(f"kill -CONT {pids}")
    try:
        yield pids
    finally:
        guest.run(f"kill -STOP {pids}")


def submit(guest: Guest, title: str, qos: str = "besteffort", command: Sequence[str] = REPORT) -> None:
    """`title` is NAMESPACE/NAME. The QoS class `static` makes it a static pod."""
    namespace, _, name = title.partition("/")
    manifest: Json = pods.manifest(name, command=command, **QOS["burstable" if qos == "static" else qos])
    if guest.cluster.get(f"namespaces/{namespace}") is None:
        guest.cluster.send("POST", "namespaces", {"metadata": {"name": namespace}})
    manifest["metadata"]["namespace"] = namespace
    if qos == "static":
        guest.write(f"/etc/kubernetes/manifests/{name}.yaml", json.dumps(manifest))
    else:
        manifest["spec"]["nodeName"] = guest.name
        guest.cluster.send("POST", f"namespaces/{namespace}/pods", manifest)


def start(guest: Guest, classes: Mapping[str, str], command: Sequence[str] = REPORT) -> dict[str, list[str]]:
    """Start pods, given with their QoS classes. The answer is the lines that each printed, by name."""
    for title, qos in classes.items():
        submit(guest, title, qos, command)
    return reports(guest, [title.partition("/")[2] for title in classes])


def reports(guest: Guest, names: Sequence[str]) -> dict[str, list[str]]:
    """What each pod's newest container printed, once it is done."""

    def read() -> dict[str, list[str]] | None:
        by_log: dict[str, list[str]] = {}
        for line in guest.run("grep -sH '' /var/log/pods/*/main/*.log", check=False).stdout.splitlines():
            path, _, entry = line.partition(":")
            by_log.setdefault(path, []).append(entry.split(" ", 3)[3])
        found = {path.split("_")[1].removesuffix(f"-{guest.name}"): lines for path, lines in sorted(by_log.items())}
        return {name: found[name] for name in names} if all("done" in found.get(name, ()) for name in names) else None

    return wait_until(read, f"pods {', '.join(names)} to report", timeout=180, interval=3)


def first_cpus(printed: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {name: lines[0].removeprefix("first ") for name, lines in printed.items()}


def cpus_sampled(printed: Mapping[str, Sequence[str]]) -> set[int]:
    return {int(line[3:]) for lines in printed.values() for line in lines if line.startswith("on ")}


def delete(guest: Guest, titles: Sequence[str]) -> None:
    for namespace, _, name in (title.partition("/") for title in titles):
        guest.cluster.send("DELETE", f"namespaces/{namespace}/pods/{name}")


def watcher_log(guest: Guest) -> list[str]:
    return guest.run("journalctl --quiet --output cat --identifier coresplit-watch").stdout.splitlines()
