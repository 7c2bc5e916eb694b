import gzip
import io
import json
import tarfile
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.pods import Node
from ansible_collections.coresplit.aio.plugins.module_utils._engine.capture import RecordingMachine, archive
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.state import Preconditions
from ansible_collections.coresplit.aio.plugins.module_utils._host.observe import observe
from ansible_collections.coresplit.aio.plugins.module_utils._host.roots import open_root
from support import cases
from support.cases import CONFIG, HEADER, audit, capture
from support.pods import PodTree

SECRET = "s3cr3t"
KUBECONFIG = f"kind: Config\nusers:\n- name: me\n  user: {{token: {SECRET}}}\n"
UNIT = f"""# {SECRET}
[Service]
Environment="HTTPS_PROXY=http://me:{SECRET}@proxy" "KUBELET_CONFIG_ARGS=--config={CONFIG} --token {SECRET}"
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=/etc/sizing
ExecStartPre=/bin/login {SECRET}
ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS --kubeconfig /etc/kubernetes/kubelet.conf \\
  --system-reserved=memory=${{MEMORY}} --provider-id={SECRET} $KUBELET_EXTRA_ARGS
"""
MANIFEST = f"""kind: Pod
metadata: {{name: etcd, namespace: kube-system, annotations: {{a: {SECRET}}}}}
spec:
  containers:
  - {{name: app, command: [{SECRET}], env: [{{name: A, value: {SECRET}}}], resources: {{requests: {{cpu: 1}}}}}}
"""


def secretive(tree):
    pods = PodTree(tree.cpus().memory())
    web = pods.add("web", quota=50000, periods=10, throttled=5)
    pods.add("etcd-controller-0", "kube-system", static=True)
    flags = f'--cpu-cfs-quota=true --manifest-url-header="Authorization: {SECRET}"'
    cases.kubeadm(
        tree, "--cpu-cfs-quota=true", f"cpuCFSQuota: false # {SECRET}\nstaticPodURLHeader: {{a: [{SECRET}]}}\n"
    )
    tree.write("/etc/default/kubelet", f"PASSWORD={SECRET}\nPIN=\"$${SECRET}\"\nKUBELET_EXTRA_ARGS='{flags}'\n")
    tree.write("/proc/700/cmdline", f"kubelet\0--config\0{CONFIG}\0--token\0{SECRET}\0--system-reserved=memory=1Gi\0")
    tree.write("/etc/sizing", f"MEMORY=1Gi\nKEY={SECRET}\n").write("/lib/systemd/system/kubelet.service", UNIT)
    tree.write("/etc/kubernetes/kubelet.conf", KUBECONFIG).write("/etc/kubernetes/manifests/etcd.yaml", MANIFEST)
    tree.write("/etc/kubernetes/manifests/broken.yaml", f"a: [{SECRET}")
    tree.write("/etc/systemd/system/containerd.service", f"[Service]\nEnvironment=A={SECRET}\nCPUAffinity=0-1\n")
    tree.write("/etc/systemd/system.conf", f"[Manager]\nDefaultEnvironment=A={SECRET}\n")
    tree.write("/etc/default/irqbalance", f"IRQBALANCE_BANNED_CPULIST=4-7\nA={SECRET}\n")
    tree.write("/sys/fs/cgroup/system.slice/irqbalance.service/cgroup.procs", "40\n")
    tree.write("/etc/tuned/active_profile", "mine\n").process(41, "tuned", "0-7", "/system.slice/tuned.service")
    tree.write("/etc/tuned/mine/tuned.conf", f"[scheduler]\nisolated_cores=2-7\n[script]\nscript={SECRET}\n")
    tree.write("/proc/cmdline", f"isolcpus=6-7 ignition.url=https://{SECRET}\n")
    tree.process(500, "containerd", "0-1", "/system.slice/containerd.service", threads=[(501, "containerd", "0-1")])
    tree.process(900, "a) b\n", "0-1", web.cgroups["app"], command=["app", SECRET], threads=[(901, "pmd-1", "5")])
    tree.write("/proc/900/environ", f"A={SECRET}").write("/proc/700/environ", f"A={SECRET}")
    for number in (0, 24):
        tree.write(f"/proc/irq/{number}/smp_affinity_list", "0-7\n").path(f"/proc/irq/{number}/eth{number}").mkdir()
    tree.path("/proc/irq/0/smp_affinity_list").chmod(0o444)
    original = {"kind": "file", "target": "/etc/default/kubelet", "original": SECRET, "ours": SECRET}
    record = {"version": 1, "applied": None, "previous": None, "originals": [original]}
    return tree.write("/var/lib/coresplit/state.json", json.dumps(record))


def k3s(tree):
    tree.cpus().memory().write("/var/lib/rancher/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf", HEADER)
    tree.write("/etc/rancher/k3s/config.yaml", f"token: {SECRET}\nkubelet-arg: [reserved-cpus=0-2, a={SECRET}]\n")
    command = f"/usr/local/bin/k3s server --token {SECRET} --kubelet-arg kube-reserved=memory=1Gi"
    tree.write("/etc/systemd/system/k3s.service", f"[Service]\nExecStart={command} --kubelet-arg=b={SECRET}\n")
    return tree.process(700, "k3s-server", "0-7", "/system.slice/k3s.service", command=[command])


