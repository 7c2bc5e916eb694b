"""The watcher, on a temporary tree. Its children are a shell that notes how it was called."""

import contextlib
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.pods import pool_file
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.watcher import keeping, loop
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._core.host import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock, record
from support.kubelets import CHECKPOINT
from support.slices import Slices, run_cpusets

POOLS = {"workload": "pods", "cpus": "2-5", "pools": {"kube-system": "0-1", "*/du-*": "6-7"}}
METRICS = "/metrics/coresplit.prom"
FOREVER = 600  # A sleep that only an event ends in time.


class Host:
    def __init__(self, tree, capsys, monkeypatch):
        self.tree, self.slices, self._capsys = tree, Slices(tree), capsys
        self.now = 1000.0
        run_cpusets(self.slices, POOLS, {"workload": "daemons", "cpus": "0-1"})
        tree.write("/jobs").write("/findings")
        child = ["sh", "-c", 'echo "$@" >> "$0/jobs"; [ "$1" != audit ] || cat "$0/findings"', str(tree.root)]
        monkeypatch.setattr(loop, "monotonic", lambda: self.now)
        self.watcher = loop.Watcher(self.slices, child)

    def record(self, **options):
        applied = Applied(options, {"platform": "0-1"}, CpuSet.parse("0-7"))
        record.save(self.slices, record.Record(applied, kept={"daemons": applied}))

    def settle(self, seconds=0):
        """Let that much time pass, and wake it until it has nothing left to do now. The answer is its next sleep."""
        self.now += seconds
        while (sleep := self.watcher.wake()) == 0 or self.watcher._keeper._child:
            if self.watcher._keeper._child:
                self.watcher._keeper._child.wait()
        return sleep

    def scope(self, path, populated=True):
        files = {"cpuset.cpus.effective": "0-7", "cgroup.events": f"populated {int(populated)}"}
        self.tree.cgroup(os.path.dirname(path), {"cpuset.cpus.effective": "0-7"}).cgroup(path, files)

    def jobs(self):
        jobs = self.tree.read("/jobs").split("\n")[:-1]
        self.tree.write("/jobs")
        return [job.strip() for job in jobs]

    def log(self):
        return self._capsys.readouterr().out.splitlines()


@pytest.fixture
def host(tree, capsys, monkeypatch):
    host = Host(tree, capsys, monkeypatch)
    with contextlib.closing(host.watcher):
        yield host


def test_it_sleeps_until_a_pod_appears_and_then_places_it(host):
    assert host.settle() is None
    pods = [host.slices.add(title) for title in ("kube-system/dns", "ran/du-0", "shop/web")]

    host.watcher.sleep(FOREVER)
    host.settle()

    assert [host.slices.effective(pod.cgroups["app"]) for pod in pods] == ["0-1", "6-7", "2-5"]
    assert sorted(host.log()) == ["Placed pod kube-system/dns on CPUs 0-1.", "Placed pod ran/du-0 on CPUs 6-7."]


def test_after_a_reboot_the_cgroup_alone_wakes_it(host):
    dns = host.slices.add("kube-system/dns")
    shutil.rmtree(host.tree.path("/sys/fs/cgroup/kubepods.slice"))
    shutil.rmtree(host.tree.path("/run/systemd/transient"))
    host.settle()
    host.watcher.sleep(0)

    host.slices.add("kube-system/dns")
    host.watcher.sleep(FOREVER)
    host.settle()

    assert host.slices.effective(dns.cgroup) == "0-1"


def test_a_pod_whose_events_were_lost_to_an_overflow_is_placed(host):
    host.settle()
    names = [host.tree.path(f"{record.FOLDER}/{name}") for name in "ab"]
    names[0].touch()
    for turn in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.rename(names[turn % 2], names[1 - turn % 2])
    dns = host.slices.add("kube-system/dns")

    host.watcher.sleep(FOREVER)
    host.settle()

    assert host.slices.effective(dns.cgroup) == "0-1"


def test_a_pod_with_exclusive_cpus_is_left_where_the_kubelet_put_it(host):
    whole = host.slices.add("kube-system/whole", "Guaranteed", containers={"app": {"cpus": "2"}})
    host.tree.write(CHECKPOINT, json.dumps({"policyName": "static", "entries": {whole.uid: {"app": "2"}}}))
    host.settle()
    assert (host.slices.effective(whole.cgroups["app"]), host.log()) == ("2", [])


def test_a_pod_of_two_pools_stays_and_is_logged_once(host):
    both = host.slices.add("kube-system/du-0")
    host.settle()
    host.settle()
    (line,) = host.log()
    assert line.startswith("Pod kube-system/du-0 matches")
    assert host.slices.effective(both.cgroup) == "2-5"


