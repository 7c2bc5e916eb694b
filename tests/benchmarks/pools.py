"""Pod pools and the watcher: on a tree, and in the lab's modern guest."""

import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from statistics import median

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods.pools import Pools
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._system import zipapp
from lab import pools
from lab.controller import Controller
from lab.progress import say
from lab.session import session
from lab.waiting import wait_until
from support.trees import Tree

from .harness import Figure, row

EVENTS = 5000
LIVE_PODS = 100
NEW_PODS = 50
BURSTABLE = "/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice"
METRICS = "/run/coresplit.prom"
UNIT = f"/sys/fs/cgroup/system.slice/{pools.WATCHER}"
# The packed program on a tree. A copied tree's links are resolved through a cache, which a live host does not have.
WATCH_TREE = """
import sys
sys.path.insert(0, sys.argv[1])
from coresplit._agent import main
machine = main.Machine(sys.argv[2])
machine.locate = lambda path: machine.root + path
main.run(machine, ["watch"])
"""
# Like an API server: it sleeps, and does a little work ten times a second, in one process.
SERVER = (
    "sh",
    "-c",
    "echo done; sleep 2147483647 | while :; do read -t 0.1 _; n=0; while [ $((n+=1)) -lt 200 ]; do :; done; done",
)


def megabytes(status, key):
    return next(int(line.split()[1]) for line in status.splitlines() if line.startswith(key)) / 1024


def add_pod(tree, number):
    """Its cgroup appears whole, as the kernel's does, and then its log folder."""
    uid = str(uuid.UUID(int=(1 << 127) + number))
    cgroup = tree.path(f"{BURSTABLE}/kubepods-burstable-pod{uid.replace('-', '_')}.slice")
    logs = tree.path(f"/var/log/pods/kube-system_pod-{number}_{uid}")
    tree.write("/new/cpuset.cpus", "2-7\n").write("/new/cpuset.cpus.effective", "0-1\n").path("/new").rename(cgroup)
    logs.mkdir(parents=True)
    return cgroup, logs


