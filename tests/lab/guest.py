"""What a test can do to one guest."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import pods
from lab.cluster import Cluster, Json
from lab.errors import LabError
from lab.monitor import ask
from lab.progress import say
from lab.ssh import Result, Ssh, config_path
from lab.waiting import wait_until
from lab.witness import Fingerprint, Observation, Pod, fingerprint, observe

# Twice what the busy pod's limit allows in one second.
_BURN_CPU_SECONDS = 0.4
_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
_LONGEST_BOOT_SECONDS = 240
_BYTES_IN = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


@dataclass(frozen=True)
class Resources:
    cpu: float
    memory_ki: int

    @classmethod
    def parse(cls, quantities: Mapping[str, str]) -> Resources:
        cpu, memory = quantities["cpu"], quantities["memory"]
        unit = re.sub(r"^\d+", "", memory)
        memory_ki = int(memory.removesuffix(unit)) * _BYTES_IN[unit] // 1024
        return cls(int(cpu[:-1]) / 1000 if cpu.endswith("m") else int(cpu), memory_ki)


class Guest:
    """Stays usable across resets and reboots."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        # A namespace for each node lets both guests of a pair have pods of the same names.
        self.namespace = name
        self.ssh = Ssh(folder, name)
        self.cluster = Cluster(folder)

    @property
    def host(self) -> Any:
        """The guest as a testinfra host."""
        import testinfra  # Importing it takes longer than most commands of the lab.

        return testinfra.get_host(f"ssh://{self.name}", ssh_config=str(config_path(self.folder)))

    def run(self, script: str, *, stdin: str | bytes = "", check: bool = True, timeout: float = 300) -> Result:
        return self.ssh.run(script, stdin=stdin, check=check, timeout=timeout)

    def read(self, path: str) -> str:
        return self.run(f"cat {shlex.quote(path)}").stdout

    def write(self, path: str, text: str, *, mode: int | None = None) -> None:
        target, parent = shlex.quote(path), shlex.quote(str(Path(path).parent))
        chmod = "" if mode is None else f" && chmod {mode:o} {target}"
        self.run(f"{{ [ -d {parent} ] || mkdir -p {parent}; }} && cat > {target}{chmod}", stdin=text)

    def witness(self) -> Observation:
        return observe(self.ssh)

    def fingerprint(self) -> Fingerprint:
        return fingerprint(self.ssh)

    def reboot(self) -> None:
        """Reboot, and wait until the pods that ran before run again."""
        running = set(self.witness().pods)
        previous = self.boot_id()
        self.run("systemctl reboot", check=False)
        self.wait_for_boot(previous)
        self.run("systemctl is-system-running --wait", check=False)
        wait_until(lambda: running <= set(self.witness().pods), f"{self.name}'s pods", timeout=600, interval=4)

    def cut_power(self) -> None:
        """Reset the machine with no warning, so that what was not synced is lost, and wait for SSH."""
        previous = self.boot_id()
        ask(self.folder / f"{self.name}.qmp", "system_reset")
        self.wait_for_boot(previous)

    def pause(self) -> None:
        """An idle guest still takes a third of a core from the others."""
        self.ssh.disconnect()
        ask(self.folder / f"{self.name}.qmp", "stop")

    def resume(self) -> None:
        ask(self.folder / f"{self.name}.qmp", "cont")
        self.run(f"date --set @{time.time():.3f}")

    def console(self) -> bytes:
        return (self.folder / f"{self.name}-console.log").read_bytes()

    def boot_id(self) -> str:
        return self.run(_BOOT_ID).stdout

    def wait_for_boot(self, previous: str = "") -> None:
        """Wait for SSH in a new boot. Emulated CPUs sometimes trip over the code that a booting kernel patches, and
        it panics or hangs; the machine is then reset."""

        def boot_succeeds() -> bool:
            panics, deadline = self.console().count(b"Kernel panic"), time.monotonic() + _LONGEST_BOOT_SECONDS
            while time.monotonic() < deadline and self.console().count(b"Kernel panic") == panics:
                self.ssh.disconnect()
                if self.ssh.answers() and self.run(_BOOT_ID, check=False).stdout not in ("", previous):
                    return True
                time.sleep(2)
            say(f"{self.name}'s kernel did not come up. Resetting the machine.")
            ask(self.folder / f"{self.name}.qmp", "system_reset")
            return False

        wait_until(boot_succeeds, f"{self.name} to boot", timeout=3 * _LONGEST_BOOT_SECONDS, interval=2)

    def restart_kubelet(self) -> None:
        self.run("systemctl restart kubelet")
        self.wait_for_kubelet()
        self.wait_for_boot_service()

    def wait_for_boot_service(self) -> None:
        """Wait until the collection's own service, which starts with the kubelet, is not at work."""
        at_work = "systemctl is-active --quiet coresplit.service"
        wait_until(lambda: self.run(at_work, check=False).rc != 0, "the boot service to finish", interval=2)

    def wait_for_kubelet(self) -> None:
        """Wait until the kubelet has written its cgroups and taken up its pods."""
        journal = "journalctl --quiet _SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID kubelet)"
        # 1.24 logs the first line and 1.34 the second, each once its container manager has started.
        started = f"{journal} | grep -q -e 'Topology Admit Handler' -e 'Finished populating initial desired state'"
        wait_until(lambda: self.run(started, check=False).rc == 0, f"{self.name}'s kubelet", interval=2)

    def last_kubelet_outage(self) -> tuple[float, float]:
        """From when a 1.34 kubelet was last stopped until it had taken up its pods again, on this machine's clock."""
        journal = self.run("journalctl --quiet --output short-unix --unit kubelet").stdout.splitlines()
        ahead = float(self.run("date +%s.%N").stdout) - time.time()
        stopped, ready = (
            max(float(line.split()[0]) for line in journal if mark in line) - ahead
            for mark in ("Stopping kubelet", "Finished populating initial desired state")
        )
        return stopped, ready

    def wait_until_ready(self) -> None:
        """Wait for a Ready Node that runs the standard pods."""

        def node_is_ready() -> bool:
            node = self.cluster.get(f"nodes/{self.name}") or {}
            conditions = node.get("status", {}).get("conditions", [])
            return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

        wait_until(node_is_ready, f"Node {self.name} to be Ready", timeout=600)
        wait_until(lambda: set(self.witness().pods) >= pods.STANDARD_POD_NAMES, "the pods", timeout=600, interval=3)

    def node(self) -> Json:
        return self.cluster.send("GET", f"nodes/{self.name}")

    def capacity(self) -> Resources:
        return Resources.parse(self.node()["status"]["capacity"])

    def allocatable(self) -> Resources:
        return Resources.parse(self.node()["status"]["allocatable"])

    def label(self, labels: Mapping[str, str | None]) -> None:
        """Set labels on the Node; None removes one."""
        self.cluster.send("PATCH", f"nodes/{self.name}", {"metadata": {"labels": dict(labels)}})

    def submit_pod(self, manifest: Json) -> None:
        bound = {**manifest, "spec": {**manifest["spec"], "nodeName": self.name}}
        self.cluster.send("POST", f"namespaces/{self.namespace}/pods", bound)

    def create_pod(
        self,
        name: str,
        *,
        requests: Mapping[str, str] | None = None,
        limits: Mapping[str, str] | None = None,
        command: Sequence[str] = pods.SLEEP,
    ) -> None:
        """Create a pod and wait until it runs."""
        self.submit_pod(pods.manifest(name, requests=requests, limits=limits, command=command))
        self.wait_for_pod(name)

    def pod(self, name: str) -> Json | None:
        return self.cluster.get(f"namespaces/{self.namespace}/pods/{name}")

    def wait_for_pod(self, name: str, phase: str = "Running") -> Json:
        def in_phase() -> Json | None:
            pod = self.pod(name)
            if pod and pod["status"]["phase"] == "Failed" != phase:
                raise LabError(f"Pod {name} failed: {pod['status'].get('message')}")
            return pod if pod and pod["status"]["phase"] == phase else None

        return wait_until(in_phase, f"pod {name} to be {phase}", timeout=300)

    def delete_pod(self, name: str) -> None:
        self.cluster.send("DELETE", f"namespaces/{self.namespace}/pods/{name}")
        wait_until(lambda: self.pod(name) is None, f"pod {name} to go", timeout=300)

    @contextmanager
    def burning(self, pod: str = "busy") -> Iterator[Pod]:
        """Make a pod that runs `BURN_ON_DEMAND` spin for the length of the block; gives the pod as it was."""
        before = self.witness().pods[pod]
        shell = before.containers["main"].pid
        self.run(f"kill -USR1 {shell}")
        try:
            yield before
        finally:
            self.run(f"kill -USR2 {shell}")

    def throttled_periods_under_load(self, pod: str = "busy") -> int:
        """Give a pod a fixed amount of work, and count the periods in which it was throttled."""
        with self.burning(pod) as before:

            def worked() -> Pod | None:
                now = self.witness().pods[pod]
                return now if now.cpu_seconds - before.cpu_seconds >= _BURN_CPU_SECONDS else None

            return wait_until(worked, f"pod {pod} to work").throttled_periods - before.throttled_periods
