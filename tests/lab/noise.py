"""Units that disturb a CPU, for the scenario and the benchmark of noise."""

from __future__ import annotations

from lab.guest import Guest

UNITS = "/run/systemd/system"
WAKE_OFTEN = "python3 -ISc 'import time; [time.sleep(0.1) for _ in iter(int, 1)]'"
SPIN = "sh -c 'while :; do :; done'"


def read_often(path: str, size: int, offset: int = 0) -> str:
    read = f"(os.pread(file, {size}, {offset}), time.sleep(0.1))"
    return f"""python3 -ISc 'import os, time; file = os.open("{path}", 0); [{read} for _ in iter(int, 1)]'"""


def add_service(guest: Guest, name: str, command: str, cpu: int | None = None) -> None:
    """With a CPU, it runs there whatever confines the other daemons. systemd has yet to be reloaded."""
    guest.write(f"{UNITS}/{name}.service", f"[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStart={command}\n")
    if cpu is not None:
        place = f"[Service]\nSlice=astray.slice\nAllowedCPUs=\nAllowedCPUs={cpu}\nCPUAffinity={cpu}\n"
        guest.write(f"{UNITS}/{name}.service.d/zzz-last.conf", place)


def add_timer_job(guest: Guest, name: str, cpu: int) -> None:
    add_service(guest, name, "/bin/true", cpu)
    guest.write(f"{UNITS}/{name}.timer", "[Timer]\nOnActiveSec=1\nOnUnitActiveSec=2\nAccuracySec=10ms\n")


def switches(guest: Guest, pid: str) -> int:
    """How often a process has left its CPU, willingly or not."""
    return sum(int(line.split()[1]) for line in guest.read(f"/proc/{pid}/status").splitlines() if "ctxt_" in line)
