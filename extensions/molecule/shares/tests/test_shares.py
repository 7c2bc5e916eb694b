"""A busy platform pod and a busy daemon share the platform CPUs, on the weights of a host with 62 allocatable CPUs."""

from contextlib import nullcontext

import pytest
from lab import pools
from lab.waiting import wait_until

SPIN = "while :; do :; done"
LEAST_SHARE = 0.2
WINDOW_SECONDS = 10


@pytest.fixture(scope="module")
def cgroups(guest, controller):
    """Those of the pod and the daemon. Each has a worker for each platform CPU."""
    pools.submit(guest, "shop/web", "burstable", pools.stopped_workers(4))
    pools.start(guest, {"kube-system/etcd": "small"}, pools.stopped_workers(2))
    pools.reports(guest, ["web"])
    controller.run("converge", {**pools.DECLARATION, "coresplit_isolated_cpus": "4-7"}).succeeded()
    guest.wait_for_boot_service()
    seen = guest.witness().pods
    # What the kubelet gives its root there, and an application that requests 60 CPUs.
    for unit, weight in {"kubepods.slice": 2422, seen["web"].cgroup.rpartition("/")[2]: 2344}.items():
        guest.run(f"systemctl set-property --runtime {unit} CPUWeight={weight}")
    return seen["etcd"].cgroup, "/system.slice/hog.service"


def shares(guest, cgroups):
    read = f"head -qn1 {' '.join(f'/sys/fs/cgroup{path}/cpu.stat' for path in cgroups)}; cat /proc/uptime"
    words = guest.run(f"{read}; sleep {WINDOW_SECONDS}; {read}").stdout.split()
    (pod, daemon, start), (pod_after, daemon_after, end) = ([float(words[n + at]) for at in (1, 3, 4)] for n in (0, 6))
    available = 2 * (end - start) * 1e6
    return (pod_after - pod) / available, (daemon_after - daemon) / available


@pytest.mark.parametrize("applications", ["idle", "busy", "idle again"])
def test_each_gets_a_fifth(cgroups, guest, applications):
    guest.run(f"systemd-run --unit=hog sh -c '{SPIN} & {SPIN}'")
    windows = []

    def is_fair_twice():
        windows.append(shares(guest, cgroups))
        print("pod {:.0%}, daemon {:.0%}".format(*windows[-1]))
        return len(windows) > 1 and min(*windows[-1], *windows[-2]) >= LEAST_SHARE

    try:
        with pools.working(guest, "etcd"), pools.working(guest, "web") if applications == "busy" else nullcontext():
            wait_until(is_fair_twice, "fair shares", timeout=6 * WINDOW_SECONDS)
    finally:
        guest.run("systemctl stop hog")
