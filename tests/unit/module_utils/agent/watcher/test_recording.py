"""The watcher's history of the platform's load."""

import json

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.jobs import recording
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.recorded import Recorded
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.history import HOUR, KEPT_HOURS, History, Hour
from ansible_collections.coresplit.aio.plugins.module_utils._engine import reset
from ansible_collections.coresplit.aio.plugins.module_utils._host.sizing import history
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock
from ansible_collections.coresplit.aio.plugins.module_utils._system.session import Session
from support.cases import kubeadm
from support.loads import Loads

AGENT = "/system.slice/agent.service"
NOON = 500_000 * HOUR
YEAR = 365 * 24 * HOUR


class Host(Loads):
    def __init__(self, tree, monkeypatch, version="v2"):
        super().__init__(tree, monkeypatch, version)
        self.boot, self.epoch, self.busy = -YEAR, NOON, 0
        monkeypatch.setattr(recording, "time", lambda: self.epoch + self.now)
        monkeypatch.setattr(recording, "process_time", lambda: 0)
        monkeypatch.setattr(recording.Load, "busy_since_last", lambda *_: self.busy)
        self.job = recording.Recording(tree.machine())
        self.recorded = Recorded(Applied({}, {"platform": "0-1"}, CpuSet.parse("0-7")))

    def watch(self, minutes):
        """Returns each recorded hour's CPUs."""
        for _ in range(minutes // 5):
            self.advance(300)
            self.tree.write("/proc/uptime", f"{self.now - self.boot:.2f} 1.00\n")
            self.job.run(self.recorded, self.now)
        return [hour.cpu for hour in self.hours()]

    def hours(self):
        text = self.tree.machine().read(history.PATH)
        return history._history(json.loads(text)).hours if text else ()


@pytest.fixture
def host(tree, monkeypatch):
    return Host(tree, monkeypatch)


@pytest.mark.parametrize("version", ["v2", "v1"])
def test_each_hour_keeps_its_peak_and_who_made_it(tree, monkeypatch, version):
    host = Host(tree, monkeypatch, version)
    agent = host.start(AGENT, (0.1, 0))
    host.start(host.pods.add("dns", "kube-system").cgroups["app"], (0.2, 0))
    host.start(host.pods.add("web", "shop").cgroups["app"], (1, 0))
    for cpus, minutes in ((0.1, 20), (0.9, 5), (0.1, 45)):
        host.threads[agent] = (AGENT, cpus, 0)
        host.watch(minutes)

    assert [(each.cpu, each.daemon_cpu, each.consumers[0].owner) for each in host.hours()] == [
        (1.1, 0.9, "agent.service"),
        (0.3, 0.1, "kube-system/dns"),
    ]


def test_platform_pods_count_where_the_kubelet_keeps_their_logs_elsewhere(host, tree):
    host.start(host.pods.add("dns", "kube-system").cgroups["app"], (0.2, 0))
    kubeadm(tree, "", "podLogsDir: /var/log/elsewhere\n")
    (tree.root / "var/log/pods").rename(tree.root / "var/log/elsewhere")

    assert host.watch(10) == [0.2]


def test_waiting_counts_while_the_platform_is_busy(host):
    host.start(AGENT, *[(2 / 3, 1 / 3)] * 3)
    host.busy = 1
    assert host.watch(10) == [3]


def test_a_boot_and_a_run_are_left_out(host):
    agent, host.boot = host.start(AGENT, (1, 0)), 0
    host.watch(10)
    for cpus, stamp in ((0.1, ""), (1, "run.1"), (0.1, "run.1")):
        host.threads[agent] = (AGENT, cpus, 0)
        host.tree.write(lock.STAMP, stamp)
        assert host.watch(5) == [0.1]


def test_a_new_vm_is_not_taken_for_a_daemon(host):
    host.start(AGENT, (0.1, 0))
    host.watch(15)
    host.start("/system.slice/guest.service", (1, 0), name="qemu-system-x86")
    assert host.watch(15) == [0.1]


def test_a_clock_that_jumps_loses_nothing(host):
    host.start(AGENT, (0.5, 0))
    for epoch in (NOON, NOON + 20 * YEAR, 0, NOON):
        host.epoch = epoch
        host.watch(10)
    assert [each.start for each in host.hours()] == [NOON + 20 * YEAR, 0, NOON]
    assert [each.start for each in history.load(host.tree.machine()).hours] == [NOON + 20 * YEAR, NOON]


def test_only_14_days_are_kept():
    past = History(tuple(Hour(n * HOUR, 1, 1, 0, 0) for n in range(KEPT_HOURS)))
    hours = past.with_hour(Hour(KEPT_HOURS * HOUR, 1, 1, 0, 0)).hours
    assert (len(hours), hours[0].start) == (14 * 24, HOUR)


@pytest.mark.parametrize(("old", "new", "kept"), [('"cpu":2', '"cpu":NaN', [3, 0.5]), ("]}\n", "", [0.5])])
def test_a_damaged_file_is_mended(host, capsys, old, new, kept):
    host.start(AGENT, (0.5, 0))
    text = history.as_text(History((Hour(NOON - 2 * HOUR, 2, 0, 0, 0), Hour(NOON - HOUR, 3, 0, 0, 0))))
    host.tree.write(history.PATH, text.replace(old, new))
    assert host.watch(20) == kept
    assert capsys.readouterr().out.count(history.PATH) == 1


def test_a_newer_releases_file_is_left_alone(host):
    host.tree.write(history.PATH, '{"version": 2}')
    with pytest.raises(Refusal, match="version 2"):
        host.watch(10)
    assert host.tree.read(history.PATH) == '{"version": 2}'


def test_reset_removes_it(host):
    host.watch(10)
    assert host.tree.path(history.PATH).exists()
    reset.run(Session(host.tree.machine()), {})
    assert not host.tree.path(history.PATH).parent.exists()
