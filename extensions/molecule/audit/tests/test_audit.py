"""Every finding that a guest can show, live and offline. The tests share the guest and run in file order."""

import base64
import io
import json
import tarfile

import pytest
from lab import faults, pods
from lab.waiting import wait_until
from support.guests import MEMORY, audit, audit_report, start_vswitch

DECLARATION = {**MEMORY, "coresplit_platform_cores": 1, "coresplit_cfs_quota": "disabled"}
SAMPLE = {"coresplit_sample_seconds": 3}
SAMPLED = {"pods-throttled", "platform-saturated"}
SECRET = "hunter2-for-the-lab"
TUNED_PROFILE = "[main]\nsummary=Keep tasks on the first core\n\n[scheduler]\nisolated_cores=2-7\nruntime=0\n"


@pytest.fixture(scope="module")
def live(guest, controller):
    """The findings on a host with the founding faults, and more in its kubelet's files."""
    faults.trap_pods_in_slice(guest)
    mistakes = 'cpuCfsQuota: false\ncpuManagerPolicy: none\nreservedSystemCPUs: "0-1"\n'
    guest.write(faults.KUBELET_CONFIG, guest.read(faults.KUBELET_CONFIG) + mistakes)
    flags = "--cpu-manager-policy=static --system-reserved-cgroup=/system.slice"
    guest.write(
        faults.KUBELET_DEFAULTS, f'HTTPS_PROXY=http://me:{SECRET}@proxy.invalid\nKUBELET_EXTRA_ARGS="{flags}"\n'
    )
    guest.run(f"systemd-run --quiet --setenv=TOKEN={SECRET} sh -c 'sleep infinity; : --password={SECRET}'")
    before = guest.fingerprint()
    findings = audit(controller, DECLARATION)
    assert guest.fingerprint().changes_since(before) == {}
    return findings


def test_the_founding_faults_and_the_kubelets_files(live):
    assert set(live) == {
        "pods-confined-to-platform",
        "daemons-off-platform",
        "cpu-not-reserved",
        "memory-not-reserved",
        "cfs-quota-setting-missing",
        "cfs-quota-still-enforced",
        "allocatable-exceeds-pod-cpus",
        "irqs-off-platform",
        "setting-misspelt",
        "setting-overridden",
        "restart-pending",
        "kubelet-will-not-start",
    }


def test_a_capture_gives_the_same_findings_and_holds_no_secret(live, guest, controller, tmp_path):
    controller.run("capture", {"coresplit_capture_dir": str(tmp_path)}).succeeded()
    archive = tmp_path / f"{guest.name}.tar.gz"

    offline = audit(controller, {**DECLARATION, "coresplit_root": str(archive)})

    assert set(offline) == set(live)
    # That one's evidence names the process that looked.
    assert {name for name in live if offline[name] != live[name]} <= {"daemons-off-platform"}
    with tarfile.open(archive) as capture:
        content = b"".join(capture.extractfile(member).read() for member in capture if member.isfile())
    assert [word for word in (SECRET, "PRIVATE KEY", "client-key") if word.encode() in content] == []


def test_a_sosreport_gives_the_same_findings_for_what_it_holds(live, guest, controller, tmp_path):
    plugins = "cgroups,host,kernel,memory,numa,process,processor,systemd,kubernetes,hardware"
    guest.run(f"sos report --batch --build --quiet --tmp-dir /var/tmp --only-plugins {plugins}", timeout=600)
    packed = guest.run("cd /var/tmp/sosreport-* && tar -cz . | base64").stdout
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as report:
        report.extractall(tmp_path, filter="tar")

    offline = audit_report(controller, {**DECLARATION, "coresplit_root": str(tmp_path)})

    found = {finding["id"] for finding in offline["findings"]}
    unchecked = {name for gap in offline["unchecked"] for name in gap.partition(": ")[0].split(", ")}
    assert found <= set(live) <= found | unchecked
    assert found >= {"pods-confined-to-platform", "daemons-off-platform", "cpu-not-reserved"}


