"""With no variable for it, no reservation falls, whatever its form."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.planning.declared import earlier_values
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from ansible_collections.coresplit.aio.plugins.module_utils._core.declaration import Applied
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._system import record
from support.cases import audit
from support.kubelets import CONFIG, EXTRA, HEAD, KubeletHost, kubeadm_files

RECORDED = {"platform_cpus": "0-1", "vswitch_cpus": "", "isolated_cpus": "", "platform_memory": "1Gi"}


def running(tree, config="", extra=""):
    return KubeletHost(tree, kubeadm_files(config, extra)).start()


def planned(tree, **options):
    """Allocatable CPUs, the memory that is reserved in Mi, and the kubelet's step."""
    result = audit(tree.root, manage=["kubelet"], **options)
    figures = result["allocatable"]["planned"]
    step = next((step for step in result["steps"] if step["stage"] == "kubelet"), None)
    return figures["cpu"], (16 << 10) - 100 - (figures["memory_ki"] >> 10), step


def converged(host, options):
    record.save(host.machine, record.Record(Applied(options, {"platform": "0-1", "pods": "0-7"}, CpuSet(range(8)))))


@pytest.mark.parametrize(
    ("config", "extra", "cpus", "memory"),
    [
        ("", "", 6, 2048),
        ("systemReserved: {memory: 6Gi}\n", "", 6, 6144),
        ("", "--system-reserved=memory=300Mi", 6, 300),
        ("kubeReserved: {memory: 5Gi}\n", "--system-reserved=memory=1Gi", 6, 6144),
        ("kubeReserved: {memory: 256Mi, cpu: 100m}\n", "", 6, 256),
        ("systemReserved: {cpu: '4'}\n", "", 4, 2048),
        ("kubeReserved: {cpu: 1500m}\n", "--system-reserved=cpu=1", 4, 2048),
        ("cpuManagerPolicy: static\n", "--kube-reserved=cpu=3", 5, 2048),
        ("kubeReserved: {cpu: '3'}\nsystemReserved: {cpu: 1500m}\n", "", 2, 2048),
        ("", "--system-reserved=cpu=7500m", 0.5, 2048),
    ],
)
def test_the_default_is_for_a_kubelet_that_reserves_less_cpu_or_no_memory(tree, config, extra, cpus, memory):
    running(tree, config, extra)
    assert planned(tree)[:2] == (cpus, memory)


@pytest.mark.parametrize("amount", ["3000M", "2.5Gi", "1000000001", "1e9"])
@pytest.mark.parametrize("name", ["systemReserved", "kubeReserved"])
def test_memory_is_kept_in_any_spelling(tree, name, amount):
    running(tree, f"{name}: {{memory: '{amount}'}}\n", "--reserved-cpus=0-1")
    assert planned(tree)[2] is None


def test_a_larger_reservation_that_waits_for_a_restart_is_kept(tree):
    running(tree, extra="--reserved-cpus=0-1 --system-reserved=memory=1Gi")
    tree.write(EXTRA, "KUBELET_EXTRA_ARGS=--reserved-cpus=0-3 --system-reserved=memory=5Gi\n")
    assert planned(tree)[:2] == (4, 5120)


def test_what_was_raised_since_the_last_run_falls_only_by_a_variable(tree):
    converged(running(tree, extra="--reserved-cpus=0-3 --system-reserved=memory=5Gi"), RECORDED)
    assert planned(tree) == (4, 5120, None)

    cpus, memory, step = planned(tree, platform_cpus="0-1", platform_memory="1Gi")
    assert (cpus, memory) == (6, 1024)
    assert "reserved CPUs 0-1 (was 0-3), reserved memory 1Gi (was 5Gi)" in step["summary"]


def test_what_was_lowered_since_the_last_run_is_put_back(tree):
    converged(running(tree, extra="--reserved-cpus=0 --system-reserved=memory=100Mi"), RECORDED)
    assert planned(tree)[:2] == (6, 1024)


@pytest.mark.parametrize(
    ("reserved", "isolated", "options", "layout"),
    [
        ("0-5", "", {"vswitch_cores": 1}, ("0-3", "4-5", "")),
        ("0-5", "", {"isolated_cpus": "2-3"}, ("0-1,4-5", "", "2-3")),
        ("4-7", "4-7", {}, ("0-1", "", "4-7")),
        ("0-1,6-7", "6-7", {"platform_cores": 1}, ("0-1", "", "6-7")),
        ("0-5", "2-5", {"vswitch_cores": 1}, ("0-1", "2-3", "4-5")),
    ],
)
def test_a_function_that_is_unset_keeps_the_rest_of_the_reservation(tree, reserved, isolated, options, layout):
    running(tree, extra=f"--reserved-cpus={reserved}").tree.write("/sys/devices/system/cpu/isolated", isolated)
    found = audit(tree.root, plan=False, **options)["layout"]
    assert (found["platform"], found["vswitch"], found["isolated"]) == layout


def test_kube_reserved_above_the_declaration_is_said_to_stay(tree):
    running(tree, "kubeReserved: {memory: 3Gi}\n")
    _cpus, memory, step = planned(tree, platform_memory="1Gi")
    assert memory == 3072
    assert "more than the platform memory of 1Gi" in step["warnings"][0]


def test_a_staged_flag_takes_up_what_kubeadm_brings_later(tree):
    host = running(tree, extra="--reserved-cpus=0-1 --system-reserved=memory=1Gi")
    converged(host, RECORDED)
    tree.write(CONFIG, HEAD + "systemReserved: {memory: 512Mi, ephemeral-storage: 2Gi, pid: '1000'}\n")
    assert audit(tree.root)["findings"]["setting-overridden"]["severity"] == "warning"

    host.run(**planned(tree)[2]["args"])

    assert host.kubelet.settings.mapping("systemReserved") == {
        "memory": "1Gi",
        "ephemeral-storage": "2Gi",
        "pid": "1000",
    }
    assert audit(tree.root)["findings"]["setting-overridden"]["severity"] == "info"
    assert planned(tree)[2] is None


def test_the_topology_label_sets_the_policy_unless_a_variable_does(tree):
    running(tree)
    labels = {"kube-topology-mgr-policy": "restricted"}
    assert planned(tree, labels=labels)[2]["args"]["topology_manager_policy"] == "restricted"
    assert planned(tree, labels=labels, topology_manager_policy="none")[2]["args"]["topology_manager_policy"] == "none"


def test_the_managers_go_back_to_what_the_host_had(tree):
    host = running(tree, "topologyManagerPolicy: best-effort\ncpuManagerPolicy: static\n", "--reserved-cpus=0-1")
    options = {"cpu_manager_policy_options": {"full-pcpus-only": True}, "topology_manager_policy": "restricted"}
    converged(host, options)
    host.run(**options)

    earlier = earlier_values(observe(host.machine), record.load(host.machine))

    assert earlier["cpu_manager_policy_options"] == {"full-pcpus-only": False}
    assert (earlier["topology_manager_policy"], earlier["memory_manager_policy"]) == ("best-effort", "none")
