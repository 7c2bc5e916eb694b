"""A modern guest that leaves the lab's cluster and runs its own, from a whole `kubeadm init`.

No registry is in reach, so each image is the guest's busybox under another name, with the real program mounted in it.
"""

from __future__ import annotations

import json
import subprocess

from lab import binaries
from lab.cluster import Json
from lab.flavours import MODERN
from lab.guest import Guest, Resources
from lab.pods import IMAGE

PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
_ADDRESS = "10.0.2.15"
_PROGRAMS = "/opt/control-plane"
_ETCD_TAG = "3.4.16-0"  # kubeadm chooses etcd's flags by it.
_API = "kubeadm.k8s.io/v1beta4"


def leave_cluster(guest: Guest) -> None:
    """Afterwards the guest is as kubeadm's packages leave a host, with the images pulled."""
    folders = dict.fromkeys(PODS[:2], binaries.control_plane_programs())
    folders |= dict.fromkeys(PODS[2:], binaries.manager_programs())
    guest.write("/root/kubeadm.yaml", configuration(guest.read("/var/lib/kubelet/config.yaml")))
    for name, text in patches().items():
        guest.write(f"/root/patches/{name}", text)
    guest.run(f"kubeadm reset --force && systemctl stop kubepods.slice && rm -r /var/log/pods/* && mkdir {_PROGRAMS}")
    for name, folder in folders.items():
        with (folder / name).open("rb") as program:
            script = f"cat > {_PROGRAMS}/{name} && chmod +x {_PROGRAMS}/{name}"
            subprocess.run([*guest.ssh.command(), script], stdin=program, check=True)
    tags = [f"localhost/{name}:{_ETCD_TAG if name == 'etcd' else f'v{MODERN.kubernetes}'}" for name in PODS]
    guest.run(f"ctr --namespace k8s.io images tag {IMAGE} {' '.join(tags)} localhost/pause:3.10.1")


def init(guest: Guest) -> str:
    return guest.run("kubeadm init --config /root/kubeadm.yaml", timeout=900).stdout


def get(guest: Guest, path: str) -> str:
    """From the guest's own API server, with its kubelet's rights."""
    keys = "--cacert /etc/kubernetes/pki/ca.crt --cert /var/lib/kubelet/pki/kubelet-client-current.pem"
    return guest.run(f"curl --silent --show-error {keys} https://{_ADDRESS}:6443/{path}").stdout


def allocatable(guest: Guest) -> Resources:
    return Resources.parse(json.loads(get(guest, f"api/v1/nodes/{guest.name}"))["status"]["allocatable"])


def configuration(kubelet: str) -> str:
    """An emulated control plane needs more time, and would lose any election."""
    kubelet_arguments = _arguments({"node-ip": _ADDRESS, "housekeeping-interval": "1m"})
    node = {
        "apiVersion": _API,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": _ADDRESS},
        "nodeRegistration": {"kubeletExtraArgs": kubelet_arguments, "ignorePreflightErrors": ["all"]},
        "patches": {"directory": "/root/patches"},
        "timeouts": {"controlPlaneComponentHealthCheck": "10m", "kubernetesAPICall": "5m"},
    }
    cluster = {
        "apiVersion": _API,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{MODERN.kubernetes}",
        "imageRepository": "localhost",
        "encryptionAlgorithm": "ECDSA-P256",
        "etcd": {"local": {"imageTag": _ETCD_TAG}},
        "controllerManager": {"extraArgs": _arguments({"leader-elect": "false"})},
        "scheduler": {"extraArgs": _arguments({"leader-elect": "false"})},
        "dns": {"disabled": True},
        "proxy": {"disabled": True},
    }
    return "\n---\n".join([json.dumps(node), json.dumps(cluster), kubelet])


def patches() -> dict[str, str]:
    return {f"{name}+strategic.json": json.dumps(_patch(name)) for name in PODS}


def _patch(name: str) -> Json:
    mounts = {"programs": _PROGRAMS, "lib": "/lib", "lib64": "/lib64"}
    container = {
        "name": name,
        "env": [{"name": "PATH", "value": _PROGRAMS}, {"name": "GOMAXPROCS", "value": "2"}],
        "volumeMounts": [{"name": key, "mountPath": path, "readOnly": True} for key, path in mounts.items()],
        "livenessProbe": None,
        "readinessProbe": None,
        "startupProbe": None,
    }
    volumes = [{"name": key, "hostPath": {"path": path}} for key, path in mounts.items()]
    return {"spec": {"containers": [container], "volumes": volumes}}


def _arguments(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
