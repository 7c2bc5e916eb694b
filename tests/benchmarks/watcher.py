"""What a stream of new scopes costs the watcher, in the lab's modern guest."""

import tempfile
from pathlib import Path

from lab import installs, pools
from lab.controller import Controller
from lab.session import session
from lab.waiting import wait_until

from .harness import Figure, row
from .pools import METRICS, UNIT, wait_for_first_audit

RELEASE_1_1_0 = "d826ee2"
# Each lives long enough to be worth confining. The last must have been, or doing nothing would win.
SCOPES = """for n in $(seq 30); do systemd-run --quiet --scope --unit=job-$n sleep $((n < 30 ? 10 : 999)) & sleep 2
    done </dev/null >/dev/null 2>&1"""
LAST_SCOPE = "/sys/fs/cgroup/system.slice/job-30.scope/cpuset.cpus.effective"


def cpu_seconds(guest):
    return int(guest.read(f"{UNIT}/cpu.stat").split()[1]) / 1e6


def cost_of_scopes(guest, controller):
    """The whole unit's CPU time, so its children's too."""
    variables = {**pools.DECLARATION, "coresplit_metrics_file": METRICS, "coresplit_manage": ["daemons", "pods"]}
    controller.run("converge", {**variables, "coresplit_allow": ["pod_disruption"]}).succeeded()
    wait_for_first_audit(guest)
    before = cpu_seconds(guest)
    guest.run(SCOPES)
    wait_until(lambda: guest.run(f"cat {LAST_SCOPE}", check=False).stdout == "0-1\n", "the last scope to be confined")
    return cpu_seconds(guest) - before


@row("Guest: the watcher's CPU for a scope every 2 s for a minute, times lower than in release 1.1.0", at_least=10)
def scopes():
    with session() as lab, tempfile.TemporaryDirectory() as folder:
        (guest,) = lab.use("modern")
        ours = cost_of_scopes(guest, Controller(guest))
        lab.use("modern")
        theirs = cost_of_scopes(guest, Controller(guest).using(installs.released(Path(folder), RELEASE_1_1_0)))
    return Figure(theirs / ours, f"{ours:.1f} s against {theirs:.1f} s")
