"""Daemons with a known load, and a witness of what they got that reads neither cgroups nor scheduler statistics."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from lab.guest import Guest

_SECONDS = 6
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


def witness(guest: Guest, names: Sequence[str]) -> dict[str, float]:
    """The CPUs that each service's processes use. It runs apart from a module, whose start would take some of them."""
    members = "$(find /sys/fs/cgroup/system[.d]* -path '*/{}.service/cgroup.procs')"
    files = [guest.run(f"sed 's,.*,/proc/&/stat,' {members.format(name)}").stdout.split() for name in names]
    read = f"cat /proc/uptime {' '.join(file for each in files for file in each)}"
    lines = iter(line.split() for line in guest.run(f"{read}; sleep {_SECONDS}; {read}").stdout.splitlines())

    def reading() -> tuple[float, list[float]]:
        moment = float(next(lines)[0])
        return moment, [sum(int(stat[13]) + int(stat[14]) for stat in islice(lines, len(each))) / 100 for each in files]

    (start, before), (end, after) = reading(), reading()
    return {name: (new - old) / (end - start) for name, old, new in zip(names, before, after)}
