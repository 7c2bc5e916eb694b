"""Pools on a host that runs its own control plane. The tests share the guest and run in file order."""

from lab import kubeadm, pools
from support.guests import eventually
from support.pools import PLATFORM

FLOATING = {"coresplit_platform_cores": 1, "coresplit_platform_memory": "512Mi"}
POOLS = {**FLOATING, "coresplit_pod_placement": "pools", "coresplit_allow": ["kubelet_restart", "pod_disruption"]}


def assert_placed(guest, platform, application, before):
    seen = guest.witness()
    assert seen.pod_cpus == {**dict.fromkeys(kubeadm.PODS, platform), "web": application}
    assert seen.container_pids == before
    eventually(lambda: kubeadm.get(guest, "readyz"), "ok")


def test_the_split_is_staged(guest, controller):
    kubeadm.leave_cluster(guest)

    assert "staged" in controller.run("converge", FLOATING).succeeded().output


def test_kubeadm_init_takes_it_up(guest):
    assert "initialized successfully" in kubeadm.init(guest)

    assert kubeadm.allocatable(guest).cpu == 6
    seen = guest.witness()
    assert set(seen.pods) == set(kubeadm.PODS)
    assert set(seen.daemon_cpus.values()) == {PLATFORM}


def test_the_control_plane_moves_to_the_platform_cores(guest, controller):
    pools.start(guest, {"shop/web": "static"})
    before = guest.witness().container_pids

    controller.run("converge", POOLS).succeeded()

    assert_placed(guest, PLATFORM, "2-7", before)


def test_it_follows_a_larger_platform(guest, controller):
    before = guest.witness().container_pids

    controller.run("converge", {**POOLS, "coresplit_platform_cores": 2}).succeeded()

    assert_placed(guest, "0-3", "4-7", before)
    eventually(lambda: kubeadm.allocatable(guest).cpu, 4)
