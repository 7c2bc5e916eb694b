"""Runs inside a guest: times each contender on the same work, checks the kernel, and prints the best times."""

import glob
import importlib
import json
import os
import subprocess
import sys
import time

THREADS = """
import _thread, sys, time
_thread.stack_size(1 << 16)
for _ in range(99):
    _thread.start_new_thread(time.sleep, (3600,))
print(flush=True)
sys.stdin.read()
"""
# What an operator's script does for each pod: systemctl for its slice, and curl for its container.
UPDATE = (
    "curl --silent --fail --output /dev/null --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock "
    "--header content-type:application/grpc --data-binary @- "
    "http://localhost/runtime.v1.RuntimeService/UpdateContainerResources"
)


def operation(name):
    sys.path.insert(0, "/root/utils.pyz")
    job, host = (
        importlib.import_module(f"coresplit._concerns.{name}.module"),
        importlib.import_module("coresplit._system.session"),
    )

    def run(**options):
        session = host.Session(host.Machine())
        job.run(session, options)
        session.unlock()

    return run


def race(contenders, prepare, check, rounds):
    best = dict.fromkeys(contenders, float("inf"))
    for name, work in [*contenders.items()] * rounds:
        prepare()
        start = time.monotonic()
        work()
        best[name] = min(best[name], time.monotonic() - start)
        check()
    return best


def call(*command, stdin=b""):
    subprocess.run(command, check=True, input=stdin, capture_output=True)


def read(path):
    with open(path) as file:
        return file.read()


def sweep():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-S", "-c", THREADS], **pipes) for _ in range(20)]
    for child in children:
        child.stdout.readline()
    everyone = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    # The module refuses to pin PID 1 or a container runtime.
    pids = [pid for pid in everyone if pid != 1 and not read(f"/proc/{pid}/comm").startswith("containerd")]
    tids = [int(tid) for child in children for tid in os.listdir(f"/proc/{child.pid}/task")]
    affinity = operation("placement.masks")

    def widen():
        affinity(pids=pids, state="floating")
        assert all(len(os.sched_getaffinity(tid)) == 8 for tid in tids)

    def check():
        assert all(os.sched_getaffinity(tid) == {0, 1} for tid in tids)

    contenders = {
        "ours": lambda: affinity(pids=pids, cpus="0-1"),
        "taskset": lambda: call(
            "sh", "-c", f"for pid in {' '.join(map(str, pids))}; do taskset -acp 0-1 $pid; done; true"
        ),
    }
    return race(contenders, widen, check, rounds=3)


def quota():
    cfs_quota = operation("quota")
    pods = "/sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/*.slice"
    files = [
        path for path in glob.glob(f"{pods}/cpu.max") + glob.glob(f"{pods}/*/cpu.max") if read(path)[:6] == "50000 "
    ]
    assert len(files) == 200

    def one_by_one():
        for unit in (path.split("/")[-2] for path in files):
            if unit.endswith(".slice"):
                call("systemctl", "set-property", "--runtime", unit, "CPUQuota=")
            else:
                container = unit.removeprefix("cri-containerd-").removesuffix(".scope").encode()
                request = b"\x0a\x40" + container + b"\x12\x0b\x10" + b"\xff" * 9 + b"\x01"
                call(*UPDATE.split(), stdin=b"\0" + len(request).to_bytes(4, "big") + request)

    def enforce():
        cfs_quota(names="limited-*", state="enforced")
        assert all(read(path).startswith("50000 ") for path in files)

    def check():
        assert all(read(path).startswith("max") for path in files)

    return race({"ours": lambda: cfs_quota(names="limited-*"), "one by one": one_by_one}, enforce, check, rounds=3)


if __name__ == "__main__":
    print(json.dumps({"sweep": sweep, "quota": quota}[sys.argv[1]]()))
