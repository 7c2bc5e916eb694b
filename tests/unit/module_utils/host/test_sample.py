import os
import sys
import time

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Bandwidth
from ansible_collections.coresplit.aio.plugins.module_utils._host import sampling as sample
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from support.pods import PodTree


@pytest.fixture
def watched(tree):
    pods = PodTree(tree.cpus())
    web = pods.add("web", quota=50_000, periods=100, throttled=10)
    machine = tree.machine()
    host = observe(machine)
    # Paths stay inside the tree, although it now claims to be live.
    machine.live, machine.locate = True, lambda path: str(tree.path(path))
    return machine, host, pods, web


def test_a_copy_is_not_sampled(tree):
    assert sample.take_sample(tree.machine(), 600, observe(tree.cpus().machine())) is None


def test_throttling_is_the_rise_of_the_counters_and_needs_no_psutil(watched, monkeypatch):
    machine, host, pods, web = watched
    monkeypatch.setitem(sys.modules, "psutil", None)
    monkeypatch.setattr(time, "sleep", lambda _: pods.cgroup(web.cgroup, quota=50_000, periods=150, throttled=35))
    taken = sample.take_sample(machine, 5, host)
    assert taken.throttling[web.cgroup] == Bandwidth(50_000, 100_000, 50, 25, 25_000)
    assert taken.load is None


def test_a_busy_process_is_among_the_consumers(watched, monkeypatch):
    def spin(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    machine, host, _, _ = watched
    monkeypatch.setattr(time, "sleep", spin)
    load = sample.take_sample(machine, 0.1, host).load
    assert os.getpid() in [consumer.pid for consumer in load.consumers]
    assert load.busy
