# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What counters cannot tell, from the kernel's trace events: tasks that have ended, IPIs' senders, the tick's cause."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal
from ..._core.processes import KTHREADD, PF_KTHREAD, Process
from ..._system.machine import Machine, decode
from ..._system.processes import read_cgroup_paths, read_processes
from ..._system.tracefs import Instance
from .fixes import SCHEDULING
from .owners import KERNEL, Parties, Party
from .threads import no_activities

# A task's name comes first, and is too short to imitate the rest.
_LINE = re.compile(r"-([0-9]+) +\[([0-9]+)\] (\S+) +([0-9]+)\.([0-9]{6}): (\w+): (.*)")
_LOST = re.compile(r"CPU:[0-9]+ \[LOST(?: ([0-9]+))? EVENTS\]")
_IN_INTERRUPT = re.compile("[hHszZ]")
_NEW_TASK = re.compile(r"pid=([0-9]+) ")
_FREED = re.compile(r".* pid=([0-9]+) prio=\S+")
_ATTACHED = re.compile(r"dst_root=([0-9]+) dst_id=\S+ dst_level=\S+ dst_path=(.*?) pid=([0-9]+) comm=")
_POPULATED = re.compile(r"root=0 id=\S+ level=\S+ path=(.*) val=1")
_IPI = re.compile(r"(cpu|cpumask)=([0-9a-f,]+) callsite=([^\s+]+)\S*(?: \[\S+\])? (?:callback|func)=([^\s+]+)")
_ANY_FUNCTION = "generic_smp_call_function_single_interrupt"
_LONGEST_CONDITION = 4000  # The kernel takes one page.


class Tasks:
    """Follows each task into its cgroup, so that one that has ended can still be named."""

    def __init__(self, machine: Machine, online: CpuSet) -> None:
        self._machine, self._online = machine, online
        self._known: dict[int, Process] = {}
        self._guessed: set[int] = set()
        self._first_in: dict[int, str] = {}
        own = re.search(r"^([0-9]+):name=systemd:", machine.read("/proc/self/cgroup") or "", re.MULTILINE)
        self._hierarchy = own[1] if own else "0"

    def learn_running(self) -> None:
        processes = read_processes(self._machine, self._online, thread_names=False) or ()
        self._known.update((tid, each) for each in processes for tids in each.masks.values() for tid in tids)

    def get(self, tid: int, name: str) -> Process:
        task = self._known.get(tid)
        if task is None or tid in self._guessed:
            self._guessed.discard(tid)
            task = replace(task or Process(tid, "", "", "", {}), name=name)
            paths = read_cgroup_paths(self._machine, tid)
            cgroup = (paths.get("name=systemd") or paths.get("") or "/").removesuffix(" (deleted)")
            if cgroup != "/":  # On cgroup v1, every task that is ending shows the root.
                task = replace(task, cgroup=cgroup, cpuset=cgroup)
            self._known[tid] = task
        return task

    def on_populated(self, actor: int, text: str) -> None:
        """systemd 256 and later start a service inside its cgroup. Only this event, just before the fork's, tells."""
        if self._hierarchy == "0" and (match := _POPULATED.fullmatch(text)):
            self._first_in.setdefault(actor, match[1])  # Its ancestors follow.

    def on_new(self, actor: int, text: str) -> None:
        if match := _NEW_TASK.match(text):
            tid, parent = int(match[1]), self._known.get(actor)
            cgroup = self._first_in.pop(actor, None) or (parent.cgroup if parent else "")
            self._known[tid] = Process(tid, "", cgroup, cgroup, {}, flags=PF_KTHREAD if actor == KTHREADD else 0)
            self._guessed.add(tid)

    def on_attached(self, actor: int, text: str) -> None:
        self._first_in.pop(actor, None)
        if (match := _ATTACHED.match(text)) and match[1] == self._hierarchy:
            tid = int(match[3])
            self._known[tid] = replace(
                self._known.get(tid) or Process(tid, "", "", "", {}), cgroup=match[2], cpuset=match[2]
            )

    def on_freed(self, _actor: int, text: str) -> None:
        if match := _FREED.fullmatch(text):
            self._known.pop(int(match[1]), None)
            self._guessed.discard(int(match[1]))


