# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How each distribution runs its kubelet. A unit file, where there is one, outranks the defaults here."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._core.kubelet.state import OPENSHIFT, STARLINGX

KUBEADM_CONFIG = "/var/lib/kubelet/config.yaml"
KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
DEBIAN_FLAGS = "/etc/default/kubelet"
RPM_FLAGS = "/etc/sysconfig/kubelet"
OPENSHIFT_CONFIG = "/etc/kubernetes/kubelet.conf"  # Anywhere else, this is a kubeconfig.
_SNAP = "/var/snap/microk8s"


@dataclass(frozen=True)
class Distribution:
    name: str
    markers: tuple[str, ...] = ()  # Any of these paths gives it away.
    units: tuple[str, ...] = ("kubelet.service",)
    processes: tuple[str, ...] = ("kubelet", "hyperkube")
    embedded: bool = False  # The kubelet runs inside another program, so no command line shows its flags.
    flags: str = ""  # What it passes by default.
    variables: tuple[str, ...] = ()  # Those that follow on the command line.
    environment_files: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()  # Files that it rewrites, and that something stronger can override.
    arguments_file: str = ""
    rancher: bool = False  # It takes `kubelet-arg` from /etc/rancher/<name>.
    program: str | None = None
    owner: str | None = None
    caveat: str = ""  # What will become of an edit.


KUBEADM = Distribution(
    "kubeadm",
    markers=(KUBEADM_CONFIG, KUBEADM_FLAGS, DEBIAN_FLAGS, RPM_FLAGS),
    flags=f"--config={KUBEADM_CONFIG} --kubeconfig=/etc/kubernetes/kubelet.conf",
    variables=("KUBELET_KUBEADM_ARGS", "KUBELET_EXTRA_ARGS"),
    environment_files=(KUBEADM_FLAGS, DEBIAN_FLAGS, RPM_FLAGS),
    generated=(KUBEADM_CONFIG, KUBEADM_FLAGS),
    program="kubelet",
)
STARLING = replace(
    KUBEADM,
    name=STARLINGX,
    markers=("/etc/platform/platform.conf",),
    owner=STARLINGX,
    caveat="StarlingX regenerates the kubelet's flags at the next unlock. `system host-cpu-modify` lasts.",
)
SHIFT = Distribution(
    OPENSHIFT,
    markers=("/etc/machine-config-daemon", "/etc/openshift/kubelet.conf.d"),
    flags=f"--config={OPENSHIFT_CONFIG} --kubeconfig=/var/lib/kubelet/kubeconfig",
    program="kubelet",
    owner=OPENSHIFT,
    caveat="The machine-config operator owns the kubelet's files, and may degrade the node. A KubeletConfig lasts.",
)
KUBESPRAY = Distribution(
    "kubespray",
    markers=("/etc/kubernetes/kubelet.env", "/etc/kubernetes/kubelet-config.yaml"),
    flags="--config=/etc/kubernetes/kubelet-config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf",
    variables=("KUBELET_ARGS",),
    environment_files=("/etc/kubernetes/kubelet.env",),
    program="kubelet",
    caveat="Kubespray's next run rewrites the kubelet's files. Put these settings in kubelet_config_extra_args too.",
)
MICROK8S = Distribution(
    "microk8s",
    markers=(f"{_SNAP}/current/args/kubelet",),
    units=("snap.microk8s.daemon-kubelite.service",),
    processes=("kubelite",),
    embedded=True,
    flags=f"--root-dir={_SNAP}/common/var/lib/kubelet",
    arguments_file=f"{_SNAP}/current/args/kubelet",
)
PLAIN = Distribution("plain")
UNKNOWN = Distribution("unknown")
SNAP_VARIABLES = {"SNAP_DATA": f"{_SNAP}/current", "SNAP_COMMON": f"{_SNAP}/common", "SNAP": "/snap/microk8s/current"}


def _rancher(name: str, units: tuple[str, ...], processes: tuple[str, ...], embedded: bool) -> Distribution:
    agent = f"/var/lib/rancher/{name}/agent"
    return Distribution(
        name,
        markers=(agent, f"/etc/rancher/{name}"),
        units=units,
        processes=processes,
        embedded=embedded,
        flags=(
            f"--config-dir={agent}/etc/kubelet.conf.d --kubeconfig={agent}/kubelet.kubeconfig "
            "--container-runtime-endpoint=unix:///run/k3s/containerd/containerd.sock"
        ),
        generated=tuple(
            f"{agent}/etc/kubelet.conf.d/{file}" for file in (f"00-{name}-defaults.conf", "10-cli-config.conf")
        ),
        rancher=True,
        program=name,
    )


K3S = _rancher("k3s", ("k3s.service", "k3s-agent.service"), ("k3s-server", "k3s-agent", "k3s"), embedded=True)
RKE2 = _rancher("rke2", ("rke2-server.service", "rke2-agent.service"), ("kubelet",), embedded=False)

# In the order that they are tried: several also leave kubeadm's files about.
KNOWN = (STARLING, SHIFT, KUBESPRAY, RKE2, K3S, MICROK8S, KUBEADM)
BY_NAME = {each.name: each for each in (*KNOWN, PLAIN, UNKNOWN)}
PROCESS_NAMES = frozenset(name for each in KNOWN for name in each.processes)
