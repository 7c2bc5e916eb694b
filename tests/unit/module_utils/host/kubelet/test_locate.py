import json
import time
from dataclasses import replace

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.predict import start_refusals
from ansible_collections.coresplit.aio.plugins.module_utils._concerns.kubelet.refusals.start import Start
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet import locate
from ansible_collections.coresplit.aio.plugins.module_utils._host.kubelet.locate import read_kubelet
from ansible_collections.coresplit.aio.plugins.module_utils._system.sysfs import read_topology
from support.kubelets import CHECKPOINT, CONFIG, EXTRA, HEAD, UNIT, KubeletHost, cpu_state, kubeadm_files

OPENSHIFT = {"kind": "KubeletConfiguration", "cgroupDriver": "systemd", "systemReserved": {"memory": "1Gi"}}


def test_no_sign_of_a_kubelet(tree):
    assert read_kubelet(tree.cpus().machine(), None) is None


@pytest.mark.parametrize("separator", ["\0", " "])
def test_a_command_line_alone(tree, separator):
    tree.write("/proc/7/cmdline", separator.join(["/usr/bin/kubelet", "--cpu-manager-policy", "static", "--v=2"]))
    kubelet = read_kubelet(tree.machine(), ())
    assert (kubelet.pid, kubelet.settings.cpu_policy, kubelet.restart_pending) == (7, "static", ())
    assert kubelet.settings.origins["cpuManagerPolicy"][0].path == "/proc/7/cmdline"


def test_files_alone(tree):
    tree.write(EXTRA, 'KUBELET_EXTRA_ARGS=--reserved-cpus="0-1"').write(
        CONFIG, HEAD + 'reservedSystemCPUs: "0"\nfoo: 1'
    )
    machine = tree.machine()
    kubelet = read_kubelet(machine, None)
    assert (kubelet.distribution, kubelet.pid, kubelet.running, kubelet.initialised) == ("kubeadm", None, None, True)
    origins = [(origin.path, origin.value) for origin in kubelet.configured.origins["reservedSystemCPUs"]]
    assert origins == [(CONFIG, "0"), (EXTRA, "0-1")]
    assert kubelet.unknown_keys == ((CONFIG, "foo"),)
    assert not machine.commands


@pytest.mark.parametrize(
    "text", [HEAD + "systemReserved:\n  memory: 1Gi\n", "data:text/plain," + json.dumps(OPENSHIFT, indent="\t")]
)
def test_openshifts_file_alone(tree, text):
    kubelet = read_kubelet(tree.write("/etc/kubernetes/kubelet.conf", text).machine(), None)
    assert (kubelet.owner, kubelet.settings.reserved_memory, kubelet.settings.cfs_quota) == ("openshift", 1 << 30, True)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("cgroup", "0::/system.slice/docker-abc.scope/kubelet.service\n"),
        ("status", "Uid:\t1000\t1000\n"),
        ("cmdline", "kubelet\0--version\0"),
    ],
)
def test_a_process_that_only_has_the_name(tree, path, text):
    tree.process(7, "kubelet", "0").write(f"/proc/7/{path}", text)
    assert read_kubelet(tree.machine(), None) is None


def test_drop_ins_are_read_in_order_with_subfolders(tree):
    files = {
        UNIT: "[Service]\nExecStart=/usr/bin/kubelet --config-dir=/etc/k\n",
        "/etc/k/a/z.conf": HEAD + "cpuManagerPolicy: none\n",
        "/etc/k/a.conf": HEAD + "cpuManagerPolicy: static\n",
        "/etc/k/b.yaml": HEAD + "cpuManagerPolicy: ignored\n",
        "/etc/k/c.conf": "",
    }
    kubelet = KubeletHost(tree, files).kubelet
    assert [origin.value for origin in kubelet.configured.origins["cpuManagerPolicy"]] == ["none", "static"]
    assert [path for path, _ in kubelet.faults] == ["/etc/k/c.conf"]


def test_the_version_comes_from_the_package_database(tree):
    status = "Package: kubeadm\nVersion: 1.30.0-1.1\n\nPackage: kubelet\nSection: net\nVersion: 1.31.2-1.1\n"
    host = KubeletHost(tree, {**kubeadm_files(), "/var/lib/dpkg/info/kubelet.list": "", "/var/lib/dpkg/status": status})
    assert (host.kubelet.version, host.commands) == ((1, 31, 2), [])


