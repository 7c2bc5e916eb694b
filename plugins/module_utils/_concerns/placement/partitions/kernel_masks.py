# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kernel threads keep their places while partitions come and go.

At each change the kernel gives every movable thread of the root cgroup all the CPUs that are outside partitions. Only
a mask from sched_setaffinity survives. An IRQ's thread has none, nor has kswapd, nor a thread that `nohz_full` placed.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from ...._core.cpuset import CpuSet
from ...._core.processes import Process
from ...._system import affinity
from ...._system.cgroups import MOUNT
from ...._system.machine import Machine
from ...._system.processes import read_processes, reread_masks
from ...._system.sysfs import read_online

_IRQ_THREAD = re.compile(r"irq/([0-9]+)-")


@contextlib.contextmanager
def kernel_masks_kept(machine: Machine) -> Iterator[None]:
    online, open_before = read_online(machine), _open_cpus(machine)
    pids = {int(pid) for pid in (machine.read(f"{MOUNT}/cgroup.procs") or "").split()}
    found = read_processes(machine, online, only=pids, thread_names=False) or ()
    before = {each.pid: each for each in found if each.is_kernel_thread and not each.is_bound}
    try:
        yield
    finally:
        open_now = _open_cpus(machine)
        for thread in reread_masks(machine, online, before.values()):
            had = before[thread.pid].cpus
            if thread.cpus == open_now and not _follows_its_irq(machine, thread) and not open_before <= had:
                affinity.set_masks(machine, [thread.pid], had)


def _open_cpus(machine: Machine) -> CpuSet:
    return CpuSet.parse(machine.value(f"{MOUNT}/cpuset.cpus.effective") or "")


def _follows_its_irq(machine: Machine, thread: Process) -> bool:
    """Any write to an IRQ's mask sends its thread after it, even into a partition. A managed IRQ takes no write."""
    match = _IRQ_THREAD.match(thread.name)
    path = f"/proc/irq/{match[1]}/smp_affinity_list" if match else ""
    if path and (cpus := machine.value(path)):
        with contextlib.suppress(OSError):
            machine.set_value(path, cpus)
            return True
    return False
