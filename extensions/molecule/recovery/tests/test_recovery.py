"""What a kubelet restart could harm, and a power cut in the middle of one. The tests run in file order."""

import json

from lab import faults
from lab.waiting import wait_until
from support.guests import DISRUPT, MEMORY, assert_allocatable, failure

JOURNAL = "/var/lib/coresplit/kubelet-journal.json"
MANAGERS = {
    **MEMORY,
    **DISRUPT,
    "coresplit_manage": ["kubelet"],
    "coresplit_platform_cores": 1,
    "coresplit_topology_manager_policy": "best-effort",
    "coresplit_memory_manager_policy": "static",
    "coresplit_kubelet_timeout": 200,
}
STATIC = {"reserved_cpus": "0-1", "cpu_manager_policy": "static"}


def checkpoint(guest, manager):
    return json.loads(guest.read(f"/var/lib/kubelet/{manager}_manager_state"))


def test_a_service_that_does_not_exist_is_refused(guest, controller):
    before = guest.fingerprint()
    paths = {"service": "node-agent.service", "config_file": faults.KUBELET_CONFIG}

    result = controller.module("kubelet_reserved", {"reserved_cpus": "0-1", **paths})

    assert result["failed"]
    assert "node-agent.service" in result["msg"]
    assert guest.fingerprint().changes_since(before) == {}


def test_a_frozen_runtime_keeps_the_kubelet_from_being_restarted(guest, controller):
    before = guest.witness().kubelet
    guest.run("systemctl kill --kill-whom main --signal STOP containerd")

    message = failure(controller.run("converge", MANAGERS))
    guest.run("systemctl kill --kill-whom main --signal CONT containerd")

    assert "does not answer" in message
    assert guest.witness().kubelet == before


def test_the_static_policy_names_the_pods_that_it_pins(guest, controller):
    result = controller.module("kubelet_reserved", STATIC, check=True)

    assert {pod["name"]: pod["reason"] for pod in result["affected_pods"]}["guaranteed"] == "moved"


def test_whole_cores_only_needs_consent_for_the_pod_that_it_would_fail(guest, controller):
    before = guest.witness()

    result = controller.module("kubelet_reserved", {**STATIC, "cpu_manager_policy_options": {"full-pcpus-only": True}})

    assert result["failed"]
    assert "pod_disruption" in result["msg"]
    assert "guaranteed (will not fit" in result["msg"]
    assert (guest.witness().kubelet, guest.witness().container_pids) == (before.kubelet, before.container_pids)


def test_the_managers_take_one_restart(guest, controller):
    controller.run("converge", MANAGERS).succeeded()

    flags = guest.read(f"/proc/{guest.witness().kubelet.pid}/cmdline").split("\0")
    assert {"--topology-manager-policy=best-effort", "--reserved-memory=0:memory=612Mi"} <= set(flags)
    assert checkpoint(guest, "memory")["policyName"] == "Static"
    assert guest.run("journalctl --quiet --unit kubelet --grep 'Stopping kubelet'").stdout.count("Stopping") == 1
    assert_allocatable(guest, 6)


def test_an_offline_cpu_is_named_and_allocatable_is_the_nodes(guest, controller):
    guest.run("chcpu --disable 7")
    info = controller.module("cpu_split_info", {"plan": False})
    guest.run("chcpu --enable 7")

    assert {each["id"]: each["severity"] for each in info["findings"]}["cpu-offline"] == "warning"
    assert info["allocatable"]["current"]["cpu"] == guest.allocatable().cpu == 6


def test_after_a_power_cut_in_a_change_the_node_comes_back_by_itself(guest, controller):
    """The cut comes between writing `static` and clearing the checkpoint. The memory totals shift at that boot, too."""
    old_flags, pods = guest.read(faults.KUBELET_DEFAULTS), set(guest.witness().pods)
    guest.write("/etc/sysctl.d/huge.conf", "vm.nr_hugepages = 16\n")
    faults.hang_before_stopping_kubelet(guest)
    job = controller.start("converge", {**MANAGERS, "coresplit_cpu_manager_policy": "static"})
    wait_until(lambda: guest.host.file(faults.HANGING).exists, "the change to reach its restart", interval=1)
    assert "--cpu-manager-policy=static" in guest.read(faults.KUBELET_DEFAULTS)
    assert checkpoint(guest, "cpu")["policyName"] == "none"

    guest.cut_power()
    job.kill()

    wait_until(lambda: pods <= set(guest.witness().pods), "the pods", timeout=400, interval=4)
    assert guest.read(faults.KUBELET_DEFAULTS) == old_flags
    assert (checkpoint(guest, "cpu")["policyName"], guest.witness().kubelet.restarts) == ("none", 0)
    assert not guest.host.file(JOURNAL).exists
    log = guest.run("journalctl --boot --quiet --output cat --unit coresplit-recover").stdout
    assert "Undid a kubelet change that was interrupted" in log
    assert "would reject /var/lib/kubelet/memory_manager_state" in log