class Trace:
    """Adds events up as they come, so its memory does not grow with the time."""

    def __init__(self, instance: Instance, tasks: Tasks, parties: Parties, cpus: CpuSet, tickless: CpuSet) -> None:
        self.activities = no_activities()
        self.ipis = no_activities()  # By the CPU that got them, and their sender. Each is a turn.
        self.tick_causes: defaultdict[int, Counter[tuple[str, Party]]] = defaultdict(Counter)
        self.lost = 0
        self.knows_senders = self.knows_tick_causes = False
        self._instance, self._tasks, self._parties, self._cpus = instance, tasks, parties, cpus
        self._switched_ns: dict[int, int] = {}
        self._task_events: dict[str, Callable[[int, str], None]] = {
            "task_newtask": tasks.on_new,
            "sched_process_free": tasks.on_freed,
            "cgroup_attach_task": tasks.on_attached,
            "cgroup_notify_populated": tasks.on_populated,
        }
        self._subscribe(instance, tickless & cpus)
        # In this order, every task is either found running or seen to start.
        instance.record(True)
        tasks.learn_running()

    def start(self) -> None:
        """Count from now on. What was recorded so far only tells which tasks there are."""
        self.catch_up()
        for figures in (self.activities, self.ipis, self.tick_causes, self._switched_ns):
            figures.clear()
        self.lost = 0

    def catch_up(self) -> None:
        self._take(self._instance.read_lines())

    def stop(self) -> None:
        self._instance.record(False)
        while lines := self._instance.read_lines():
            self._take(lines)

    def _subscribe(self, instance: Instance, tickless: CpuSet) -> None:
        here, to_here = _among("CPU", self._cpus), _among("cpu", self._cpus)
        if not instance.enable("sched/sched_switch", here):
            raise Refusal(
                "This kernel has no tracing of its scheduler: the event sched_switch cannot be enabled. Boot one with "
                "CONFIG_EVENT_TRACING, or measure without trace, which reads only counters."
            )
        for event in ("task/task_newtask", "sched/sched_process_free", "cgroup/cgroup_attach_task"):
            instance.enable(event)
        instance.enable("cgroup/cgroup_notify_populated", "val == 1")
        instance.enable("workqueue/workqueue_execute_start", here)
        instance.enable("csd/csd_queue_cpu", to_here)
        instance.enable("ipi/ipi_send_cpumask", f"cpumask & CPUS{{{self._cpus}}}")
        self.knows_senders = instance.enable("ipi/ipi_send_cpu", to_here)
        if tickless:
            self.knows_tick_causes = instance.enable("timer/tick_stop", f"success == 0 && ({_among('CPU', tickless)})")

    def _take(self, lines: Iterable[bytes]) -> None:
        for line in map(decode, lines):
            if not (match := _LINE.search(line)):
                if lost := _LOST.match(line):
                    self.lost += int(lost[1] or 1)
                    self._switched_ns.clear()
                continue
            tid, cpu, event, text = int(match[1]), int(match[2]), match[6], match[7]
            name = line[: match.start()].strip()
            if event in self._task_events:
                self._task_events[event](tid, text)
            elif event.startswith(("ipi_", "csd_")):
                # An interrupt's handler only borrows the task that it interrupted.
                self._on_ipi(cpu, 0 if _IN_INTERRUPT.search(match[3]) else tid, name, event, text)
            elif cpu not in self._cpus:
                continue
            elif event == "sched_switch":
                self._on_switch(cpu, tid, text, (int(match[4]) * 10**6 + int(match[5])) * 1000)
            elif event == "tick_stop" and text.startswith("success=0"):
                self.tick_causes[cpu][text.rpartition("=")[2], self._party(tid, name)] += 1
            elif event == "workqueue_execute_start":
                self.activities[cpu][self._party(tid, name)].name(text.partition(" function ")[2])

    def _party(self, tid: int, name: str) -> Party:
        return self._parties.of(self._tasks.get(tid, name)) if tid else KERNEL

    def _on_switch(self, cpu: int, tid: int, text: str, now_ns: int) -> None:
        """`tid` is the task that leaves. By now it has its final name and cgroup."""
        since_ns, self._switched_ns[cpu] = self._switched_ns.get(cpu, now_ns), now_ns
        if tid:
            name = text.removeprefix("prev_comm=").partition(f" prev_pid={tid} ")[0]
            activity = self.activities[cpu][self._party(tid, name)]
            activity.turns += 1
            activity.run_ns += now_ns - since_ns
            activity.name(name)

    def _on_ipi(self, cpu: int, tid: int, name: str, event: str, text: str) -> None:
        if not (match := _IPI.match(text)):
            return
        targets = CpuSet.parse(match[2]) if match[1] == "cpu" else CpuSet.parse_mask(match[2])
        purpose = SCHEDULING if match[3].startswith("ttwu_") or match[4] == "0x0" else match[4]
        for target in targets & self._cpus:
            if target != cpu:
                sent = self.ipis[target][self._party(tid, name)]
                sent.turns += event != "csd_queue_cpu"  # That one only says which function the next IPI is to run.
                if purpose != _ANY_FUNCTION:
                    sent.name(purpose)


def _among(field: str, cpus: CpuSet) -> str:
    """A condition for the kernel. Where the exact one is too long, it covers the gaps between the CPUs too."""
    runs = [run.split("-") for run in str(cpus).split(",")]
    exact = "||".join(f"({field}>={run[0]}&&{field}<={run[1]})" if run[1:] else f"{field}=={run[0]}" for run in runs)
    return exact if len(exact) < _LONGEST_CONDITION else f"{field}>={min(cpus)}&&{field}<={max(cpus)}"
