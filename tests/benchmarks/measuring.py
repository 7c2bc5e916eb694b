"""What a measurement costs: on the 512-CPU tree, and to a poller in the lab's tickless guest."""

import multiprocessing
import os
import re
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest import mock

from ansible_collections.coresplit.aio.plugins.module_utils._engine import measure
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from lab import noise
from lab.controller import Controller
from lab.session import session
from support.noise import write_counts, write_turns
from support.trees import Tree

from .harness import Figure, ratio, row
from .info import LARGE, root_of

OPTIONS = {"seconds": 1, "platform_cores": 4, "isolated_cpus": "64-511"}
ROUNDS = 2
DECLARATION = {
    "coresplit_platform_cores": 1,
    "coresplit_isolated_cpus": "6-7",
    "coresplit_exempt_units": ["poller.service"],
    "coresplit_manage": ["daemons", "pods", "irqs"],
    "coresplit_allow": ["pod_move", "platform_overload"],
}


def write_counters(root, count):
    """The worst case: every thread has run on a dedicated CPU, and every CPU's own IRQ has fired."""
    tree, cpus = Tree(Path(root)), range(LARGE[0])
    everywhere = dict.fromkeys(cpus, count)
    devices = {(str(cpu), f"IR-PCI-MSIX 0-edge eth0-{cpu}"): {cpu: count} for cpu in cpus}
    write_counts(tree, "/proc/interrupts", cpus, {**devices, "LOC": everywhere, "RES": everywhere, "CAL": everywhere})
    write_counts(tree, "/proc/softirqs", cpus, dict.fromkeys(("TIMER", "NET_RX", "SCHED", "RCU"), everywhere))
    write_turns(tree, everywhere)
    tree.write("/proc/stat", "".join(f"cpu{cpu} {f'{count} ' * 10}\n" for cpu in cpus))
    for thread in tree.root.glob("proc/*/task/*"):
        (thread / "schedstat").write_text(f"{count * 1000} {count * 10} {count}\n")


@cache
def two_moments():
    """The tree before and after the wait. They share every file but the counters."""
    before, after = root_of(LARGE), f"{root_of(LARGE)}/later"
    threads = list(Path(before).glob("proc/*/task/*"))
    for thread in threads:
        last_cpu = 64 + int(thread.parents[1].name) // 10 % 448
        (thread / "stat").write_text(f"{thread.name} (server) S {'0 ' * 35}{last_cpu} {'0 ' * 13}\n")
    for folder, _, names in list(os.walk(before)):
        os.mkdir(copy := folder.replace(before, after, 1))
        for name in names:
            os.link(f"{folder}/{name}", f"{copy}/{name}")
    write_counters(before, 1000)
    write_counters(after, 2000)
    return before, after


def examine(before, after):
    machine = Machine(before)
    with mock.patch("time.sleep", side_effect=lambda _seconds: setattr(machine, "root", after)):
        return measure.run(Session(machine), OPTIONS)


def paths_read(moments):
    """The files that are opened and the folders that are listed: each once before the wait, and once after it."""
    seen = {"open": {}, "list": {}}

    def noting(kind, function):
        def call(path, *arguments):
            seen[kind][path] = None
            return function(path, *arguments)

        return call

    with (
        mock.patch("os.open", noting("open", os.open)),
        mock.patch("builtins.open", noting("open", open)),
        mock.patch("os.listdir", noting("list", os.listdir)),
        mock.patch("os.scandir", noting("list", os.scandir)),
    ):
        examine(*moments)
    return seen["open"], seen["list"]


def peak_kibibytes(before, after):
    examine(before, after)
    return int(re.search(r"VmHWM:\s*([0-9]+)", Path("/proc/self/status").read_text())[1])


@row("cpu_usage_info on 512 CPUs, 500 pods and 20,000 threads, against a bare read", at_most=3)
def against_a_bare_read():
    files, folders = paths_read(two_moments())

    def bare_read():
        for folder in folders:
            with suppress(OSError):
                os.listdir(folder)
        for path in files:
            with suppress(OSError), open(path, "rb") as file:
                file.read()

    return ratio(partial(examine, *two_moments()), bare_read, repeats=3)


@row("cpu_usage_info on that host: peak memory of a new process", at_most=100, unit="MB")
def memory():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return Figure(pool.apply(peak_kibibytes, two_moments()) * 1024 / 1e6)


@row("Guest: context switches that a default measurement adds to a pinned poller", at_most=0, unit="")
def switches_added():
    """The kernel has work of its own for the CPU now and then, so the quietest round of each kind counts."""
    with session() as lab:
        (guest,) = lab.use("tickless")
        controller = Controller(guest)
        noise.add_service(guest, "poller", noise.SPIN, cpu=7)
        guest.run("systemctl daemon-reload && systemctl start poller && systemctl kill --signal STOP poller")
        controller.run("converge", DECLARATION).succeeded()
        guest.wait_for_boot_service()
        pid = guest.run("systemctl kill --signal CONT poller; systemctl show --value -p MainPID poller").stdout.strip()
        measured, unmeasured = [], []
        for _ in range(ROUNDS):
            before, start = noise.switches(guest, pid), time.monotonic()
            result = controller.module("cpu_usage_info")
            seconds, between = time.monotonic() - start, noise.switches(guest, pid)
            time.sleep(seconds)
            measured.append(between - before)
            unmeasured.append(noise.switches(guest, pid) - between)
            assert {each["cpu"]: each["owner"] for each in result["dedicated_cpus"]}[7] == "poller.service", result
    return Figure(min(measured) - min(unmeasured), f"{measured} measured against {unmeasured}, {seconds:.0f} s each")