def test_a_flag_that_is_not_in_force_yet(tree):
    host = KubeletHost(tree, kubeadm_files(extra="--reserved-cpus=0-1")).start()
    tree.write(EXTRA, "KUBELET_EXTRA_ARGS=--reserved-cpus=0-3 --max-pods=9")
    assert host.kubelet.restart_pending == (
        f'--reserved-cpus in {EXTRA} is "0-3", but the kubelet runs with "0-1"',
        "--max-pods differs between the kubelet's files and its command line",
    )
    assert host.plan(reserved_cpus="0-3").needs == ("kubelet_restart",)


@pytest.mark.parametrize(
    ("evidence", "field"),
    [
        ({CHECKPOINT: cpu_state("none", "")}, "cpuManagerPolicy"),
        ({"/sys/fs/cgroup/kubepods.slice/memory.max": 16 << 30}, "systemReserved"),
        ({"/sys/fs/cgroup/kubepods.slice/cpu.weight": 313}, "reservedSystemCPUs"),
        ({"/sys/fs/cgroup/kubepods.slice/memory.max": 15 << 30, "/sys/fs/cgroup/kubepods.slice/cpu.weight": 235}, None),
    ],
)
def test_a_newer_file_needs_a_restart_only_on_evidence(tree, evidence, field):
    config = 'cpuManagerPolicy: static\nreservedSystemCPUs: "0-1"\nsystemReserved: {memory: 1Gi}\n'
    host = KubeletHost(tree, kubeadm_files(config)).start()
    for path, text in evidence.items():
        tree.write(path, text)
    assert [line.split()[0] for line in host.kubelet.restart_pending][:1] == ([field] if field else [])
    assert host.plan().restarts == bool(field)


@pytest.mark.parametrize(
    ("ages", "quota", "pending"),
    [
        ([1], "50000 100000", True),
        ([1], "max 100000", False),
        ([-1], "50000 100000", False),
        ([-1, 1], "50000 100000", False),
    ],
    ids=["a younger container has quota", "it has none", "it is older", "only its child is younger"],
)
def test_quota_that_was_turned_off_without_a_restart(tree, monkeypatch, ages, quota, pending):
    host = KubeletHost(tree, kubeadm_files("cpuCFSQuota: false\n")).start()
    kubelet, container = host.kubelet.pid, f"/kubepods/burstable/pod{'a' * 32}/{'1' * 64}"
    tree.cgroup(container, {"cpu.max": quota})
    for later in ages:
        tree.process(kubelet + later, "web", "0-7", container)
    assert host.kubelet.restart_pending == ()

    monkeypatch.setattr(locate, "age", lambda machine, pid: time.time() + 1)

    line = f"cpuCFSQuota in {CONFIG} is false, but the kubelet runs with true"
    assert host.kubelet.restart_pending == ((line,) if pending else ())
    assert host.plan(cpu_cfs_quota=False).restarts == pending


def test_a_file_older_than_the_process_is_in_force(tree, monkeypatch):
    host = KubeletHost(tree, kubeadm_files("systemReserved: {memory: 1Gi}\n")).start()
    tree.write("/sys/fs/cgroup/kubepods.slice/memory.max", 16 << 30)
    monkeypatch.setattr(locate, "age", lambda machine, pid: 1.0)
    assert host.kubelet.restart_pending == ()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (kubeadm_files("systemReserved: [1]\n"), f"systemReserved in {CONFIG}"),
        (kubeadm_files("a: [\n"), CONFIG),
        (kubeadm_files(extra="--system-reserved=memory"), f"--system-reserved in {EXTRA}"),
    ],
)
def test_an_unreadable_file_is_named_and_never_taken_for_an_absent_kubelet(tree, files, words):
    with pytest.raises(Refusal, match=words):
        KubeletHost(tree, files).plan(reserved_cpus="0")


@pytest.mark.parametrize(("line", "starts"), [("", False), ("Environment=KUBELET_CONFIG_DROPIN_DIR_ALPHA=1", True)])
def test_early_drop_ins_need_their_variable(tree, line, starts):
    unit = f"[Service]\n{line}\nExecStart=/usr/bin/kubelet --config-dir=/etc/k\n"
    kubelet = replace(KubeletHost(tree, {UNIT: unit, "/etc/k/a.conf": HEAD}).kubelet, version=(1, 29, 0))
    assert (
        not start_refusals(Start(kubelet.configured, kubelet, read_topology(tree.machine()), None, None)).fatal
    ) == starts