@cache
def on_a_tree():
    """The watcher's peak memory after a tenth of the pods and after all, and the seconds that it took for each."""
    with tempfile.TemporaryDirectory() as folder:
        tree, live, peaks, delays = Tree(Path(folder)), [], [], []
        rule = Pools(CpuSet.parse("2-7"), {"kube-system": CpuSet.parse("0-1")})
        tree.write(pool_file.PATH, pool_file.PoolFile(rule, ("/kubepods.slice",), "/var/log/pods", "/state").text())
        tree.write("/boot.pyz", zipapp.build()).path(BURSTABLE).mkdir(parents=True)
        command = [sys.executable, "-I", "-c", WATCH_TREE, tree.path("/boot.pyz"), folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
            try:
                assert watcher.stdout.readline() == "Watching.\n"
                for number in range(1, EVENTS + 1):
                    live.append(add_pod(tree, number))
                    added = time.monotonic()
                    assert watcher.stdout.readline() == f"Placed pod kube-system/pod-{number} on CPUs 0-1.\n"
                    delays.append(time.monotonic() - added)
                    assert (live[-1][0] / "cpuset.cpus").read_text() == "0-1\n"
                    for path in reversed(live.pop(0)) if len(live) > LIVE_PODS else ():
                        shutil.rmtree(path)
                    if number in (EVENTS // 10, EVENTS):
                        peaks.append(megabytes(Path(f"/proc/{watcher.pid}/status").read_text(), "VmHWM"))
            finally:
                watcher.terminate()
        return peaks, delays


@row("Watcher on a tree: peak memory over 5,000 new pods", at_most=40, unit="MB")
def peak_memory():
    return Figure(on_a_tree()[0][1])


@row("Watcher on a tree: its growth from the 500th pod to the last", at_most=1, unit="MB")
def memory_growth():
    early, late = on_a_tree()[0]
    return Figure(late - early)


@row("Watcher on a tree: median time to place a new pod among 100, without systemctl", unit="ms")
def delay_on_a_tree():
    return Figure(1000 * median(on_a_tree()[1]))


def wait_for_first_audit(guest):
    wait_until(lambda: guest.host.file(METRICS).exists, "the watcher's first audit", interval=3)
    wait_until(lambda: len(guest.read(f"{UNIT}/cgroup.procs").split()) == 1, "that audit to end")


def idle_cpu(guest):
    """The whole unit's, between two of its audits."""
    wait_for_first_audit(guest)
    script = f"sleep 2; head -1 {UNIT}/cpu.stat; sleep 30; head -1 {UNIT}/cpu.stat"
    before, after = (int(line.split()[1]) for line in guest.run(script).stdout.splitlines())
    return Figure(100 * (after - before) / 30e6, f"{after - before} microseconds in 30 s")


def first_instructions(guest):
    first = {}
    # A few at a time, or the emulated runtime misses its own deadlines.
    for start in range(0, NEW_PODS, 5):
        batch = {f"kube-system/new-{number}": "burstable" for number in range(start, start + 5)}
        first.update(pools.first_cpus(pools.start(guest, batch)))
    return Figure(sum(cpus == "0-1" for cpus in first.values()), f"of {len(first)}")


def margins(guest):
    """From each new pod's log folder, how long until it was placed, and until its container printed a line."""
    script = """cd /var/log/pods; for pod in kube-system_new-*; do
        read -r time _ <$pod/main/0.log; echo $pod $(stat --format %.3W $pod) $(date --date $time +%s.%N); done"""
    journal = guest.run("journalctl --quiet --output short-unix --identifier coresplit-watch").stdout.splitlines()
    placed_at = {words[5]: float(words[0]) for words in map(str.split, journal) if words[3] == "Placed"}
    placed, started = [], []
    for folder, born, printed in map(str.split, guest.run(script).stdout.splitlines()):
        placed.append(placed_at["/".join(folder.split("_")[:2])] - float(born))
        started.append(float(printed) - float(born))
    least = min(start - place for start, place in zip(started, placed))
    detail = f"{median(placed):.1f} s against {median(started):.1f} s; the least margin was {least:.1f} s"
    return Figure(median(started) / median(placed), detail)


def milliseconds_waited(guest):
    """For each millisecond that the platform pod ran beside the busy application, how long it waited for a CPU."""
    main = guest.witness().pods["server"].containers["main"]
    pid = max(each.pid for each in main.processes if each.name == "sh")
    with pools.working(guest, "web"):
        lines = guest.run(f"cat /proc/{pid}/schedstat; sleep 10; cat /proc/{pid}/schedstat").stdout.splitlines()
    (ran_before, waited_before, _), (ran, waited, _) = (map(int, line.split()) for line in lines)
    return (waited - waited_before) / (ran - ran_before)


@contextmanager
def kubelet_paused(guest):
    guest.run("systemctl kill --kill-whom main --signal STOP kubelet")
    try:
        yield
    finally:
        guest.run("systemctl kill --kill-whom main --signal CONT kubelet")


def run_queue_wait(guest):
    """Both arms give pods two CPUs, so that each can have a real core: with more, the wait is for the emulator's turn.

    The kubelet is paused in both, since emulation makes it as busy as an application.
    """
    controller = Controller(guest)
    pools.submit(guest, "shop/web", "large", pools.stopped_workers(12))
    pools.start(guest, {"kube-system/server": "small"}, SERVER)
    pools.reports(guest, ["web"])

    def place(**options):
        assert not controller.module("cgroup_cpuset", {"cgroups": [{"workload": "pods", **options}]})["failed"]

    waits = {}
    for name, options in {"floating": {"cpus": "0,2"}, "pools": {"cpus": "2", "pools": {"kube-system": "0"}}}.items():
        place(**options)
        with kubelet_paused(guest):
            waits[name] = median(milliseconds_waited(guest) for _ in range(3))
    pools.delete(guest, ["shop/web", "kube-system/server"])
    place(cpus="2-5", pools={"kube-system": "0-1"})
    return Figure(waits["floating"] / waits["pools"], "{pools:.2f} ms against {floating:.2f} ms".format(**waits))


def watchers_memory(guest):
    status = guest.run(f"cat /proc/$(systemctl show --value --property MainPID {pools.WATCHER})/status").stdout
    return Figure(megabytes(status, "VmHWM"))


@cache
def in_a_guest():
    with session() as lab:
        (guest,) = lab.use("modern")
        variables = {**pools.DECLARATION, "coresplit_metrics_file": METRICS, "coresplit_manage": ["daemons", "pods"]}
        Controller(guest).run("converge", variables).succeeded()
        figures = {}
        for measure in (idle_cpu, run_queue_wait, first_instructions, watchers_memory, margins):
            figures[measure] = measure(guest)
            say(f"{measure.__name__}: {figures[measure].value:.2f} {figures[measure].detail}")
        return figures


@row("Guest, pools: new platform pods whose first instruction ran in their pool", at_least=49, unit="pods")
def placed_in_time():
    return in_a_guest()[first_instructions]


@row("Guest, pools: how many times sooner they were placed than their containers ran")
def margin():
    return in_a_guest()[margins]


@row("Guest, pools: the watcher's peak memory after them", at_most=40, unit="MB")
def memory_in_a_guest():
    return in_a_guest()[watchers_memory]


@row("Guest, pools: the watcher's idle CPU", at_most=0.1, unit="%")
def idle():
    return in_a_guest()[idle_cpu]


@row("Guest, pools: a platform pod's run-queue wait beside a busy application, times lower", at_least=5)
def wait():
    return in_a_guest()[run_queue_wait]
