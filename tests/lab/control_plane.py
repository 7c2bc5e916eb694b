"""A real etcd and kube-apiserver, on loopback and at native speed."""

from __future__ import annotations

from pathlib import Path

from lab.binaries import control_plane_programs
from lab.cluster import Cluster
from lab.commands import run
from lab.credentials import credentials
from lab.servers import Server
from lab.waiting import wait_until


class ControlPlane:
    def __init__(self, folder: Path, ports: list[int], saved: Path | None) -> None:
        self.port, client_port, peer_port = ports
        self._folder = folder
        self._data = folder / "etcd"
        if saved:
            run("cp", "-a", saved / "etcd", self._data)
        programs, keys = control_plane_programs(), credentials()
        etcd_url = f"http://127.0.0.1:{client_port}"
        self._etcd = Server(
            folder / "etcd.log",
            programs / "etcd",
            f"--data-dir={self._data}",
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
            "--heartbeat-interval=40",
            "--election-timeout=200",
            "--unsafe-no-fsync",
        )
        self._api_server = Server(
            folder / "kube-apiserver.log",
            programs / "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={keys / 'apiserver.pem'}",
            f"--tls-private-key-file={keys / 'apiserver.pem'}",
            f"--client-ca-file={keys / 'ca.crt'}",
            # As under kubeadm, a kubelet's credentials reach only its own Node and pods.
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            # These two need a controller manager.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--service-account-issuer=https://lab.invalid",
            f"--service-account-key-file={keys / 'apiserver.pem'}",
            f"--service-account-signing-key-file={keys / 'apiserver.pem'}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            "--enable-priority-and-fairness=false",
            "--watch-cache=false",
        )
        Cluster.write_kubeconfig(folder, self.port)

    def wait_until_ready(self) -> None:
        cluster = Cluster(self._folder)

        def ready() -> bool:
            self._etcd.check_alive()
            self._api_server.check_alive()
            return cluster.is_ready()

        wait_until(ready, "the API server", interval=0.2)

    def save(self, saved: Path) -> None:
        self.stop()
        run("cp", "-a", "--sparse=always", self._data, saved / "etcd")

    def stop(self) -> None:
        self._api_server.stop()
        self._etcd.stop()
