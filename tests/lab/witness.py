"""What a guest's kernel says, gathered without the collection, in one round trip."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.errors import LabError
from lab.ssh import Ssh

Cpus = frozenset[int]


def cpus(text: str) -> Cpus:
    """Parse a list such as "0-1,4"."""
    spans = [[int(end) for end in span.split("-")] for span in text.split(",") if span]
    return frozenset(cpu for span in spans for cpu in range(span[0], span[-1] + 1))


def cpu_list(members: Cpus) -> str:
    firsts = sorted(cpu for cpu in members if cpu - 1 not in members)
    lasts = sorted(cpu for cpu in members if cpu + 1 not in members)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


@dataclass(frozen=True)
class Thread:
    tid: int
    name: str
    cpus: str


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    start_ticks: int
    cgroup: str
    threads: tuple[Thread, ...]


def _cpus_of(processes: Iterable[Process]) -> str:
    """Give the threads' one CPU list, or each of them joined by " | ", so that one stray thread fails a comparison."""
    return " | ".join(sorted({thread.cpus for process in processes for thread in process.threads}))


@dataclass(frozen=True)
class Container:
    cgroup: str
    processes: tuple[Process, ...]
    quota: int | None
    throttled_periods: int

    @property
    def pid(self) -> int:
        inside = {process.pid for process in self.processes}
        return min(process.pid for process in self.processes if process.parent not in inside)

    @property
    def cpus(self) -> str:
        return _cpus_of(self.processes)


@dataclass(frozen=True)
class Pod:
    """Quotas are microseconds a period, or None. `throttled_periods` adds both levels."""

    namespace: str
    cgroup: str
    containers: dict[str, Container]
    sandbox: Container | None
    quota: int | None
    throttled_periods: int
    cpu_seconds: float

    @property
    def cpus(self) -> str:
        return _cpus_of(process for container in self.containers.values() for process in container.processes)

    @property
    def quotas(self) -> tuple[int | None, ...]:
        """The pod's own quota, then each container's."""
        return (self.quota, *(container.quota for container in self.containers.values()))


@dataclass(frozen=True)
class Kubelet:
    """`restarts` counts those that systemd made by itself."""

    pid: int
    start_ticks: int
    restarts: int


@dataclass(frozen=True)
class Observation:
    """`pods` has those with a running container; `daemons` has every other process but kernel threads."""

    pods: dict[str, Pod]
    daemons: tuple[Process, ...]
    kubelet: Kubelet | None

    @property
    def pod_cpus(self) -> dict[str, str]:
        return {name: pod.cpus for name, pod in self.pods.items()}

    @property
    def container_pids(self) -> dict[str, int]:
        return {f"{name}/{key}": each.pid for name, pod in self.pods.items() for key, each in pod.containers.items()}

    def processes(self, name: str) -> list[Process]:
        """Find daemons by process name (`uwsgi`) or by unit (`ssh.service`; `init.scope` is PID 1)."""
        found = [each for each in self.daemons if name in (each.name, *each.cgroup.split("/"))]
        if not found:
            raise LabError(f"No process or unit named {name} runs.")
        return found

    def cpus_of(self, name: str) -> str:
        return _cpus_of(self.processes(name))

    @property
    def daemon_cpus(self) -> dict[str, str]:
        """The CPUs of the daemons that every guest has, and of Docker and uwsgi where they run."""
        names = {"init.scope", "sshd", "containerd"}
        names |= {"kubelet", "dockerd", "uwsgi"} & {process.name for process in self.daemons}
        return {name: self.cpus_of(name) for name in sorted(names)}


@dataclass(frozen=True)
class Fingerprint:
    """Keys start with `file:`, `mtime:`, `cpuset:`, `quota:`, `mask:`, `irq:` or `kubelet:`."""

    facts: dict[str, str]

    def changes_since(
        self, before: Fingerprint, *, ignore: tuple[str, ...] = ()
    ) -> dict[str, tuple[str | None, str | None]]:
        """Return (before, after) for each key that differs and starts with nothing in `ignore`."""
        pairs = {key: (before.facts.get(key), self.facts.get(key)) for key in sorted({*before.facts, *self.facts})}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and not key.startswith(ignore)}


def fingerprint(ssh: Ssh) -> Fingerprint:
    return Fingerprint(_probe(ssh, "fingerprint"))


def observe(ssh: Ssh) -> Observation:
    seen = _probe(ssh, "observe")
    processes = [_process(fields) for fields in seen["processes"]]
    daemons = tuple(process for process in processes if "kubepods" not in process.cgroup)
    kubelets = (
        Kubelet(process.pid, process.start_ticks, seen["kubelet_restarts"])
        for process in daemons
        if process.name == "kubelet" and process.parent == 1
    )
    pods = {}
    for log_folder in sorted(seen["pod_logs"]):
        namespace, name, uid = log_folder.split("_")
        members = [process for process in processes if f"pod{uid}" in process.cgroup.replace("_", "-")]
        if pod := _pod(namespace, members, seen):
            # The kubelet adds the node's name to a static pod's.
            pods[name.removesuffix(f"-{ssh.host}")] = pod
    return Observation(pods, daemons, next(kubelets, None))


def _probe(ssh: Ssh, question: str) -> Any:
    source = Path(__file__).with_name("probe.py").read_text()
    return json.loads(ssh.run(f"exec python3 -IS - {question}", stdin=source).stdout)


def _process(fields: dict[str, Any]) -> Process:
    threads = tuple(Thread(each["tid"], each["name"], cpu_list(frozenset(each["cpus"]))) for each in fields["threads"])
    return Process(**{**fields, "threads": threads})


def _pod(namespace: str, members: list[Process], seen: dict[str, Any]) -> Pod | None:
    # Logs are named POD_NAMESPACE_CONTAINER-ID.log, and the sandbox has none.
    logs = [log.removesuffix(".log").rpartition("_")[2].rpartition("-") for log in seen["container_logs"]]
    containers, sandbox = {}, None
    for cgroup in sorted({process.cgroup for process in members}):
        limits = seen["bandwidth"][cgroup]
        inside = tuple(process for process in members if process.cgroup == cgroup)
        container = Container(cgroup, inside, limits["quota"], limits["throttled"])
        if name := next((name for name, _, container_id in logs if container_id and container_id in cgroup), None):
            containers[name] = container
        else:
            sandbox = container
    if not containers:
        return None
    cgroup = posixpath.dirname(members[0].cgroup)
    limits = seen["bandwidth"][cgroup]
    throttled = limits["throttled"] + sum(container.throttled_periods for container in containers.values())
    return Pod(namespace, cgroup, containers, sandbox, limits["quota"], throttled, limits["cpu_seconds"])
