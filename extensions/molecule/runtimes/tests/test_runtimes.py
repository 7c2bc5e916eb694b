"""containerd 2, with one pod under runc and one under crun, and Podman beside it. The tests run in file order."""

import pytest
from lab import runtimes
from lab.witness import cpus
from support.guests import DISRUPT, eventually

PODS = {"runc": 30000, "crun": 40000}
DAEMONS = {"cgroups": [{"workload": "daemons", "cpus": "0-1", "exempt_units": []}]}


@pytest.fixture(scope="module")
def cgroups(guest, controller):
    """By pod: its slice, its container's scope, and under crun the cgroup that crun nests in that."""
    runtimes.use_containerd_2(guest)
    guest.create_pod("runc", requests={"cpu": "100m"}, limits={"cpu": "300m"})
    runtimes.use_crun(guest)
    guest.create_pod("crun", requests={"cpu": "100m"}, limits={"cpu": "400m"})
    static = {"reserved_cpus": "0-1", "cpu_manager_policy": "static", "allow": DISRUPT["coresplit_allow"]}
    assert not controller.module("kubelet_reserved", static)["failed"]
    assert " 2." in guest.run("containerd --version").stdout
    pods = guest.witness().pods
    runc, crun = (pods[name].containers["main"].cgroup for name in PODS)
    assert crun.endswith(".scope/container")
    scope = crun.removesuffix("/container")
    return {"runc": [pods["runc"].cgroup, runc], "crun": [scope.rpartition("/")[0], scope, crun]}


def quotas(guest, cgroups):
    """Microseconds a period, or None."""

    def read(paths):
        lines = guest.run("cat " + " ".join(f"/sys/fs/cgroup{path}/cpu.max" for path in paths)).stdout.splitlines()
        return [None if line.startswith("max") else int(line.split()[0]) for line in lines]

    return {pod: read(paths) for pod, paths in cgroups.items()}


def set_quota(controller, state):
    result = controller.module("cfs_quota", {"names": list(PODS), "state": state})
    assert not result["failed"], result
    return result["changed"]


def reload_and_apply(guest, cgroups):
    """systemd writes a unit's cgroup again when one of its properties is next set."""
    units = [path.rpartition("/")[2] for paths in cgroups.values() for path in paths[:2]]
    guest.run(
        "systemctl daemon-reload" + "".join(f" && systemctl set-property --runtime {u} TasksMax=500" for u in units)
    )


def wait_for_shared_pool(guest, size):
    def sizes():
        seen = guest.witness().pod_cpus
        return {len(cpus(seen[pod])) for pod in PODS}

    eventually(sizes, {size})


def test_quota_is_lifted_at_every_level_and_stays_so_through_a_reload(cgroups, guest, controller):
    wait_for_shared_pool(guest, 7)
    assert quotas(guest, cgroups) == {"runc": [30000] * 2, "crun": [40000] * 3}

    assert set_quota(controller, "lifted")

    assert quotas(guest, cgroups) == {"runc": [None] * 2, "crun": [None] * 3}
    reload_and_apply(guest, cgroups)
    assert quotas(guest, cgroups) == {"runc": [None] * 2, "crun": [None] * 3}


def test_it_stays_lifted_through_the_cpu_managers_update(cgroups, guest, controller):
    guest.create_pod("second", limits={"cpu": "1", "memory": "32Mi"})
    wait_for_shared_pool(guest, 6)
    reload_and_apply(guest, cgroups)

    found = quotas(guest, cgroups)
    # This crun cannot send systemd "no quota", so its scope gets one that no host can use.
    assert (found["crun"].pop(1) or 10**10) > 8192 * 100000
    assert found == {"runc": [None] * 2, "crun": [None] * 2}
    assert not set_quota(controller, "lifted")
    assert guest.pod("crun")["status"]["containerStatuses"][0]["resources"]["limits"] == {"cpu": "400m"}


def test_quota_is_put_back_and_stays_through_both(cgroups, guest, controller):
    assert set_quota(controller, "enforced")
    assert quotas(guest, cgroups) == {"runc": [30000] * 2, "crun": [40000] * 3}

    guest.create_pod("third", limits={"cpu": "1", "memory": "32Mi"})
    wait_for_shared_pool(guest, 5)
    reload_and_apply(guest, cgroups)

    assert quotas(guest, cgroups) == {"runc": [30000] * 2, "crun": [40000] * 3}


def test_a_podman_container_is_a_daemon_and_machine_slice_stays_open_for_vms(cgroups, guest, controller):
    def cpus_of(pid):
        return guest.run(f"taskset --cpu-list --pid {pid}").stdout.split()[-1]

    runtimes.install_podman(guest)
    first = runtimes.run_podman_container(guest, "first")
    assert "/machine.slice/libpod-" in guest.read(f"/proc/{first}/cgroup")
    assert controller.module("cpu_split_info", {"plan": False})["usage"]["vms"] == ""

    assert controller.module("cgroup_cpuset", DAEMONS)["changed"]

    second = runtimes.run_podman_container(guest, "second")
    assert (cpus_of(first), cpus_of(second)) == ("0,1", "0,1")
    assert guest.read("/sys/fs/cgroup/machine.slice/cpuset.cpus.effective") == "0-7\n"
