"""Debian root file systems, from the default mirror."""

from __future__ import annotations

import os
import shlex
import tarfile
from pathlib import Path

from lab.cache import cached
from lab.commands import DEBIAN_KEYRING, Word, run, run_as_root
from lab.flavours import Flavour

_PACKAGES = (
    "busybox-static,containerd,containernetworking-plugins,curl,dbus,iproute2,iptables,kmod,libpam-systemd,"
    "linux-image-cloud-amd64,openssh-server,procps,python3,python3-psutil,python3-yaml,runc,systemd,systemd-sysv,udev"
)
_OUT_OF_SUPPORT = ("bullseye",)  # The indexes of their security updates name files that are gone.
_OPTIONS = (
    "--variant=minbase",
    "--dpkgopt=force-unsafe-io",
    "--dpkgopt=path-exclude=/usr/share/doc/*",
    "--dpkgopt=path-exclude=/usr/share/locale/*",
    # An initramfs with only the disk driver is quicker to make and to boot.
    '--essential-hook=mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"',
    '--essential-hook=echo MODULES=list > "$1/etc/initramfs-tools/conf.d/lab"',
    '--essential-hook=printf "virtio_pci\\nvirtio_blk\\next4\\n" > "$1/usr/share/initramfs-tools/modules.d/lab"',
    '--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"',
)


def root_archive(flavour: Flavour) -> Path:
    options: tuple[str, ...] = (*_OPTIONS, f"--include={','.join([_PACKAGES, *flavour.packages])}")
    if flavour.suite in _OUT_OF_SUPPORT:
        options += (f'--aptopt=APT::Default-Release "{flavour.suite}"',)

    def build(folder: Path) -> None:
        _bootstrap(flavour.suite, folder / "root.tar", _keyring(), *options)

    title = f"Installing Debian {flavour.suite}"
    return cached(f"debian-{flavour.suite}", options, title, build) / "root.tar"


def package_files(suite: str, packages: tuple[str, ...], paths: tuple[str, ...]) -> Path:
    """A tar file of what these packages install under `paths`. Their dependencies are not fetched."""

    def build(folder: Path) -> None:
        # mmdebstrap is here for the apt that it sets up for the suite: this variant installs nothing.
        apt_get = 'APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get -qq'
        fetch = f'cd "$1/tmp" && {apt_get} update && {apt_get} download {" ".join(packages)}'
        unpack = 'for deb in *.deb; do dpkg-deb --extract "$deb" "$1/files" || exit; done'
        pack = f'tar -C "$1/files" -cf {shlex.quote(str(folder / "files.tar"))} {" ".join(paths)}'
        hook = f"--setup-hook={fetch} && {unpack} && {pack}"
        # It ignores this machine's apt settings, which say whether the mirror is a snapshot with old indexes.
        settings = run("apt-config", "dump", "Acquire::Check-Valid-Until").splitlines()
        options = ("--variant=extract", "--skip=update", hook, *(f"--aptopt={line}" for line in settings))
        _bootstrap(suite, folder / "root.tar", _keyring(), *options)
        (folder / "root.tar").unlink()

    title = f"Fetching {packages[0]} from Debian {suite}"
    return cached(f"packages-{suite}", (packages, paths), title, build) / "files.tar"


def _keyring() -> Path:
    """Return keys that know Debian 13. Older keys still vouch for Debian 12, whose keyring package has them."""
    if any(DEBIAN_KEYRING.parent.glob("debian-archive-trixie-*")):
        return DEBIAN_KEYRING

    def build(folder: Path) -> None:
        archive = folder / "keyring.tar"
        _bootstrap("bookworm", archive, DEBIAN_KEYRING, "--variant=extract", "--include=debian-archive-keyring")
        with tarfile.open(archive) as members:
            keys = members.extractfile(f".{DEBIAN_KEYRING}")
            assert keys is not None
            (folder / DEBIAN_KEYRING.name).write_bytes(keys.read())

    return cached("keyring", "bookworm", "Fetching Debian's archive keys", build) / DEBIAN_KEYRING.name


def _bootstrap(suite: str, archive: Path, keyring: Path, *options: Word) -> None:
    # apt's own user cannot read a keyring under a home folder.
    apt_user = '--aptopt=APT::Sandbox::User "root"'
    run_as_root("mmdebstrap", "--architectures=amd64", f"--keyring={keyring}", apt_user, *options, suite, archive)
    run_as_root("chown", f"{os.getuid()}:{os.getgid()}", archive)
