"""Rows that need a real host: the lab's modern guest."""

import base64
import json
import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ansible_collections.coresplit.aio.plugins.module_utils._system import zipapp
from lab import faults, pods, pools
from lab.controller import Controller
from lab.demo import DECLARATION
from lab.session import session
from lab.waiting import wait_until

from .fleet import PING
from .harness import Figure, ratio, row

PODS = 100
FOUR_WORKERS = pools.stopped_workers(4)
IN_GUEST = Path(__file__).with_name("_in_guest.py")


@contextmanager
def modern_guest():
    with session() as lab:
        yield lab.use("modern")[0]


def seconds_in(guest, contest):
    """The best time of each contender, measured inside the guest, and so without Ansible's transport."""
    guest.run("base64 --decode > /root/utils.pyz", stdin=base64.b64encode(zipapp.build()).decode())
    return json.loads(guest.run(f"python3 - {contest}", stdin=IN_GUEST.read_text(), timeout=1800).stdout)


def speed_up(seconds, rival):
    return Figure(seconds[rival] / seconds["ours"], f"{seconds['ours']:.2f} s against {seconds[rival]:.2f} s")


@row("Guest: sweep of about 2,000 threads, times faster than a taskset -a loop")
def against_taskset():
    with modern_guest() as guest:
        return speed_up(seconds_in(guest, "sweep"), "taskset")


def work(guest):
    """Let the pod's four workers run for a moment: the CPUs that they were seen on, and its throttled periods."""
    before = guest.witness().pods["workers"]
    main = before.containers["main"]
    pids = " ".join(str(process.pid) for process in main.processes if process.pid != main.pid)
    watch = f"for i in $(seq 20); do ps -o psr= -p '{pids}'; sleep 0.2; done"
    cpus = set(guest.run(f"kill -CONT {pids}; {watch}; kill -STOP {pids}").stdout.split())
    return len(cpus), guest.witness().pods["workers"].throttled_periods - before.throttled_periods


@cache
def one_converge():
    with modern_guest() as guest, tempfile.NamedTemporaryFile("w", suffix=".json") as ping:
        json.dump(PING, ping)
        ping.flush()
        controller = Controller(guest)
        guest.create_pod("workers", requests={"cpu": "100m"}, limits={"cpu": "500m"}, command=FOUR_WORKERS)
        faults.plant_founding_faults(guest)
        before = work(guest)
        controller.run("converge", DECLARATION).succeeded()
        after, (stopped, ready) = work(guest), guest.last_kubelet_outage()
        guest.run("rm /usr/lib/python3/dist-packages/lab_bytecode_cache.pth")

        def play(playbook):
            assert controller.run(playbook, DECLARATION).succeeded().recap.changed == 0

        return {
            "cpus": Figure(after[0], f"{before[0]} before"),
            "throttled": Figure(after[1], f"{before[1]} before"),
            "outage": Figure(ready - stopped),
            "again": ratio(partial(play, "converge"), partial(play, Path(ping.name)), clock=time.monotonic, repeats=3),
        }


@row("Guest: converge on a host that is already right, against a playbook of one ping")
def right_host():
    return one_converge()["again"]


@row("Guest: CPUs that a four-worker pod runs on after converge", at_least=4, unit="CPUs")
def cpus_used():
    return one_converge()["cpus"]


@row("Guest: its throttled periods after converge", at_most=0, unit="")
def throttled():
    return one_converge()["throttled"]


@row("Guest: the kubelet's outage in that converge, against its rollback timeout", at_most=120, unit="s")
def outage():
    return one_converge()["outage"]


@row("Guest: lifting quota on 100 pods, times faster than one by one")
def quota():
    with modern_guest() as guest:
        names = [f"limited-{number}" for number in range(PODS)]
        # A few at a time, or the emulated runtime misses its own deadlines.
        for batch in (names[first : first + 5] for first in range(0, PODS, 5)):
            for name in batch:
                guest.submit_pod(pods.manifest(name, requests={"cpu": "10m"}, limits={"cpu": "500m"}))
            for name in batch:
                guest.wait_for_pod(name)
        guest.run("systemctl stop kubelet")  # Its rounds of 100 pods would take both of the lab's cores.
        wait_until(lambda: guest.witness().kubelet is None)
        return speed_up(seconds_in(guest, "quota"), "one by one")
