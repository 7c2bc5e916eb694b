"""cpu_affinity on real threads, all of them in this benchmark's own children."""

import os
from contextlib import ExitStack

from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.masks import module as affinity
from ansible_collections.coresplit.aio.plugins.module_utils._system.machine import Machine
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.children import child

from .harness import ratio, row

PROCESSES, THREADS = 40, 500


def threads_of(pids):
    return [int(tid) for pid in pids for tid in os.listdir(f"/proc/{pid}/task")]


@row("Sweep of 20,000 threads, against a bare loop of the same calls", at_most=2)
def sweep():
    allowed = os.sched_getaffinity(0)
    wanted = {min(allowed)}
    if wanted == allowed:
        raise SystemExit("The sweep needs two CPUs.")
    with ExitStack() as stack:
        pids = [stack.enter_context(child(THREADS)) for _ in range(PROCESSES)]

        def widen():
            for tid in threads_of(pids):
                os.sched_setaffinity(tid, allowed)

        def module():
            result = affinity.run(Session(Machine()), {"pids": pids, "cpus": list(wanted)})
            assert result["moved"] == PROCESSES * THREADS

        def bare_loop():
            """Lists the threads once, then reads, sets and reads back each mask."""
            for tid in threads_of(pids):
                if os.sched_getaffinity(tid) != wanted:
                    os.sched_setaffinity(tid, wanted)
                    os.sched_getaffinity(tid)

        return ratio(module, bare_loop, before_each=widen)