def starlingx(tree):
    tree.write("/etc/platform/platform.conf", f"nodetype=controller\nsystem_mode=duplex\nUUID={SECRET}\n")
    reserved = f'PLATFORM_CPU_LIST="0-1" # {SECRET}\nWORKER_BASE_RESERVED=("node0:3000MB:1"\n  "node1:100MB:1")\n'
    tree.write("/etc/platform/worker_reserved.conf", reserved).write("/etc/platform/.task_affining_incomplete")
    return cases.trapped_pods(tree)


def merged_usr(tree):
    """Units are read by both paths, as on Debian."""
    cases.trapped_pods(tree).write("/usr/lib/systemd/system/kubelet.service", UNIT).path("/lib").symlink_to("usr/lib")
    return tree.write("/usr/lib/systemd/system/containerd.service", "[Service]\nCPUAffinity=0-1\n")


def saved(tmp_path, data):
    (tmp_path / "host.tar.gz").write_bytes(data)
    return tmp_path / "host.tar.gz"


@pytest.mark.parametrize(
    "build", [cases.trapped_pods, cases.quota_that_stays_on, secretive, k3s, starlingx, merged_usr]
)
def test_a_capture_audits_like_its_host_and_holds_no_secret(tree, tmp_path, build):
    before = build(tree).snapshot()
    data = capture(tree.root)
    assert tree.snapshot() == before
    assert SECRET.encode() not in gzip.decompress(data)
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        tar.extractall(tmp_path / "unpacked", filter="tar")
    live, *copies = (
        audit(root, cfs_quota="disabled") for root in (tree.root, saved(tmp_path, data), tmp_path / "unpacked")
    )
    assert live["findings"]
    for copy in copies:
        for part in ("findings", "unchecked", "layout", "declaration", "allocatable", "usage", "throttled", "host"):
            assert copy[part] == live[part]
        assert [step["stage"] for step in copy["steps"]] == [step["stage"] for step in live["steps"]]


def test_processes_pods_and_interrupts_come_back_whole(tree, tmp_path):
    live = observe(secretive(tree).machine())
    copy = observe(open_root(str(saved(tmp_path, capture(tree.root)))))
    assert (copy.processes, copy.pods, copy.pod_specs) == (live.processes, live.pods, live.pod_specs)
    assert copy.interrupts == live.interrupts
    assert [irq.movable for irq in copy.interrupts.irqs] == [False, True]


def test_what_only_a_live_host_tells_comes_back(tree, tmp_path):
    recording = RecordingMachine(str(starlingx(tree).root))
    host = observe(recording)
    running = replace(host.kubelet.running, values={"cpuManagerPolicy": "static"})
    host = replace(
        host,
        kubelet=replace(host.kubelet, version=(1, 24, 3), restart_pending=("it differs",), running=running),
        distribution=replace(host.distribution, active=True, stale_marker="/marker"),
        node=Node("controller-0", {"a": "b"}, True, 6000, 1 << 30, ()),
    )
    copy = observe(open_root(str(saved(tmp_path, archive(recording, host)))))
    assert (copy.distribution, copy.node) == (host.distribution, host.node)
    assert (copy.kubelet.version, copy.kubelet.restart_pending) == ((1, 24, 3), ("it differs",))
    assert (copy.kubelet.running.cpu_policy, str(copy.kubelet.running.reserved_cpus)) == ("static", "")


def test_what_decides_the_kubelets_next_start_comes_back(tree, tmp_path):
    recording = RecordingMachine(str(cases.trapped_pods(tree).root))
    host = observe(recording)
    found = Preconditions(("/swap.img",), {"kernel.panic": 0}, 1 << 30, ("/var/lib/kubelet/cpu_manager_state",))
    configured = replace(host.kubelet.configured, default_eviction=False)
    host = replace(host, kubelet=replace(host.kubelet, preconditions=found, proven=True, configured=configured))
    copy = observe(open_root(str(saved(tmp_path, archive(recording, host))))).kubelet
    assert (copy.preconditions, copy.proven, copy.settings.hard_eviction) == (found, True, {})


def test_credentials_that_were_read_are_left_out(tree):
    recording = RecordingMachine(str(secretive(tree).write("/pki/client.pem", SECRET).write("/odd", SECRET).root))
    host = observe(recording)
    for path in ("/etc/kubernetes/kubelet.conf", "/pki/client.pem", "/odd", "/proc/900/cmdline", "/proc/700/environ"):
        assert SECRET in recording.read(path)
    data = gzip.decompress(archive(recording, host))
    assert not [word for word in (SECRET, "client.pem", "environ", "900/cmdline") if word.encode() in data]


def test_a_file_that_cannot_be_parsed_stays_so(tree, tmp_path):
    data = capture(cases.trapped_pods(tree).write(CONFIG, f"a: [{SECRET}").root)
    assert SECRET.encode() not in gzip.decompress(data)
    assert CONFIG in observe(open_root(str(saved(tmp_path, data)))).gaps["kubelet"]
