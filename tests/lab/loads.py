"""Daemons with a known load, and a witness of what they got that reads neither cgroups nor scheduler statistics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lab.guest import Guest

_SPIN = "while :; do :; done"
# By the clock, since a guest's CPU time includes the time that its emulated CPU did not really run.
_HALF = "import time\nwhile True:\n    if (part := time.monotonic() % 0.5) > 0.25: time.sleep(0.5 - part)"
COMMANDS = {
    "half": f"python3 -c '{_HALF}'",
    "one": f"sh -c '{_SPIN}'",
    "three": f"sh -c '{_SPIN} & {_SPIN} & {_SPIN}'",
    "throttled": f"--property CPUQuota=50% sh -c '{_SPIN}'",
}


def plant(guest: Guest, *names: str) -> None:
    """Each is a service of that name."""
    guest.run("; ".join(f"systemd-run --quiet --unit={name} {COMMANDS[name]}" for name in names))


@contextmanager
def witnessed(guest: Guest, names: Sequence[str]) -> Iterator[dict[str, float]]:
    """Once the block has ended, the dictionary has the CPUs that each service's processes used during it."""

    def read() -> tuple[float, list[float]]:
        each = (
            "cat $(sed 's,.*,/proc/&/stat,' $(find /sys/fs/cgroup/system[.d]* -path '*/{}.service/cgroup.procs')); echo"
        )
        uptime, _, stats = guest.run("; ".join(["cat /proc/uptime", *map(each.format, names)])).stdout.partition("\n")
        units = ([line.split() for line in unit.splitlines()] for unit in stats.strip().split("\n\n"))
        return float(uptime.split()[0]), [sum(int(stat[13]) + int(stat[14]) for stat in unit) / 100 for unit in units]

    used: dict[str, float] = {}
    start, before = read()
    yield used
    end, after = read()
    used.update({name: (new - old) / (end - start) for name, old, new in zip(names, before, after)})
