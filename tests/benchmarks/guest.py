"""Rows that need a real host: the lab's modern guest."""

import base64
import json
import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ansible_collections.coresplit.aio.plugins.module_utils._host import zipapp
from lab import pods
from lab.controller import Controller
from lab.demo import DECLARATION
from lab.session import session
from lab.waiting import wait_until

from .fleet import PING
from .harness import Figure, ratio, row

PODS = 100
IN_GUEST = Path(__file__).with_name("_in_guest.py")
TUNED_PROFILE = "[main]\n\n[scheduler]\nisolated_cores=2-7\nruntime=0\n"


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


@cache
def sweeps():
    with modern_guest() as guest:
        guest.write("/etc/tuned/profiles/narrow/tuned.conf", TUNED_PROFILE)
        guest.write("/etc/tuned/profiles/idle/tuned.conf", "[main]\n")
        guest.write("/etc/tuned/active_profile", "idle\n")
        guest.write("/etc/tuned/profile_mode", "manual\n")
        guest.run("systemctl start tuned")
        return seconds_in(guest, "sweep")


@row("Guest: sweep of about 2,000 threads, times faster than TuneD's scheduler plugin", at_least=5)
def against_tuned():
    return speed_up(sweeps(), "tuned")


@row("Guest: the same sweep, times faster than a taskset -a loop", at_least=8)
def against_taskset():
    return speed_up(sweeps(), "taskset")


@row("Guest: converge on a host that is already right, against a playbook of one ping", at_most=2.5)
def right_host():
    with modern_guest() as guest, tempfile.NamedTemporaryFile("w", suffix=".json") as ping:
        json.dump(PING, ping)
        ping.flush()
        controller = Controller(guest)
        controller.run("converge", DECLARATION).succeeded()
        guest.run("rm /usr/lib/python3/dist-packages/lab_bytecode_cache.pth")

        def play(playbook):
            assert controller.run(playbook, DECLARATION).succeeded().recap.changed == 0

        return ratio(partial(play, "converge"), partial(play, Path(ping.name)), clock=time.monotonic, repeats=3)


@row("Guest: lifting quota on 100 pods, times faster than one by one", at_least=3)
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
