"""Read, write and undo, on each distribution's layout."""

import pytest
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from ansible_collections.coresplit.aio.plugins.module_utils._core.steps import CONSENTS
from support.kubelets import CONFIG, EXTRA, HEAD, KUBEADM_DROP_IN, UNIT, KubeletHost, kubeadm_files

WANTED = {"reserved_cpus": "0-1", "reserved_memory": "2Gi", "cpu_manager_policy": "static", "cpu_cfs_quota": False}
RESERVED = "systemReserved:\n  pid: '100'  # Kept.\n  memory: 1Gi\n"
FLAG = "system-reserved=pid=100,memory=1Gi"
K3S_DROP_INS = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d"
SPRAY_CONFIG = "/etc/kubernetes/kubelet-config.yaml"
SPRAY_ENV = "/etc/kubernetes/kubelet.env"
SNAP_ARGS = "/var/snap/microk8s/current/args/kubelet"

# The files, the process's name, what must be edited, and the command that starts it.
LAYOUTS = {
    "kubeadm": (kubeadm_files(RESERVED), "kubelet", [EXTRA], "systemctl start -- kubelet.service"),
    "kubeadm with the variable in its unit": (
        {
            **kubeadm_files(),
            EXTRA: "",
            f"{UNIT}.d/20-own.conf": f'[Service]\nEnvironment="KUBELET_EXTRA_ARGS=--v=2 --{FLAG}"\n',
        },
        "kubelet",
        [EXTRA],
        "systemctl start -- kubelet.service",
    ),
    "starlingx": (
        {
            **kubeadm_files(extra=f"--max-pods 110 --{FLAG}"),
            "/etc/platform/platform.conf": "",
            "/etc/pmon.d/kubelet.conf": "",
        },
        "kubelet",
        [EXTRA],
        "pmon-start kubelet",
    ),
    "kubespray": (
        {
            UNIT: f"[Service]\nEnvironmentFile=-{SPRAY_ENV}\nExecStart=/usr/local/bin/kubelet \\\n $KUBELET_ARGS\n",
            SPRAY_ENV: f'KUBELET_ARGS="--config={SPRAY_CONFIG} \\\n--cpu-cfs-quota=true \\\n"\n',
            SPRAY_CONFIG: HEAD + RESERVED + "kubeReservedCgroup: /kube.slice\n",
        },
        "kubelet",
        [SPRAY_CONFIG, SPRAY_ENV],
        "systemctl start -- kubelet.service",
    ),
    "openshift": (
        {
            UNIT: (
                "[Service]\nEnvironmentFile=/etc/node-sizing.env\nExecStart=/usr/local/bin/kubenswrapper \\\n"
                "  /usr/bin/kubelet \\\n  --config=/etc/kubernetes/kubelet.conf \\\n"
                "  --system-reserved=pid=100,memory=${MEMORY} \\\n  --v=2\nRestart=always\n"
            ),
            "/etc/node-sizing.env": "MEMORY=1Gi\n",
            "/etc/kubernetes/kubelet.conf": '{\n\t"kind": "KubeletConfiguration"\n}',
        },
        "kubelet",
        ["/etc/kubernetes/kubelet.conf", UNIT],
        "systemctl start -- kubelet.service",
    ),
    "k3s": (
        {"/etc/systemd/system/k3s-agent.service": "", f"{K3S_DROP_INS}/00-k3s-defaults.conf": HEAD + RESERVED},
        "k3s-agent",
        [f"{K3S_DROP_INS}/99-coresplit.conf"],
        "systemctl start -- k3s-agent.service",
    ),
    "rke2": (
        {"/etc/rancher/rke2/config.yaml": f"node-name: a\nkubelet-arg:\n  - max-pods=200\n  - {FLAG}\n"},
        "kubelet",
        ["/etc/rancher/rke2/config.yaml", "/etc/rancher/rke2/config.yaml.d/99-coresplit.yaml"],
        "systemctl start -- rke2-server.service",
    ),
    "microk8s": (
        {SNAP_ARGS: f'# Flags.\n--root-dir=${{SNAP_COMMON}}/var/lib/kubelet\n--v="2"\n--{FLAG}\n'},
        "kubelite",
        [SNAP_ARGS],
        "systemctl start -- snap.microk8s.daemon-kubelite.service",
    ),
    "plain with drop-ins": (
        {
            UNIT: "[Service]\nExecStart=/opt/kubelet --config /etc/k.yaml --config-dir=/etc/k\n",
            "/etc/k.yaml": HEAD,
            "/etc/k/10-own.conf": HEAD + RESERVED,
        },
        "kubelet",
        ["/etc/k/10-own.conf", "/etc/k/99-coresplit.conf"],
        "systemctl start -- kubelet.service",
    ),
    "plain with flags in its unit": (
        {UNIT: f"[Service]\nExecStart=/opt/kubelet \\\n  --{FLAG} \\\n  --system-reserved-cgroup=/a\nNice=1\n"},
        "kubelet",
        [UNIT],
        "systemctl start -- kubelet.service",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_write_and_undo(tree, layout):
    files, process, edited, start = LAYOUTS[layout]
    host = KubeletHost(tree, files, process).start()
    before = host.files()
    assert (host.kubelet.distribution, host.kubelet.settings.reserved_memory) == (layout.split()[0], 1 << 30)

    host.run(**WANTED, allow=list(CONSENTS))

    settings = host.kubelet.running
    assert (str(settings.reserved_cpus), settings.cpu_policy, settings.cfs_quota) == ("0-1", "static", False)
    assert settings.values["systemReserved"] == {"pid": "100", "memory": "2Gi"}
    changed = [path for path, data in host.files().items() if before.get(path) != data and "_state" not in path]
    assert (sorted(changed), host.starts) == (edited, [start])
    assert not host.plan(**WANTED).pending

    host.undo()

    assert host.files() == before
    assert (host.kubelet.running.cpu_policy, host.session.warnings) == ("none", [])


@pytest.mark.parametrize("layout", ["starlingx", "openshift"])
def test_an_owners_files_need_consent(tree, layout):
    host = KubeletHost(tree, LAYOUTS[layout][0]).start()
    before = tree.snapshot()
    with pytest.raises(Refusal, match=r"set allow: \[kubelet_restart, override_owner\]"):
        host.run(**WANTED)
    assert tree.snapshot() == before


def test_a_flag_in_a_packages_unit_is_refused(tree):
    files = {"/usr/lib/systemd/system/kubelet.service": "[Service]\nExecStart=/opt/kubelet --reserved-cpus=0\n"}
    with pytest.raises(Refusal, match=r"--reserved-cpus in /usr/lib/\S+ would still win"):
        KubeletHost(tree, files).plan(reserved_cpus="0-1")


def test_an_unknown_layout_is_refused_until_its_paths_are_given(tree):
    command = ["/opt/kubelet", "--config=/opt/node.yaml"]
    host = KubeletHost(tree, {"/opt/node.yaml": HEAD}, command=command)
    tree.process(9, "kubelet", "0", command=command)
    with pytest.raises(Refusal, match=r"Looked for .*/etc/kubernetes/kubelet.env \(kubespray\).* config_file"):
        host.run(reserved_cpus="0")

    tree.write("/etc/systemd/system/node.service", "[Service]\nExecStart=/opt/start-node\n")
    host.run(reserved_cpus="0", service="node", config_file="/opt/node.yaml")

    assert host.starts == ["systemctl restart -- node.service"]
    saved = '{"version": 1, "service": "node.service", "config_file": "/opt/node.yaml"}\n'
    assert tree.read("/var/lib/coresplit/kubelet-paths.json") == saved
    assert not host.plan(reserved_cpus="0").pending
    host.undo()
    assert sorted(path for path in host.files() if "_state" not in path) == [
        "/etc/systemd/system/node.service",
        "/opt/node.yaml",
    ]
    assert tree.read("/opt/node.yaml") == HEAD


@pytest.mark.parametrize(
    ("marker", "path"), [("/etc/debian_version", EXTRA), ("/etc/sysconfig/a", "/etc/sysconfig/kubelet")]
)
def test_staging_for_an_absent_kubelet(tree, marker, path):
    host = KubeletHost(tree, {marker: "", "/usr/bin/kubeadm": ""})
    result = host.run(reserved_cpus="0-1", allow=[])
    assert (result["staged"], result["restarted"], host.commands) == (True, False, [])
    assert tree.read(path) == "KUBELET_EXTRA_ARGS=--reserved-cpus=0-1\n"
    assert (host.plan(reserved_cpus="0-1").pending, host.plan().staged) == (False, True)
    host.undo(allow=[])
    assert not tree.path(path).exists()


def test_nothing_is_staged_with_no_sign_of_kubeadm(tree):
    host = KubeletHost(tree, {"/etc/debian_version": ""})
    before = tree.snapshot()
    with pytest.raises(Refusal, match="No kubelet was found, nor kubeadm"):
        host.run(reserved_cpus="0-1")
    assert tree.snapshot() == before


def test_staged_settings_outlast_kubeadm(tree):
    files = kubeadm_files()
    host = KubeletHost(tree, {path: files[path] for path in (KUBEADM_DROP_IN, EXTRA)})
    assert host.run(**WANTED, allow=[])["staged"]
    tree.write(CONFIG, HEAD + "cpuManagerPolicy: none\n")
    assert not host.start().plan(**WANTED).pending


@pytest.mark.parametrize(("state", "staged"), [("inactive", True), ("failed", False), ("activating", False)])
def test_only_a_kubelet_stopped_on_purpose_stays_down(tree, state, staged):
    host = KubeletHost(tree, kubeadm_files())
    host.state_when_down = state
    assert host.run(reserved_cpus="0")["staged"] == staged
    assert len(host.starts) == (not staged)
