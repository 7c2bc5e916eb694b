import json
import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._agent.watcher.schedule import NEVER
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Failure
from ansible_collections.coresplit.aio.plugins.module_utils._system import lock, record
from support.kubelets import CHECKPOINT
from support.slices import run_cpusets


def test_it_sleeps_until_a_pod_appears_and_then_places_it(host):
    assert host.run() == NEVER
    pods = [host.machine.add(title) for title in ("kube-system/dns", "ran/du-0", "shop/web")]

    host.run()

    assert [host.machine.effective(pod.cgroups["app"]) for pod in pods] == ["0-1", "6-7", "2-5"]
    assert sorted(host.log()) == ["Placed pod kube-system/dns on CPUs 0-1.", "Placed pod ran/du-0 on CPUs 6-7."]


def test_after_a_reboot_the_cgroup_alone_wakes_it(host):
    dns = host.machine.add("kube-system/dns")
    shutil.rmtree(host.tree.path("/sys/fs/cgroup/kubepods.slice"))
    shutil.rmtree(host.tree.path("/run/systemd/transient"))
    host.run()

    host.machine.add("kube-system/dns")
    host.run()

    assert host.machine.effective(dns.cgroup) == "0-1"


def test_a_pod_whose_events_were_lost_to_an_overflow_is_placed(host):
    host.run()
    names = [host.tree.path(f"{record.FOLDER}/{name}") for name in "ab"]
    names[0].touch()
    for turn in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.rename(names[turn % 2], names[1 - turn % 2])
    dns = host.machine.add("kube-system/dns")

    host.run()

    assert host.machine.effective(dns.cgroup) == "0-1"


@pytest.mark.parametrize(("key", "entry"), [("entries", {"app": "2"}), ("podEntries", {"cpuSet": "2"})])
def test_a_pod_with_exclusive_cpus_is_left_where_the_kubelet_put_it(host, key, entry):
    whole = host.machine.add("kube-system/whole", "Guaranteed", containers={"app": {"cpus": "2"}})
    host.tree.write(CHECKPOINT, json.dumps({"policyName": "static", key: {whole.uid: entry}}))
    host.run()
    assert (host.machine.effective(whole.cgroups["app"]), host.log()) == ("2", [])


def test_a_pod_of_two_pools_stays_and_is_logged_once(host):
    both = host.machine.add("kube-system/du-0")
    host.run()
    host.machine.add("shop/web")
    host.run()
    (line,) = host.log()
    assert line.startswith("Pod kube-system/du-0 matches")
    assert host.machine.effective(both.cgroup) == "2-5"


def test_it_stands_back_for_a_run_and_then_follows_the_runs_pools(host, monkeypatch):
    dns = host.machine.add("kube-system/dns")
    with monkeypatch.context() as patch:
        patch.setattr(lock, "is_held", lambda machine: True)
        assert host.run() == 0.5
        assert host.machine.effective(dns.cgroup) == "2-5"
    run_cpusets(host.machine, {"workload": "pods", "cpus": "2-5", "pools": {"shop": "0-1"}})
    web = host.machine.add("shop/web")

    host.run(0.5)

    assert [host.machine.effective(pod.cgroup) for pod in (dns, web)] == ["2-5", "0-1"]


def test_a_pod_that_systemd_refuses_is_tried_again_and_delays_no_other(host):
    pods = [host.machine.add(f"kube-system/{name}") for name in "abc"]
    systemctl = host.machine.respond

    def refuse_one(command):
        if pods[1].cgroup.endswith(command[-2]):
            raise Failure("Connection timed out")
        return systemctl(command)

    host.machine.respond = refuse_one
    assert host.run() == 5
    assert [host.machine.effective(pod.cgroup) for pod in pods] == ["0-1", "2-5", "0-1"]
    host.machine.respond = systemctl
    host.run(5)
    assert host.machine.effective(pods[1].cgroup) == "0-1"


def test_with_watch_off_it_only_places_pods(host):
    host.record("daemons", "irqs", pod_placement="pools", watch=False)
    scope, dns = host.unit("/system.slice/job.scope"), host.machine.add("kube-system/dns")

    assert (host.run(3600), host.calls()) == (NEVER, [])
    assert [host.machine.effective(path) for path in (dns.cgroup, scope)] == ["0-1", "0-7"]
