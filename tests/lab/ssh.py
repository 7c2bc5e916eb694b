"""SSH to a guest, over one shared connection."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lab.credentials import credentials
from lab.errors import LabError


@dataclass(frozen=True)
class Result:
    rc: int
    stdout: str
    stderr: str


def config_path(folder: Path) -> Path:
    return folder / "ssh_config"


def write_config(folder: Path, ports: Mapping[str, int]) -> None:
    hosts = "".join(f"Host {name}\n  Port {port}\n" for name, port in ports.items())
    config_path(folder).write_text(
        f"""{hosts}Host *
  HostName 127.0.0.1
  User root
  IdentityFile "{credentials() / "ssh"}"
  IdentitiesOnly yes
  IdentityAgent none
  BatchMode yes
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
  ConnectTimeout 20
  KexAlgorithms curve25519-sha256
  Ciphers chacha20-poly1305@openssh.com
  ControlMaster auto
  ControlPath {folder}/ssh-%p
  ControlPersist yes
"""
    )


@dataclass(frozen=True)
class Ssh:
    folder: Path
    host: str

    def command(self, *options: str) -> list[str]:
        return ["ssh", "-F", str(config_path(self.folder)), *options, self.host]

    def run(self, script: str, *, stdin: str | bytes = "", check: bool = True, timeout: float = 300) -> Result:
        data = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run([*self.command(), script], input=data, capture_output=True, timeout=timeout, check=False)
        result = Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
        if check and result.rc:
            raise LabError(f"On {self.host}, `{script}` exited with {result.rc}:\n{result.stdout}{result.stderr}")
        return result

    def answers(self) -> bool:
        # QEMU accepts a connection long before the guest does, and retries it only slowly.
        probe = subprocess.run(
            [*self.command("-n", "-o", "ConnectTimeout=5"), "true"], capture_output=True, check=False
        )
        return probe.returncode == 0

    def disconnect(self) -> None:
        """Drop the shared connection, and with it every session."""
        subprocess.run(self.command("-O", "exit"), capture_output=True, check=False)