def test_throttling_and_a_saturated_platform_show_in_a_sample(live, guest, controller):
    spin = "systemd-run --quiet --unit=spin{0} --property=CPUAffinity={0} sh -c 'while :; do :; done'"
    daemons_on = "systemctl set-property --runtime system.slice AllowedCPUs={}"
    with guest.burning():
        guest.run(f"{daemons_on.format('0-1')} && {spin.format(0)} && {spin.format(1)}")
        findings = audit(controller, {**DECLARATION, **SAMPLE})
        guest.run(f"systemctl stop spin0 spin1 && {daemons_on.format('0-7')}")

    assert set(findings) >= SAMPLED
    assert "busy" in findings["pods-throttled"]["evidence"][0]


def test_a_slice_that_lacks_some_application_cpus(live, guest, controller):
    faults.trap_pods_in_slice(guest, "0-5")
    assert "6-7" in audit(controller, DECLARATION)["pod-cpus-differ"]["message"]


def test_a_declaration_that_does_not_suit_the_host(live, guest, controller):
    start_vswitch(guest)
    guest.run("systemctl set-property --runtime kubepods.slice AllowedCPUs=0-7")
    variables = {"coresplit_vswitch_cpus": "2", "coresplit_isolated_cpus": "3-6", "coresplit_allow_split_cores": True}

    findings = audit(controller, {**DECLARATION, **variables})

    assert set(findings) >= {"pods-on-vswitch", "split-core", "boot-arguments-differ", "pods-will-not-fit"}


def test_the_static_policys_findings(live, guest, controller):
    guest.run(f"sed -i /cpuManagerPolicy/d {faults.KUBELET_CONFIG} && rm /var/lib/kubelet/cpu_manager_state")
    guest.write(faults.KUBELET_DEFAULTS, "KUBELET_EXTRA_ARGS=--cpu-manager-policy=static\n")
    etcd = {**pods.STATIC_POD, "metadata": {"name": "etcd", "namespace": "kube-system"}}
    guest.write("/etc/kubernetes/manifests/etcd.yaml", json.dumps(etcd))
    guest.restart_kubelet()
    wait_until(lambda: guest.witness().pod_cpus.get("etcd", "0-7") != "0-7", "the CPU manager", interval=2)

    findings = audit(controller, DECLARATION)

    assert set(findings) >= {"daemon-on-exclusive-cpu", "control-plane-in-shared-pool"}
    assert "shared-pool-small" not in findings

    guest.create_pod("large", limits={"cpu": "4", "memory": "32Mi"})
    assert "shared-pool-small" in audit(controller, {**DECLARATION, "coresplit_platform_cores": 3})


def test_tuneds_scheduler_plugin_traps_pods(fresh_guest, controller):
    fresh_guest.write("/etc/tuned/profiles/lab/tuned.conf", TUNED_PROFILE)
    fresh_guest.write("/etc/tuned/active_profile", "lab\n")
    fresh_guest.write("/etc/tuned/profile_mode", "manual\n")
    fresh_guest.run("systemctl start tuned")
    wait_until(lambda: set(fresh_guest.witness().pod_cpus.values()) == {"0-1"}, "TuneD to move the pods", interval=2)

    findings = audit(controller)

    assert set(findings) >= {"pods-confined-to-platform", "pod-mask-inherited", "competing-writer"}
    assert "TuneD" in findings["competing-writer"]["message"]


def test_an_audit_does_without_psutil_and_the_api_server_and_says_so(guest, controller):
    guest.run("rm -r /usr/lib/python3/dist-packages/psutil")
    guest.run(
        "sed -i 's|server: .*|server: https://127.0.0.1:1|' /etc/kubernetes/kubelet.conf && systemctl stop kubelet"
    )

    report = audit_report(controller, {"coresplit_sample_seconds": 1})

    assert {finding["id"] for finding in report["findings"]} >= {"pods-confined-to-platform", "kubelet-not-running"}
    assert "psutil" in " ".join(report["unchecked"])
    assert "API server" in " ".join(report["unchecked"])
