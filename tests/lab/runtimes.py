"""Other container runtimes, copied into a running modern guest so that its image stays small."""

from __future__ import annotations

from lab.debian import package_files
from lab.guest import Guest
from lab.pods import IMAGE

_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_CRUN = ("trixie", ("crun", "libyajl2"), ("usr/bin", _LIBRARIES))
_CONTAINERD_2 = ("forky", ("containerd",), ("usr/bin/containerd", "usr/bin/containerd-shim-runc-v2"))
_PODMAN = (
    "trixie",
    (
        *("podman", "conmon", "netavark", "golang-github-containers-common", "golang-github-containers-image"),
        *("libassuan9", "libgpg-error0", "libgpgme11t64", "libsubid5"),
    ),
    ("etc/containers", "usr/bin", "usr/lib/podman/netavark", "usr/share/containers", _LIBRARIES),
)
_CONTAINERD_CONFIG = "/etc/containerd/config.toml"


def use_crun(guest: Guest) -> None:
    """Pods that start from now on run under Debian 13's crun. Running ones stay with runc."""
    _install(guest, *_CRUN)
    guest.write(_CONTAINERD_CONFIG, guest.read(_CONTAINERD_CONFIG) + '  BinaryName = "/usr/bin/crun"\n')
    guest.run("systemctl restart containerd")


def use_containerd_2(guest: Guest) -> None:
    """Running pods keep their shims."""
    _install(guest, *_CONTAINERD_2)
    guest.run("systemctl restart containerd")


def install_podman(guest: Guest) -> None:
    _install(guest, *_PODMAN)
    guest.run("podman load --quiet --input /opt/busybox.tar")


def run_podman_container(guest: Guest, name: str) -> int:
    """A rootful container, which Podman puts in machine.slice. Gives its PID."""
    guest.run(f"podman run --detach --network host --pull never --pidfile /run/{name}.pid --name {name} {IMAGE}")
    return int(guest.read(f"/run/{name}.pid"))


def _install(guest: Guest, suite: str, packages: tuple[str, ...], paths: tuple[str, ...]) -> None:
    guest.run("tar -C / -xf -", stdin=package_files(suite, packages, paths).read_bytes())
