"""On each platform, a setting goes where its own tooling leaves it. The files are those that it writes."""

import json

import pytest
import yaml
from ansible_collections.coresplit.aio.plugins.module_utils._core.errors import Refusal
from support.cases import audit
from support.kubelets import EXTRA, HEAD, KubeletHost, kubeadm_files

WANTED = {"reserved_cpus": "0-1", "reserved_memory": "1Gi"}
SYSTEMD = "/etc/systemd/system"
EKS_CONFIG = "/etc/kubernetes/kubelet/config.json"
CGROUPS = {"kubeReservedCgroup": "/runtime", "systemReservedCgroup": "/system"}
NODEADM = {
    f"{SYSTEMD}/kubelet.service": (
        "[Service]\nEnvironmentFile=/etc/eks/kubelet/environment\nExecStart=/usr/bin/kubelet $NODEADM_KUBELET_ARGS\n"
    ),
    "/etc/eks/kubelet/environment": f'NODEADM_KUBELET_ARGS="--config={EKS_CONFIG} --config-dir={EKS_CONFIG}.d"\n',
    EKS_CONFIG: json.dumps({"kubeReserved": {"memory": "574Mi"}, **CGROUPS}),
    f"{EKS_CONFIG}.d/40-nodeadm.conf": json.dumps({**yaml.safe_load(HEAD), "maxPods": 58}),
}
BOOTSTRAP = {
    "/etc/eks/bootstrap.sh": "",
    f"{SYSTEMD}/kubelet.service": (
        "[Service]\nExecStart=/usr/bin/kubelet --config /etc/kubernetes/kubelet/kubelet-config.json "
        "$KUBELET_ARGS $KUBELET_EXTRA_ARGS\n"
    ),
    f"{SYSTEMD}/kubelet.service.d/30-kubelet-extra-args.conf": "[Service]\nEnvironment='KUBELET_EXTRA_ARGS=--v=2'\n",
    "/etc/kubernetes/kubelet/kubelet-config.json": json.dumps(CGROUPS),
}
K0S_CONFIG = "/run/k0s/kubelet/config.yaml"
K0S = {
    f"{SYSTEMD}/k0sworker.service": "[Service]\nExecStart=/usr/local/bin/k0s worker --token-file=/etc/k0s/token\n",
    K0S_CONFIG: HEAD + "kubeReservedCgroup: system.slice\nfailSwapOn: false\n",
}
SNAP_ARGS = "/var/snap/k8s/common/args/kubelet"
SNAP = {SNAP_ARGS: '--root-dir="/var/lib/kubelet"\n--fail-swap-on="false"\n'}
MICROSHIFT_CONFIG = "/var/lib/microshift/resources/kubelet/config/config.yaml"
MICROSHIFT = {
    "/etc/microshift/config.yaml": "kubelet:\n  maxPods: 90\n",
    "/var/lib/microshift/version": '{"version": "4.19.2"}',
    MICROSHIFT_CONFIG: HEAD + "cgroupDriver: systemd\nfailSwapOn: false\nmaxPods: 90\n",
}
RANCHERS = "/etc/rancher/rke2/config.yaml.d/50-rancher.yaml"
# The name, the files, the process and its command, and the files that the tooling writes again.
HOSTS = {
    "nodeadm": ("eks", NODEADM, "kubelet", None, set(NODEADM)),
    "bootstrap.sh": ("eks", BOOTSTRAP, "kubelet", None, set(BOOTSTRAP)),
    "k0s": ("k0s", K0S, "kubelet", ["/var/lib/k0s/bin/kubelet", f"--config={K0S_CONFIG}"], {K0S_CONFIG}),
    "snap": ("k8s-snap", SNAP, "kubelet", ["/snap/k8s/4001/bin/kubelet", "--fail-swap-on=false"], set()),
    "microshift": ("microshift", MICROSHIFT, "microshift", ["microshift", "run"], {MICROSHIFT_CONFIG}),
    "rancher": ("rke2", {RANCHERS: '{"kubelet-arg": ["reserved-cpus=0"]}'}, "kubelet", None, {RANCHERS}),
}


def edits(host, **options):
    return {change.target: change.after for change in host.plan(**options).of_kind("file")}


@pytest.mark.parametrize("kind", HOSTS)
def test_a_setting_outlasts_the_tooling(tree, kind):
    name, files, process, command, rewritten = HOSTS[kind]
    host = KubeletHost(tree, files, process, command).start()
    assert host.kubelet.distribution == name
    assert "cpu-not-reserved" in audit(tree.root, plan=False, platform_cpus="0-1")["findings"]

    written = edits(host, **WANTED)
    for path, text in written.items():
        tree.write(path, text)

    assert written
    assert not rewritten & written.keys()
    settings = host.stop().kubelet.configured
    assert (str(settings.reserved_cpus), settings.memory_in("systemReserved")) == ("0-1", 1 << 30)
    assert "kubelet-will-not-start" not in audit(tree.root, plan=False)["findings"]
    assert edits(host, **WANTED) == {}


def test_nodeadms_cgroups_are_overridden_even_where_someone_has_taken_them_out(tree):
    host = KubeletHost(tree, {**NODEADM, EKS_CONFIG: '{"maxPods": 58}'}).start()
    (text,) = edits(host, **WANTED).values()
    assert {"kubeReservedCgroup": "", "systemReservedCgroup": ""}.items() <= yaml.safe_load(text).items()


def test_k0s_gets_its_flags_in_one_word_of_its_own_command(tree):
    (text,) = edits(KubeletHost(tree, K0S, command=HOSTS["k0s"][3]).start(), reserved_cpus="0-1").values()
    assert "--token-file=/etc/k0s/token" in text
    assert "--kubelet-extra-args=--reserved-cpus=0-1 --kube-reserved-cgroup=" in text.replace("\\x20", " ")


def test_microshift_gets_a_section_of_its_own_configuration(tree):
    host = KubeletHost(tree, MICROSHIFT, "microshift", ["microshift", "run"]).start()
    written = {path: yaml.safe_load(text) for path, text in edits(host, reserved_cpus="0-1").items()}
    assert written == {"/etc/microshift/config.d/99-coresplit.yaml": {"kubelet": {"reservedSystemCPUs": "0-1"}}}

    tree.write("/var/lib/microshift/version", '{"version": "4.17.3"}')
    with pytest.raises(Refusal, match=r"before 4\.18"):
        host.plan(reserved_cpus="0-1")


@pytest.mark.parametrize(
    "lines",
    [
        "ExecStart=/opt/kubelet --reserved-cpus=0 --v=2",
        'Environment="ARGS=--reserved-cpus=0 --v=2"\nExecStart=/opt/kubelet $ARGS',
    ],
)
def test_flags_in_a_unit_under_etc_are_edited_in_place(tree, lines):
    unit = f"{SYSTEMD}/kubelet.service"
    host = KubeletHost(tree, {unit: f"[Service]\n{lines}\n"}).start()
    host.run(reserved_cpus="0-1")
    assert tree.read(unit) == f"[Service]\n{lines.replace('cpus=0', 'cpus=0-1')}\n"


def test_flags_behind_a_bom_are_not_in_force_and_the_cause_is_named(tree):
    host = KubeletHost(tree, {**kubeadm_files(), EXTRA: "\ufeffKUBELET_EXTRA_ARGS=--reserved-cpus=0-1\n"}).start()
    assert not host.kubelet.configured.reserved_cpus

    host.run(reserved_cpus="0-1")

    assert str(host.kubelet.running.reserved_cpus) == "0-1"
    assert "byte order mark" in " ".join(host.session.warnings)
