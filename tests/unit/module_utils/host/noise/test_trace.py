"""The lines have the layout of Linux 6.12."""

from contextlib import nullcontext

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._system import tracefs

JOB = "/system.slice/job.service"
ANY_CALL = "callsite=generic_exec_single+0x33/0x120 callback=generic_smp_call_function_single_interrupt+0x0/0x20"


class Recorded:
    def __init__(self, early, lines, lacks):
        self._readings, self._lacks = [early, lines], lacks

    def enable(self, event, condition=""):
        return event not in self._lacks

    def record(self, on):
        pass

    def read_lines(self):
        return [line.encode() for line in self._readings.pop(0)] if self._readings else []


def event(pid, cpu, name, text, *, at=1.0, task="task", flags="d..2."):
    return f"{task:>16}-{pid:<7} [{cpu:03}] {flags} {at:12.6f}: {name}: {text}"


def leaves(pid, cpu, at, task="true"):
    text = f"prev_comm={task} prev_pid={pid} prev_prio=120 prev_state=Z ==> next_comm=x next_pid=0 next_prio=120"
    return event(pid, cpu, "sched_switch", text, at=at, task=task)


def forks(parent, child):
    return event(parent, 0, "task_newtask", f"pid={child} comm=systemd clone_flags=200004100 oom_score_adj=0")


def populates(pid, path):
    return event(pid, 0, "cgroup_notify_populated", f"root=0 id=77 level=2 path={path} val=1")


def attaches(pid, path, root=0):
    return event(1, 0, "cgroup_attach_task", f"dst_root={root} dst_id=7 dst_level=2 dst_path={path} pid={pid} comm=x")


@pytest.fixture
def trace(host, monkeypatch):
    def measure(*lines, early=(), lacks=(), meanwhile=lambda: None):
        monkeypatch.setattr(tracefs, "find_instances", lambda machine: "")
        monkeypatch.setattr(tracefs, "private_instance", lambda machine: nullcontext(Recorded(early, lines, lacks)))
        return host.measure(meanwhile, trace=True, allow=["tracing"])

    host.process(1, "systemd", "0-1", "/init.scope", parent=0)
    return measure


@pytest.mark.parametrize(
    "start",
    [
        [populates(1, JOB), populates(1, "/system.slice"), forks(1, 500)],
        [forks(1, 500), populates(1, JOB), attaches(500, JOB)],
    ],
    ids=["born in its cgroup", "moved to it"],
)
def test_a_job_that_has_ended_is_named_by_its_unit(trace, start):
    turns = [leaves(0, 7, 2), leaves(500, 7, 2.004), leaves(501, 7, 2.005, "a b-1 [2]"), leaves(502, 0, 3)]

    heard = trace(*start, forks(500, 501), forks(1, 502), *turns)

    assert heard.traced
    assert [(*key, each["count"], each["time_ms"]) for key, each in heard.found.items()] == [
        (7, "task", "job.service", 2, 5)
    ]


def test_a_task_that_started_just_before_the_first_reading_is_named_but_counted_from_then(trace):
    found = trace(leaves(500, 7, 3), early=[populates(1, JOB), forks(1, 500), leaves(500, 7, 2)]).found

    assert {key: each["count"] for key, each in found.items()} == {(7, "task", "job.service"): 1}


def test_on_v1_only_systemds_hierarchy_names_a_unit(host, trace):
    host.tree.write("/proc/self/cgroup", "5:cpuset:/\n1:name=systemd:/init.scope\n")

    heard = trace(forks(1, 500), attaches(500, JOB, root=1), attaches(500, "/platform", root=5), leaves(500, 7, 2))

    assert list(heard.found) == [(7, "task", "job.service")]


def test_a_pid_that_is_used_again_gets_its_new_owner(host, trace):
    freed = event(0, 0, "sched_process_free", "comm=true pid=500 prio=120")

    heard = trace(populates(1, JOB), forks(1, 500), leaves(500, 7, 2), freed, forks(60, 500), leaves(500, 6, 3))

    assert list(heard.found) == [(7, "task", "job.service")]


def test_senders_of_ipis(host, trace):
    host.process(100, "telegraf", "0-1", "/system.slice/agent.service")
    flush = "cpumask=00000000,000000e0 callsite=on_each_cpu_cond_mask+0x24/0x40 callback=flush_tlb_func+0x0/0x1e0"

    found = trace(
        event(100, 0, "csd_queue_cpu", "cpu=6 callsite=rdmsr_safe_on_cpu+0x7d/0xd0 func=__rdmsr_safe_on_cpu csd=00c0"),
        event(100, 0, "ipi_send_cpu", f"cpu=6 {ANY_CALL}"),
        event(100, 0, "ipi_send_cpu", f"cpu=5 {ANY_CALL}"),
        event(100, 0, "ipi_send_cpu", "cpu=4 callsite=resched_curr+0x5a/0xd0 callback=0x0", flags="d.h3."),
        event(60, 1, "ipi_send_cpumask", flush),
    ).found

    assert {key: each["detail"] for key, each in found.items()} == {
        (6, "ipi", "agent.service"): "It sent 1 IPI here, for __rdmsr_safe_on_cpu.",
        (4, "ipi", "kernel"): "It sent 1 IPI here, for the scheduler.",
        (7, "ipi", "ran/du-0"): "It sent 1 IPI here, for flush_tlb_func.",
    }


@pytest.mark.parametrize(
    ("dependency", "owner", "cause"),
    [
        ("POSIX_TIMER", "ran/du-0", "CPU-time timer"),
        ("PERF_EVENTS", "local timer", "perf"),
        ("SCHED", "local timer", "two"),
    ],
)
def test_why_the_tick_goes_on(host, trace, dependency, owner, cause):
    line = event(60, 6, "tick_stop", f"success=0 dependency={dependency}")

    found = trace(line, meanwhile=lambda: host.interrupts({"LOC": {6: 2500}})).found

    assert cause in found[6, "tick", owner]["detail"]


def test_what_a_trace_missed_is_unchecked(trace):
    heard = trace("CPU:6 [LOST 1200 EVENTS]", lacks=["ipi/ipi_send_cpu"])

    assert set(heard.unchecked) == {"noise-trace", "noise-ipi-senders"}
    assert "1200 events" in heard.unchecked["noise-trace"]


def test_a_kernel_with_no_events_is_refused(trace):
    with pytest.raises(Refusal, match="CONFIG_EVENT_TRACING"):
        trace(lacks=["sched/sched_switch"])
