"""Bring a guest from its first boot to the state that is saved."""

from __future__ import annotations

import json

from lab.controller import Controller
from lab.credentials import credentials
from lab.flavours import LEGACY, SELINUX, Flavour
from lab.guest import Guest
from lab.pods import IMAGE, STANDARD_PODS, STATIC_POD
from lab.progress import step

_START_UWSGI = (
    f"docker load --input /opt/busybox.tar && docker run --detach --name uwsgi --restart always --network host "
    f"--volume /usr:/usr:ro --volume /lib:/lib:ro --volume /lib64:/lib64:ro {IMAGE} "
    "uwsgi --master --processes 2 --http-socket 127.0.0.1:8080"
)


def provision(guest: Guest, flavour: Flavour) -> None:
    with step(f"Booting {guest.name}"):
        guest.wait_for_boot()
        if flavour == SELINUX:
            _label_and_enforce(guest)
        guest.run("systemctl is-system-running --wait || { systemctl --failed; exit 1; }")
        if flavour.has_grub:
            guest.run("grub-editenv /boot/grub/grubenv create && update-grub")
    with step(f"Starting {guest.name}'s kubelet and pods"):
        keys = credentials()
        guest.write("/etc/kubernetes/pki/ca.crt", (keys / "ca.crt").read_text())
        client = (keys / f"{guest.name}.pem").read_text()
        guest.write("/var/lib/kubelet/pki/kubelet-client-current.pem", client, mode=0o600)
        guest.write("/etc/kubernetes/manifests/static.yaml", json.dumps(STATIC_POD, indent=2))
        guest.cluster.send("POST", "namespaces", {"metadata": {"name": guest.namespace}})
        for pod in STANDARD_PODS:
            guest.submit_pod(pod)
        guest.run("ctr --namespace k8s.io images import /opt/busybox.tar && systemctl enable --now kubelet")
        if flavour == LEGACY:
            guest.run(_START_UWSGI)
        guest.wait_until_ready()
        for pod in STANDARD_PODS:
            guest.wait_for_pod(pod["metadata"]["name"])
        # Fills the guest's page cache and bytecode cache with what every task needs.
        Controller(guest).module("ansible.builtin.ping", host=guest.name)


def _label_and_enforce(guest: Guest) -> None:
    """The disk is made with no labels, and a process gets its domain only as it starts."""
    guest.run("setfiles -F /etc/selinux/default/contexts/files/file_contexts /", timeout=900)
    guest.run("sed -i s/^SELINUX=.*/SELINUX=enforcing/ /etc/selinux/config")
    previous = guest.boot_id()
    guest.run("systemctl reboot", check=False)
    guest.wait_for_boot(previous)
