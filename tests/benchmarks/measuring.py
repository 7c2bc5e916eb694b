"""What a measurement costs: on the 512-CPU tree, and to a poller in the lab's tickless guest."""

import atexit
import multiprocessing
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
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
from .hosts import build_host
from .info import LARGE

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
        for folder in (thread, tree.path(f"/proc/{thread.name}")):
            (folder / "schedstat").write_text(f"{count * 1000} {count * 10} {count}\n")


def add_members(tree):
    """Each cgroup's threads, and each thread's last CPU and folder in /proc."""
    members = defaultdict(list)
    for thread in list(tree.root.glob("proc/*/task/*")):
        process = thread.parents[1]
        last_cpu = 64 + int(process.name) // 10 % 448
        (thread / "stat").write_text(f"{thread.name} (server) S {'0 ' * 35}{last_cpu} {'0 ' * 13}\n")
        members[(process / "cgroup").read_text()[3:].strip()].append(thread.name)
        tree.path(f"/proc/{thread.name}").mkdir(exist_ok=True)
    files = {"cpu.pressure": "some avg10=0.00 total=1000", "memory.current": 1 << 24, "memory.stat": "anon 4096\n" * 50}
    for cgroup, threads in members.items():
        tree.cgroup(cgroup, {**files, "cgroup.threads": "\n".join(threads)})


@cache
def two_moments():
    """The tree before and after the wait, which share every file but the counters, and what its /proc lists."""
    top = tempfile.mkdtemp(prefix="coresplit-benchmark-")
    atexit.register(shutil.rmtree, top)
    before, after = f"{top}/before", f"{top}/after"
    tree = build_host(Path(before), *LARGE)
    listed = sorted(os.listdir(f"{before}/proc"))
    add_members(tree)
    shutil.copytree(before, after, copy_function=os.link)
    write_counters(before, 1000)
    write_counters(after, 2000)
    return before, after, listed


def examine(before, after, listed):
    class HidingThreads(Machine):
        """/proc has a folder for each thread, and lists only those of processes."""

        def entries(self, path):
            return listed if path == "/proc" else super().entries(path)

    machine = HidingThreads(before)
    with mock.patch("time.sleep", side_effect=lambda _seconds: setattr(machine, "root", after)):
        result = measure.run(Session(machine), OPTIONS)
    assert len({each["cpu"] for each in result["disturbances"] if each["kind"] in ("task", "pod")}) == 448
    assert result["platform"]["consumers"]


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


def peak_kibibytes(*moments):
    examine(*moments)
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

    return ratio(partial(examine, *two_moments()), bare_read, repeats=2)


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
