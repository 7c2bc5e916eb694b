"""Real processes for a test to move. They are the only ones that it may touch."""

import subprocess
import sys
from contextlib import contextmanager

import psutil

_PROGRAM = """
import _thread, sys, time
name, threads, churn = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True"
if name:
    with open("/proc/self/comm", "wb") as comm:
        comm.write(bytes.fromhex(name))
def start_and_end_threads():
    while True:
        _thread.start_new_thread(time.sleep, (0.02,))
        time.sleep(0.001)
_thread.stack_size(1 << 16)
for _ in range(threads - 1):
    _thread.start_new_thread(time.sleep, (3600,))
if churn:
    _thread.start_new_thread(start_and_end_threads, ())
print(flush=True)
sys.stdin.read()
"""


@contextmanager
def child(threads=1, name=b"", churn=False):
    """The PID of a process with that many threads. It ends with its parent at the latest."""
    command = [sys.executable, "-S", "-c", _PROGRAM, name.hex(), str(threads), str(churn)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline(), "the child did not start"
            yield process.pid
        finally:
            process.kill()


def masks_of(pid):
    """The distinct masks of a process's threads, as psutil sees them."""
    masks = set()
    for thread in psutil.Process(pid).threads():
        try:
            masks.add(tuple(psutil.Process(thread.id).cpu_affinity()))
        except psutil.NoSuchProcess:
            continue
    return masks