def test_it_stands_back_for_a_run_and_then_follows_the_runs_pools(host, monkeypatch):
    dns = host.slices.add("kube-system/dns")
    with monkeypatch.context() as patch:
        patch.setattr(lock, "is_held", lambda machine: True)
        assert host.settle() == 0.5
        assert host.slices.effective(dns.cgroup) == "2-5"
    run_cpusets(host.slices, {**POOLS, "pools": {"shop": "0-1"}})
    web = host.slices.add("shop/web")

    host.settle()

    assert [host.slices.effective(pod.cgroup) for pod in (dns, web)] == ["2-5", "0-1"]


def test_a_pod_that_systemd_refuses_is_tried_again_and_delays_no_other(host):
    pods = [host.slices.add(f"kube-system/{name}") for name in "abc"]
    systemctl = host.slices.respond

    def refuse_one(command):
        if pods[1].cgroup.endswith(command[-2]):
            raise Failure("Connection timed out")
        return systemctl(command)

    host.slices.respond = refuse_one
    assert host.settle() == 5
    assert [host.slices.effective(pod.cgroup) for pod in pods] == ["0-1", "2-5", "0-1"]
    host.slices.respond = systemctl
    host.settle()
    assert host.slices.effective(pods[1].cgroup) == "0-1"


def test_a_damaged_file_is_logged_once_and_outlived(host):
    host.tree.write(pool_file.PATH, "{")
    assert host.settle() == host.settle() == 5
    (line,) = host.log()
    assert "pools.json is corrupt" in line


def test_a_new_scope_is_handed_to_the_daemons_rule_once(host):
    host.record(watch=True)
    host.settle()
    host.scope("/batch.slice/job.scope")
    host.scope("/batch.slice/empty.scope", populated=False)
    host.scope("/machine.slice/vm.scope")

    host.watcher.sleep(FOREVER)
    assert host.settle() == keeping.SETTLING
    host.settle(keeping.SETTLING)
    host.settle(keeping.SETTLING)

    assert host.jobs() == ["daemons"]
    assert host.log() == ["Checking what runs outside the platform CPUs: /batch.slice/job.scope."]


def test_between_a_runs_steps_it_confines_nothing(host):
    host.record(watch=True)
    run_cpusets(host.slices, {"workload": "daemons", "cpus": "0-3"})
    host.scope("/batch.slice/job.scope")

    assert (host.settle(), host.jobs()) == (loop.QUIET, [])
    host.settle(loop.QUIET)
    host.settle(keeping.SETTLING)
    assert sorted(host.jobs()) == ["audit", "daemons"]


def test_drift_is_logged_when_it_comes_and_when_it_goes(host):
    host.record(pod_placement="pools", metrics_file=METRICS)
    host.tree.write("/findings", "quota-differs: It is on.\n")
    host.settle()

    assert host.settle(loop.QUIET) == keeping.SHORTEST_INTERVAL
    host.settle(keeping.SHORTEST_INTERVAL)
    host.tree.write("/findings")
    host.settle(keeping.SHORTEST_INTERVAL)

    assert host.jobs() == [f"audit {METRICS}"] * 3
    assert host.log() == ["quota-differs: It is on.", "quota-differs: cleared."]


def test_a_costly_audit_is_repeated_less_often_until_a_pod_comes(host, monkeypatch):
    monkeypatch.setattr(keeping, "_childrens_cpu", itertools.count(step=2).__next__)
    host.record(pod_placement="pools")
    host.settle()
    assert host.settle(loop.QUIET) == 3000

    host.slices.add("shop/web")

    assert host.settle(100) == keeping.SHORTEST_INTERVAL - 100


def test_scopes_that_it_has_confined_do_not_pile_up_in_the_record(host):
    def confine(name):
        host.tree.cgroup(f"/{name}.scope", {"cpuset.cpus": "", "cpuset.cpus.effective": "0-7"})
        run_cpusets(host.slices, {"path": f"/{name}.scope", "cpus": "0-1"})
        return {entry.target for entry in record.load(host.slices).of_kind("cpuset")} & {"/a.scope", "/b.scope"}

    assert confine("a") == {"/a.scope"}
    shutil.rmtree(host.tree.path("/sys/fs/cgroup/a.scope"))
    assert confine("b") == {"/b.scope"}


def test_with_watch_off_it_only_places_pods(host):
    host.record(pod_placement="pools", watch=False)
    host.scope("/batch.slice/job.scope")
    dns = host.slices.add("kube-system/dns")
    assert (host.settle(), host.settle(keeping.SHORTEST_INTERVAL), host.jobs()) == (None, None, [])
    assert host.slices.effective(dns.cgroup) == "0-1"


def test_a_metrics_file_that_it_no_longer_renews_is_removed(host):
    host.record(metrics_file=METRICS)
    host.settle()
    host.tree.write(METRICS)
    host.record(watch=True, metrics_file="")
    host.settle()
    assert not host.tree.path(METRICS).exists()
