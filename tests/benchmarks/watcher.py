"""What a stream of new scopes and its history cost the watcher, mostly in the lab's modern guest."""

import tempfile
from functools import cache
from pathlib import Path

from ansible_collections.coresplit.aio.plugins.module_utils._core.demand import POD, Share, Usage
from ansible_collections.coresplit.aio.plugins.module_utils._core.history import HOUR, KEPT_HOURS, History, Hour
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing.history import as_text
from lab import history, installs, pools
from lab.controller import Controller
from lab.session import session
from lab.waiting import wait_until

from .harness import Figure, row
from .pools import METRICS, UNIT, idle_cpu, wait_for_first_audit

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


@cache
def with_history():
    """The real watcher's idle CPU, and what six hours of samples cost when they run with no pause between them."""
    with session() as lab:
        (guest,) = lab.use("modern")
        variables = {**pools.DECLARATION, "coresplit_metrics_file": METRICS, "coresplit_manage": ["daemons", "pods"]}
        Controller(guest).run("converge", variables).succeeded()
        return idle_cpu(guest).value, history.idle_cost(guest, hours=6)


@row("Guest, pools: the watcher's idle CPU with a full history", at_most=0.1, unit="%")
def cpu_with_history():
    idle, job = with_history()
    detail = f"{idle:.3f}% between samples, and {job['percent']:.3f}% for {job['samples']} samples in six hours"
    return Figure(idle + job["percent"], detail)


@row("Guest, pools: the watcher's peak memory with a full history", at_most=40, unit="MB")
def memory_with_history():
    return Figure(with_history()[1]["peak_mb"])


@row("The history's file after a simulated year, with the longest names that pods can have", at_most=1, unit="MB")
def file_after_a_year():
    usage = Usage(300, (Share(f"{'n' * 63}/{'p' * 253}", POD, 12.345, 1, 12.345, 99 << 30),) * 50)
    past = History()
    for hour in range(365 * 24):
        past = past.with_hour(Hour.of(1.8e9 + hour * HOUR, usage))
    assert len(past.hours) == KEPT_HOURS
    return Figure(len(as_text(past)) / 1e6)
