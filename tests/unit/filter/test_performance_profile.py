import os
import tarfile
from pathlib import Path

import jinja2
import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible_collections.coresplit.aio.plugins.filter.performance_profile import from_performance_profile
from ansible_collections.coresplit.aio.plugins.module_utils._core.cpuset import CpuSet
from support.boot_loaders import Debian
from support.cases import audit, capture, kubeadm
from support.low_latency import set_pages
from support.playbooks import CHECKOUT
from support.pods import PodTree
from support.quiet import CPUS, INTEL, power_files

# Every field of OpenShift's RAN DU reference, the optional ones too, filled in for a host with two sockets and 80 CPUs.
RAN_DU = """\
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata:
  name: du
  annotations:
    ran.openshift.io/reference-configuration: ran-du.redhat.com
    kubeletconfig.experimental: '{"systemReserved": {"memory": "11Gi"}}'
spec:
  cpu: {reserved: "0-1,40-41", isolated: "2-39,42-79"}
  hardwareTuning: {reservedCpuFreq: 2800000, isolatedCpuFreq: 2500000}
  hugepages:
    defaultHugepagesSize: 1G
    pages: [{size: 1G, count: 32, node: 0}]
  numa: {topologyPolicy: restricted}
  net: {userLevelNetworking: false}
  globallyDisableIrqLoadBalancing: false
  realTimeKernel: {enabled: true}
  kernelPageSize: 4k
  workloadHints: {realTime: true, highPowerConsumption: false, perPodPowerManagement: false}
  additionalKernelArgs:
    [rcupdate.rcu_normal_after_boot=0, efi=runtime, vfio_pci.enable_sriov=1, vfio_pci.disable_idle_d3=1,
     module_blacklist=irdma]
  nodeSelector: {node-role.kubernetes.io/master: ""}
  machineConfigPoolSelector: {pools.operator.machineconfiguration.openshift.io/master: ""}
"""
FAST = {"governor": "performance", "resume_latency_us": 3}


def converted(annotations=None, **spec):
    spec = {**spec, "cpu": {"reserved": "0-1", "isolated": "2-7", **spec.get("cpu", {})}}
    spec.setdefault("workloadHints", {"realTime": False})
    profile = {"kind": "PerformanceProfile", "metadata": {"annotations": annotations}, "spec": spec}
    return parts(from_performance_profile(profile))


def parts(result):
    options = {name.removeprefix("coresplit_"): value for name, value in result["variables"].items()}
    return options, [each["field"].removeprefix("spec.") for each in result["not_carried"]]


