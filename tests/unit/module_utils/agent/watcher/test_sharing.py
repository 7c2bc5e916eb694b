"""The daemons' share, against a model of how the scheduler divides two platform CPUs."""

import re
import subprocess
from collections import Counter

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.share.sides import Meter, find_sides
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.placement.watcher import settings
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet

DAEMONS, EXEMPT = "/system.slice", "/system.slice/ovs.service"
WEIGHT = f"/sys/fs/cgroup{DAEMONS}/cpu.weight"
APPLICATIONS_IDLE, APPLICATIONS_BUSY = 2422, 4  # What the pods then weigh on the platform CPUs.


class Platform:
    def __init__(self, host, has_pressure):
        self.host, self._has_pressure = host, has_pressure
        self._pod = host.machine.add("kube-system/etcd").cgroup
        self._used, self._waited, self._ticks = Counter(), Counter(), Counter()
        host.tree.cgroup(EXEMPT, {"cpuset.cpus.effective": "0-7", "cgroup.events": "populated 1"})
        host.record("daemons", "pods", pod_placement="pools", watch=False)
        self.run(1, APPLICATIONS_IDLE, 0, 0)

    def run(self, seconds, pods_weight, daemons_want=2.0, pods_want=2.0):
        """Returns the daemons' share of the platform in each second."""
        shares = []
        for _ in range(seconds):
            weight = self.host.machine.number(WEIGHT)
            fair = 2 * weight / (weight + pods_weight)
            daemons = min(daemons_want, max(fair, 2 - pods_want))
            pods = min(pods_want, 2 - daemons)
            self._used.update({DAEMONS: daemons + 1, EXEMPT: 1, self._pod: pods})  # A poll thread spins elsewhere.
            self._ticks.update(busy=50 * (daemons + pods), idle=50 * (2 - daemons - pods))
            self._write({DAEMONS: daemons < daemons_want - 1e-9, self._pod: pods < pods_want - 1e-9})
            self.host.now += 1
            self.host.run()
            shares.append(daemons / 2)
        return shares

    def _write(self, waits):
        tree, ticks = self.host.tree, f"{int(self._ticks['busy'])} 0 0 {int(self._ticks['idle'])} 0 0 0 0 0 0"
        tree.write("/proc/stat", f"cpu  1 1 1 1 1\ncpu0 {ticks}\ncpu1 {ticks}\ncpu10 0 0 0 999 0\nintr 5\n")
        for path, seconds in self._used.items():
            tree.cgroup(path, {"cpu.stat": f"usage_usec {int(seconds * 1e6)}"})
        self._waited.update(waits)
        for tid, (path, is_waiting) in enumerate(waits.items(), 1 << 23):
            if self._has_pressure:
                tree.cgroup(path, {"cpu.pressure": f"some avg10=0.00 total={self._waited[path] * 10**6}"})
            tree.cgroup(path, {"cgroup.threads": tid})
            tree.write(f"/proc/{tid}/task/{tid}/stat", f"{tid} (a) R) {'R' if is_waiting else 'S'} 1")


@pytest.fixture(params=[True, False], ids=["pressure", "no pressure"])
def platform(host, request):
    return Platform(host, request.param)


@pytest.mark.parametrize(
    "weights",
    [(APPLICATIONS_IDLE, APPLICATIONS_BUSY), (APPLICATIONS_BUSY, APPLICATIONS_IDLE), (10000, 1, 300)],
)
def test_within_ten_seconds_each_side_has_a_third_and_keeps_it(platform, weights):
    for weight in weights:
        settled = platform.run(30, weight)[10:]
        assert len(set(settled)) == 1
        assert 1 / 3 <= settled[0] <= 2 / 3


@pytest.mark.parametrize("wants", [(2, 0.02), (0.02, 2), (0.7, 0.7)])
def test_nothing_is_steered_while_nobody_starves(platform, wants):
    platform.run(30, 100, *wants)
    assert platform.host.machine.number(WEIGHT) == 100


def test_a_scope_counts_as_a_daemon_from_the_moment_that_it_is_confined(host):
    scope = host.unit("/system.slice/job.scope")
    host.machine.add("kube-system/etcd")
    host.tree.cgroup(scope, {"cgroup.events": "populated 1"})
    host.run()

    def use(microseconds):
        for path in (DAEMONS, scope):
            host.tree.cgroup(path, {"cpu.stat": f"usage_usec {microseconds}"})

    use(0)
    meter = Meter(host.machine, find_sides(host.machine, CpuSet.parse("0-1"), ["/kubepods.slice"]), 0)
    use(10**6)
    assert meter.sample(1).daemons == 0
    host.tree.cgroup(scope, {"cpuset.cpus.effective": "0-1"})
    use(2 * 10**6)
    assert meter.sample(2).daemons == 1


def test_only_the_busy_slice_is_lowered(platform):
    platform.run(15, APPLICATIONS_BUSY)
    weights = [platform.host.machine.number(f"/sys/fs/cgroup/{top}/cpu.weight") for top in ("user.slice", "init.scope")]
    assert weights == [100, 100]


def test_the_weight_is_back_a_second_after_a_reload(platform):
    settled = platform.run(15, APPLICATIONS_BUSY)[-1]
    platform.host.tree.write(WEIGHT, 100)
    assert platform.run(5, APPLICATIONS_BUSY)[1:] == [settled] * 4


@pytest.mark.parametrize("wants", [(0.1, 0.1), (2, 0)], ids=["the platform is calm", "the pod is idle"])
def test_the_operators_own_weight_comes_back(platform, wants):
    platform.run(15, APPLICATIONS_BUSY)
    platform.host.tree.write(WEIGHT, 300)
    platform.run(15, APPLICATIONS_BUSY)
    platform.run(30, APPLICATIONS_BUSY, *wants)
    assert (platform.host.machine.number(WEIGHT), platform.host.machine.exists(settings.OWN_WEIGHTS)) == (300, False)


def test_a_watcher_that_stops_puts_the_weight_back(platform, monkeypatch):
    platform.run(15, APPLICATIONS_BUSY)
    watcher = platform.host.watcher
    watcher.close()
    monkeypatch.setattr(watcher, "close", lambda: None)
    assert platform.host.machine.number(WEIGHT) == 100


def test_the_unit_of_a_killed_watcher_puts_the_weight_back(platform):
    platform.run(15, APPLICATIONS_BUSY)
    tree = platform.host.tree
    assert platform.host.machine.number(WEIGHT) < 10
    tree.write("/weights", tree.read(settings.OWN_WEIGHTS).replace(" /sys", f" {tree.root}/sys"))
    script = re.search("ExecStopPost=-/bin/sh -c '(.*)'", settings.unit().text)[1].replace("$$", "$")

    subprocess.run(["sh", "-c", script.replace(settings.OWN_WEIGHTS, str(tree.path("/weights")))], check=True)

    assert platform.host.machine.number(WEIGHT) == 100
