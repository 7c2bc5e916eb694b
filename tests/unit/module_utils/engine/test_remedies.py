"""A fix suits the host's platform, and passes the audit once it is applied."""

import re
from dataclasses import replace

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._core.tuning import Assignment, Tuning
from support.cases import HEADER, audit
from support.contexts import findings, starlingx

OPENSHIFT = "/etc/kubernetes/kubelet.conf"
TUNED = {
    "cpuManagerPolicy": "static",
    "cpuManagerPolicyOptions": {"full-pcpus-only": "true"},
    "topologyManagerPolicy": "single-numa-node",
    "memoryManagerPolicy": "Static",
    "reservedSystemCPUs": "0-1",
    "systemReserved": {"memory": "500Mi", "ephemeral-storage": "1Gi"},
    "kubeReserved": {"memory": "500Mi"},
    "evictionHard": {"memory.available": "100Mi"},
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "1100Mi"}}],
}
PUPPETS = Assignment("/etc/systemd/system.conf.d/platform-cpuaffinity.conf", "Manager", "CPUAffinity", "0-1")


def test_an_openshift_manifest_keeps_the_tuning_and_passes_the_audit(tree):
    def found(fields):
        tree.write(OPENSHIFT, HEADER + yaml.safe_dump(fields))
        return audit(tree.root, plan=False, platform_cpus="0-3", platform_memory="3Gi")["findings"]

    tree.cpus().memory().process(700, "kubelet", "0-3", command=["kubelet", f"--config={OPENSHIFT}"])
    manifest = re.search(r"<<'EOF'\n(.*)\nEOF", found(TUNED)["memory-not-reserved"]["fix"], re.DOTALL)[1]
    fields = yaml.safe_load(manifest)["spec"]["kubeletConfig"]

    assert fields == {
        **TUNED,
        "cpuCFSQuota": True,
        "reservedSystemCPUs": "0-3",
        "systemReserved": {"memory": "2572Mi", "ephemeral-storage": "1Gi"},
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": "3172Mi"}}],
    }
    assert [name for name, each in found(fields).items() if each["severity"] == "error"] == []


def test_a_file_that_puppet_writes_is_not_to_be_edited():
    own = replace(PUPPETS, path="/etc/systemd/system/containerd.service.d/pin.conf")
    alone = findings(distribution=starlingx(), tuning=Tuning("", affinities=(PUPPETS,)))["competing-writer"]
    beside = findings(distribution=starlingx(), tuning=Tuning("", affinities=(PUPPETS, own)))["competing-writer"]

    assert (alone.severity, "sed" in alone.fix) == ("info", False)
    assert (beside.severity, re.findall(r"sed .* (\S+)", beside.fix)) == ("warning", [own.path])


def test_no_unlock_is_advised_for_a_reservation_that_puppet_never_writes():
    fix = findings({"vswitch_cpus": "2-3", "cpu_manager_policy": "none"}, distribution=starlingx())[
        "cpu-not-reserved"
    ].fix
    assert "there is no remedy" in fix
    assert all(line.startswith("#") for line in fix.splitlines())


@pytest.mark.parametrize(
    ("marker", "programs"),
    [
        ("/etc/debian_version", {"update-grub"}),
        ("/etc/redhat-release", {"grubby"}),
        ("/run/ostree-booted", {"rpm-ostree"}),
        ("/etc/os-release", set()),
    ],
)
def test_boot_arguments_are_changed_with_the_hosts_own_tool(tree, marker, programs):
    tree.cpus().write(marker).write("/proc/cmdline", "ro isolcpus=4-7\n")
    fix = audit(tree.root, plan=False, isolated_cpus="6-7")["findings"]["boot-arguments-differ"]["fix"]

    assert {line.split()[0] for line in fix.splitlines() if not line.startswith("#")} == programs
    assert "nohz_full=6-7" in fix