def test_the_ran_du_reference_converts():
    options, left = parts(from_performance_profile(RAN_DU))
    assert options == {
        "platform_cpus": "0-1,40-41",
        "platform_memory": "11764Mi",
        "cpu_manager_policy": "static",
        "topology_manager_policy": "restricted",
        "memory_manager_policy": "static",
        "hugepages": {"1Gi": {"0": 32}},
        "power": {"platform": {**FAST, "max_mhz": 2800}, "application": {**FAST, "max_mhz": 2500}},
        "quiet_kernel": True,
        "boot_isolation": ["application"],
        "boot_arguments": [
            *("intel_iommu=on", "iommu=pt", "skew_tick=1", "default_hugepagesz=1G"),
            *yaml.safe_load(RAN_DU)["spec"]["additionalKernelArgs"],
        ],
    }
    assert sorted(left) == [
        *("globallyDisableIrqLoadBalancing", "machineConfigPoolSelector", "nodeSelector"),
        *("realTimeKernel.enabled", "workloadHints.realTime"),
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("balancing", ["", "balanceIsolated: false, "], ids=["balanced", "unbalanced"])
def test_it_plans_on_a_two_socket_capture_with_room_for_a_du(tree, tmp_path, balancing):
    """The CPUs are a real machine's where those are at hand, and otherwise numbered as on that machine."""
    if folder := os.environ.get("CORESPLIT_TOPOLOGIES"):
        with tarfile.open(Path(folder) / "x86-2socket-80cpu.tar.xz") as archive:
            archive.extractall(tree.root)
    else:
        tree.write(f"{CPUS}/online", "0-79\n")
        for cpu in range(80):
            tree.write(f"{CPUS}/cpu{cpu}/topology/thread_siblings_list", f"{cpu % 40},{cpu % 40 + 40}\n")
        for node in (0, 1):
            tree.write(f"/sys/devices/system/node/node{node}/cpulist", CpuSet(range(node, 80, 2)))
    PodTree(power_files(tree, INTEL, 80).memory(128 << 20), cpus="0-79")
    for node in (0, 1):
        tree.write(f"/sys/devices/system/node/node{node}/meminfo", f"Node {node} MemTotal: {64 << 20} kB\n")
        for size in ("2M", "1G"):
            set_pages(tree, node, size, 0)
    tree.write("/proc/sys/kernel/osrelease", "6.12.48\n").write("/proc/sys/kernel/random/boot_id", "first\n")
    tree.write("/proc/sys/kernel/numa_balancing", "1\n").process(1, "systemd", "0-79", "/init.scope")
    Debian(kubeadm(tree, "", on="0-79"))
    (tmp_path / "du.tar.gz").write_bytes(capture(tree.root))

    options, _ = parts(from_performance_profile(RAN_DU.replace("cpu: {", "cpu: {" + balancing)))
    result = audit(tmp_path / "du.tar.gz", **options)

    steps = {step["stage"]: step for step in result["steps"]}
    assert all(steps[stage]["diff"] for stage in ("kubelet", "quiet_kernel", "power", "boot_arguments"))
    assert {"nohz_full=2-39,42-79", "hugepages=0:32"} <= set(steps["boot_arguments"]["args"]["arguments"])
    # Every CPU of the profile's pods, and all memory but the pages, the reservation and the eviction threshold.
    planned = result["allocatable"]["planned"]
    assert (planned["cpu"], planned["memory_ki"]) == (76, (96 << 20) - (11764 + 100 << 10))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RAN_DU.replace("\n", "\r\n"),
        f"---\nkind: Tuned\n---\n{RAN_DU}---\n",
        yaml.safe_dump({"kind": "List", "items": [yaml.safe_load(RAN_DU)]}, sort_keys=False),
    ],
    ids=["windows", "among others", "list"],
)
def test_any_ordinary_file_reads_like_a_clean_one(text):
    assert from_performance_profile(text) == from_performance_profile(yaml.safe_load(RAN_DU))


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ({"cpu": {"reserved": 0, "isolated": "1-7"}}, {"platform_cpus": "0", "topology_manager_policy": "best-effort"}),
        ({"cpu": {"balanceIsolated": False}}, {"live_isolation": ["application"], "isolated_cpus": None}),
        ({"cpu": {"ovsDpdk": "8-9"}}, {"vswitch_cpus": "8-9", "boot_isolation": ["vswitch", "application"]}),
        ({"numa": {"topologyPolicy": "single-numa-node"}}, {"cpu_manager_policy_options": {"full-pcpus-only": True}}),
        ({"hugepages": {"pages": [{"size": "2M", "count": 64}]}}, {"hugepages": {"2Mi": 64}}),
        ({"hugepages": {"pages": None}, "nodeSelector": None}, {"hugepages": None}),
        ({"net": {"userLevelNetworking": True}}, {"nic_queues": {"*": "platform"}}),
        ({"net": {"devices": [{"interfaceName": "ens*"}]}}, {"nic_queues": None}),
        ({"additionalKernelArgs": ["iommu=nopt"]}, {"boot_arguments": ["intel_iommu=on", "iommu=nopt"]}),
    ],
)
def test_a_field_is_carried(spec, options):
    found, left = converted(**spec)
    assert ({name: found.get(name) for name in options}, left) == (options, [])


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"cpu": {"offlined": "8-9"}}, "cpu.offlined"),
        ({"cpu": {"isolated": "4-7"}}, "cpu.isolated"),
        ({"future": {"field": 0}}, "future.field"),
        ({"additionalKernelArgs": ["nohz_full=2-7"]}, "additionalKernelArgs[0]"),
        ({"additionalKernelArgs": ["a=$(reboot)"]}, "additionalKernelArgs[0]"),
        ({"hugepages": {"pages": [{"size": "1G", "count": 1}, {"size": "1G", "node": 0}]}}, "hugepages.pages"),
        ({"workloadHints": {"realTime": False, "perPodPowerManagement": True}}, "workloadHints.perPodPowerManagement"),
    ],
)
def test_a_field_that_is_not_carried_is_listed(spec, field):
    assert converted(**spec)[1] == [field]


def test_a_nic_that_cannot_be_named_does_not_become_every_nic():
    devices = [{"interfaceName": "!eno1"}, {"interfaceName": "ens*", "vendorID": "0x8086"}]
    options, left = converted(net={"userLevelNetworking": True, "devices": devices})
    assert ("nic_queues" in options, left) == (False, ["net.devices[0]", "net.devices[1]"])


def test_the_kubelets_annotation_is_carried_key_by_key():
    text = '{"maxPods": 500, "cpuManagerPolicyOptions": {"strict-cpu-reservation": "true", "align-by-socket": "true"}}'
    options, left = converted({"kubeletconfig.experimental": text})
    assert (options["strict_reservation"], options["cpu_manager_policy_options"]) == (True, {"align-by-socket": True})
    assert ("platform_memory" in options, left) == (False, ["metadata.annotations.kubeletconfig.experimental.maxPods"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kind: PerformanceProfile", "kind: Tuned", "has 0 documents of kind PerformanceProfile"),
        ('"2-39,42-79"', "$isolated", r"spec\.cpu\.isolated .* is not a CPU or a range"),
        ('"2-39,42-79"', '"1-39"', "both have CPU 1"),
        ("count: 32", "count: $count", r"pages\[0\]\.count .* is not a count"),
        ("{topologyPolicy: restricted}", "restricted", r'spec\.numa "restricted" is not a map'),
        ('"11Gi"}}', '"11Gi"}', "is not JSON"),
        ("spec:", "spec: [", "is not YAML"),
    ],
)
def test_a_bad_profile_is_an_error_that_names_the_field(old, new, message):
    with pytest.raises(AnsibleFilterError, match=message):
        from_performance_profile(RAN_DU.replace(old, new))


def test_the_documented_example_holds():
    documented = yaml.safe_load((CHECKOUT / "plugins/filter/from_performance_profile.yml").read_text())
    (task,) = yaml.safe_load(documented["EXAMPLES"])
    result = from_performance_profile(task["vars"]["profile"])
    for line in task["ansible.builtin.assert"]["that"]:
        assert jinja2.Environment().compile_expression(line)(converted=result), line
