import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._engine.audit import checks
from support import cases
from support.cases import audit, unchecked_ids
from support.pods import PodTree

CASE_2 = {"platform_cores": 2, "vswitch_cores": 2, "platform_memory": "16500Mi"}


def test_trapped_pods(tree):
    found = audit(cases.trapped_pods(tree).root)["findings"]
    assert {name for name in found if found[name]["severity"] == "error"} == {
        "pods-confined-to-platform",
        "daemons-off-platform",
    }
    assert found["pods-confined-to-platform"]["evidence"] == [
        "/sys/fs/cgroup/cpuset/k8s-infra/cpuset.cpus is 0-1, which gives CPUs 0-1 to default/web"
    ]
    assert found["daemons-off-platform"]["evidence"] == ["uwsgi (PID 950) in /docker/abc may run on CPUs 0-7"]


def test_the_same_pods_are_right_on_a_compute_host(tree):
    found = audit(cases.trapped_pods(tree).root, labels={"openstack-compute-node": "enabled"})["findings"]
    assert [name for name in found if found[name]["severity"] == "error"] == ["daemons-off-platform"]
    # Only the pods' parent is to widen, since a kubelet cannot set its limits under a narrow one.
    assert found["pods-change-pending"]["evidence"][0] == "cpuset /k8s-infra would become 0-7"


@pytest.mark.parametrize(
    ("hierarchy", "path"), [("", "/kubepods.slice"), ("cpuset", "/k8s-infra/kubepods"), ("cpuset", "/k8s-infra")]
)
def test_one_narrow_cpuset_is_enough(tree, hierarchy, path):
    tree.cpus().cgroup(path, {"cpuset.cpus": "0-1"}, hierarchy).cgroup(
        "/system.slice", {"cpuset.cpus": "0-7"}, hierarchy
    )
    assert list(audit(tree.root)["findings"]) == ["pods-confined-to-platform", "daemons-off-platform"]


def test_a_bare_topology_passes_nothing(tree):
    pools = {"pod_placement": "pools", "isolated_cpus": "6-7", "isolated_pods": ["ran"], "live_isolation": ["isolated"]}
    quiet = {"quiet_kernel": True, "power": {"isolated": {"resume_latency_us": 0}}, "nic_queues": {"eth0": 2}}
    result = audit(tree.cpus().root, **pools, **quiet)
    assert not result["findings"]
    needing_no_more = {
        "cpu-offline",
        "pools-not-in-effect",
        "live-isolation-idle",
        "quiet-kernel-rival",
        "nic-queues-rival",
    }
    undeclared = {"hugepages-differ", "ovs-pmd-mask-differs", "vswitch-far-from-nic", "reboot-pending"}
    assert {check.id for check in checks()} - unchecked_ids(result) == needing_no_more | undeclared


@pytest.mark.parametrize(
    ("flags", "pages", "lines"),
    [
        (
            "--cpu-manager-policy=none",
            60,
            {
                "cpu-not-reserved": "Allocatable is 36 CPUs, and should be 32",
                "memory-not-reserved": "Allocatable memory is 34511484Ki, and should be 17615484Ki",
            },
        ),
        (cases.RESERVING, 70, {"cpu-not-reserved": "Allocatable is 34 CPUs, and should be 32"}),
    ],
    ids=["controller-0", "controller-1"],
)
def test_wrong_allocatable(tree, flags, pages, lines):
    found = audit(cases.wrong_allocatable(tree, flags, pages).root, **CASE_2)["findings"]
    assert {name: found[name]["evidence"][-1] for name in found if found[name]["severity"] == "error"} == lines


def test_the_right_reservation_names_the_pod_that_will_not_fit(tree):
    PodTree(tree, cpus="0-35").add("db", qos="Guaranteed", millicores=1000, quota=100000, memory=20 << 30)
    found = audit(cases.wrong_allocatable(tree, "--cpu-manager-policy=none", 60).root, **CASE_2)["findings"]
    assert found["pods-will-not-fit"]["evidence"][0].startswith("default/db (will not fit")


def test_quota_that_stays_on(tree):
    found = audit(cases.quota_that_stays_on(tree).root, cfs_quota="disabled")["findings"]
    (line,) = found["cfs-quota-still-enforced"]["evidence"]
    assert line.startswith("shop/limited: cpu.cfs_quota_us is 100000, throttled in 300 of 900 periods, in /kubepods")
    missing = found["cfs-quota-setting-missing"]
    assert missing["evidence"] == [
        "No file or flag of the kubelet sets cpuCFSQuota",
        "/etc/kubernetes/kubelet.conf has cpuCfsQuota, which is ignored",
    ]
    manifest = yaml.safe_load(missing["fix"].partition("<<'EOF'")[2].removesuffix("EOF"))
    assert manifest["spec"]["kubeletConfig"]["cpuCFSQuota"] is False


def test_the_misspelt_key_shows_with_no_declaration(tree):
    assert "setting-misspelt" in audit(cases.quota_that_stays_on(tree).root)["findings"]
