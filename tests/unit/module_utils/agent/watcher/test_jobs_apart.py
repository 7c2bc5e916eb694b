"""What holds a job back, and what must not."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher import schedule
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs import auditing, placing
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.watcher import settings
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock, record

METRICS = "/metrics/coresplit.prom"


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        ({}, True),
        ({"watch": False, "metrics_file": METRICS}, False),
        ({"manage": ["irqs"]}, True),
        ({"manage": ["kubelet", "quota"], "cfs_quota": "exclusive_exempt"}, True),
        ({"manage": ["kubelet", "quota"], "cfs_quota": "disabled"}, False),
        ({"manage": ["kubelet"], "metrics_file": METRICS}, True),
    ],
)
def test_by_default_it_runs_wherever_something_can_escape(options, runs):
    assert settings.keeps_split(options) is runs


@pytest.mark.parametrize("damaged", [pool_file.PATH, record.PATH])
def test_a_damaged_file_is_logged_once_and_stops_no_other_job(host, damaged):
    host.record("daemons")
    host.run()
    host.tree.write("/draft", "{").path("/draft").rename(host.tree.path(damaged))
    scope = host.unit("/system.slice/job.scope")

    host.run(400)

    assert (host.machine.effective(scope), host.calls()) == ("0-1", ["audit"])
    assert sum("is corrupt" in line for line in host.log()) == 1


def test_a_fault_of_our_own_stops_no_other_job(host, monkeypatch):
    monkeypatch.setattr(placing.Placing, "run", lambda *_: 1 / 0)
    host.record("daemons")
    scope = host.unit("/system.slice/job.scope")
    host.run(2)
    assert host.machine.effective(scope) == "0-1"
    assert host.log()[0].startswith("Could not place every pod, and will try again. ZeroDivisionError")


def test_however_slow_a_run_is_it_only_places_pods_until_the_end(host):
    host.record("daemons", metrics_file=METRICS)
    host.run()
    for step in range(3):
        host.tree.write(lock.STAMP, f"run.{step}")
        scope, dns = host.unit("/system.slice/job.scope"), host.machine.add("kube-system/dns")
        host.run(400)
    lock.note_end(host.machine, lock.Run("another", ""))
    host.run(60)
    assert ([host.machine.effective(path) for path in (scope, dns.cgroup)], host.calls()) == (["0-7", "0-1"], [])

    lock.note_end(host.machine, lock.Run("run", ""))
    host.run(auditing.QUIET + 5)

    assert (host.machine.effective(scope), host.calls()) == ("0-1", [f"audit {METRICS}"])


def test_it_does_not_wait_for_ever_for_a_run_that_was_killed(host):
    host.record("daemons")
    host.tree.write(lock.STAMP, "run.1")
    scope = host.unit("/system.slice/job.scope")
    host.run(schedule.ABANDONED + 5)
    assert host.machine.effective(scope) == "0-1"


def test_drift_is_logged_when_it_comes_and_when_it_goes(host):
    host.record(metrics_file=METRICS)
    host.tree.write("/prints-audit", "quota-differs: It is on.\n")
    host.run(auditing.QUIET + auditing.SHORTEST_INTERVAL)
    host.tree.write("/prints-audit")
    host.run(auditing.SHORTEST_INTERVAL)

    assert host.calls() == [f"audit {METRICS}"] * 3
    assert host.log() == ["quota-differs: It is on.", "quota-differs: cleared."]


def test_a_costly_audit_is_repeated_less_often_until_a_pod_comes(host):
    host.child_cost = 1
    host.record(metrics_file=METRICS)
    host.run(1500)
    assert len(host.calls()) == 1

    host.machine.add("shop/web")
    host.run(auditing.SHORTEST_INTERVAL)

    assert len(host.calls()) == 1


def test_a_metrics_file_that_it_no_longer_renews_is_removed(host):
    host.record(metrics_file=METRICS)
    host.run()
    host.tree.write(METRICS)
    host.record(metrics_file="")
    host.run()
    assert not host.tree.path(METRICS).exists()
