"""What units' own files ask for, and which of them hand a mask to every container."""

import gzip
import subprocess

import pytest
from support.cases import audit, capture, trapped_pods

UNITS = "/etc/systemd/system"
L1 = f"{UNITS}/l1.service"


def evidence(tree, name, **options):
    return audit(tree.root, plan=False, **options)["findings"].get(name, {}).get("evidence", [])


@pytest.mark.parametrize(
    ("lines", "loss"),
    [
        ("CPUAffinity=3", "3, and cannot start"),
        ("CPUAffinity=1 4-5\r\nCPUAffinity=7", "1,4-5,7, and gets 1"),
        ("CPUAffinity=0\nCPUAffinity=\nCPUAffinity=6", "6, and cannot start"),
        ("AllowedCPUs=4-5", "4-5, and gets 0-1"),
        ("ExecStart=/usr/bin/taskset -c 4,6 /opt/l1", "4,6, and cannot start"),
        ("ExecStart=/usr/bin/taskset 0x30 /opt/l1", "4-5, and cannot start"),
        ("ExecStart=/bin/sh -c 'exec chrt 50 taskset --cpu-list 5 /opt/l1'", "5, and cannot start"),
        ("ExecStart=/usr/bin/numactl --membind=1 --physcpubind=6-7 /opt/l1", "6-7, and cannot start"),
        ("ExecStart=/opt/l1\nExecStartPost=/usr/bin/taskset -apc 4 $MAINPID", "4, and cannot start"),
        ("CPUAffinity=0-1", None),
        ("CPUAffinity=0-7", None),
        ("CPUAffinity=12", None),
        ("CPUAffinity=3\nCPUAffinity=", None),
        ("CPUAffinity=numa", None),
        ("#CPUAffinity=3", None),
        ("ExecStart=/opt/l1 --no-taskset", None),
    ],
)
def test_each_way_to_ask_for_cpus_is_in_the_audit_and_the_plan(tree, lines, loss):
    trapped_pods(tree).write(L1, f"[Service]\n{lines}\n")
    (step,) = (each for each in audit(tree.root)["steps"] if each["stage"] == "daemons")
    for told in (evidence(tree, "unit-loses-cpus"), step["warnings"]):
        assert [f"l1.service asks for CPUs {loss}" in line for line in told] == ([True] if loss else [])


def test_a_list_of_exempt_units_replaces_the_default(tree):
    trapped_pods(tree).write("/usr/lib/systemd/system/ovs-vswitchd.service", "[Service]\nExecStart=/bin/ovs\n")
    tree.write(f"{UNITS}/ovs-vswitchd.service.d/cpus.conf", "[Service]\nCPUAffinity=2\n")
    assert "unit-loses-cpus" not in audit(tree.root)["findings"]
    fix = audit(tree.root, exempt_units=["l1.service"])["findings"]["unit-loses-cpus"]["fix"]
    assert "coresplit_exempt_units: [l1.service, ovs-vswitchd.service]" in fix


@pytest.mark.parametrize(
    ("path", "text", "exempt"),
    [
        (L1, "[Service]\nCPUAffinity=3\nSlice=ran-du.slice", "ran.slice"),
        (f"{UNITS}/l1@.service", "[Service]\nCPUAffinity=3", "l1@cell1.service"),
        (f"{UNITS}/ran.slice", "[Slice]\nAllowedCPUs=4-7", "ran.slice"),
    ],
)
def test_slices_and_templates_can_be_exempt(tree, path, text, exempt):
    trapped_pods(tree).write(path, text).process(960, "du", "0-7", "/ran.slice/du.service", cpuset="/")
    assert len(evidence(tree, "unit-loses-cpus")) == 1
    assert evidence(tree, "unit-loses-cpus", exempt_units=[exempt]) == []


def test_units_that_cannot_start_or_are_not_daemons_lose_nothing(tree):
    trapped_pods(tree).write(f"{UNITS}/gone.service.d/cpus.conf", "[Service]\nCPUAffinity=3")
    tree.write("/usr/lib/systemd/system/l1.service", "[Service]\nCPUAffinity=3").path(L1).symlink_to("/dev/null")
    for unit in ("kubepods.slice", "machine.slice", "system.slice"):
        tree.write(f"{UNITS}/{unit}.d/cpus.conf", "[Slice]\nAllowedCPUs=2-7")
    assert evidence(tree, "unit-loses-cpus") == []


MASKS = [
    ("/proc/cmdline", "ro systemd.cpu_affinity=0-1", "systemd.cpu_affinity=0-1"),
    ("/etc/systemd/system.conf.d/cpus.conf", "[Manager]\nCPUAffinity=numa\nNUMAMask=0", "CPUAffinity=numa"),
    (f"{UNITS}/service.d/cpus.conf", "[Service]\nCPUAffinity=0-1", "service.d/cpus.conf"),
    (f"{UNITS}/crio.service", "[Service]\nExecStart=/bin/taskset 3 /usr/bin/crio --key hunter2", "taskset 3"),
    (f"{UNITS}/docker.service", "[Service]\nExecStart=/bin/env numactl -N 0 dockerd hunter2", "numactl -N 0"),
    (f"{UNITS}/edge.service.d/cpus.conf", "[Service]\nCPUAffinity=0 1", "edge.service.d/cpus.conf"),
    (f"{UNITS}/edge.service.d/post.conf", "[Service]\nExecStartPost=taskset -p -c 0 $MAINPID", "taskset -c 0"),
]


@pytest.mark.parametrize(("path", "text", "shown"), MASKS)
def test_each_way_that_pid_1_or_a_runtime_gets_a_mask(tree, tmp_path, path, text, shown):
    trapped_pods(tree).write(f"{UNITS}/edge.service", "[Service]\nExecStart=/opt/edge/containerd\n")
    tree.process(500, "containerd", "0-1", "/system.slice/edge.service", cpuset="/")
    assert evidence(tree, "competing-writer") == []

    finding = audit(tree.write(path, text).root)["findings"]["competing-writer"]

    assert [shown in line for line in finding["evidence"]] == [True]
    assert ("sed -i" in finding["fix"]) == ("CPUAffinity" in text)
    subprocess.run(["sh", "-n"], input=finding["fix"], text=True, check=True)
    archive = tmp_path / "capture.tar.gz"
    archive.write_bytes(capture(tree.root))
    assert audit(archive)["findings"]["competing-writer"] == finding
    assert "hunter2" not in str(finding) + gzip.decompress(archive.read_bytes()).decode(errors="replace")
