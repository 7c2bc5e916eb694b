"""Run programs on the machine that hosts the lab."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from lab.errors import LabError

Word = str | Path

_PACKAGE_OF_PROGRAM = {
    "fakeroot": "fakeroot",
    "git": "git",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "nc.openbsd": "netcat-openbsd",
    "qemu-img": "qemu-utils",
    "qemu-system-x86_64": "qemu-system-x86",
    "setpriv": "util-linux",
    "ssh": "openssh-client",
}
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def locate(program: str) -> str | None:
    """Find a program, also in the sbin folders that a user's PATH leaves out."""
    return shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def run(*command: Word) -> str:
    """Return a command's output; a failure quotes it."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output, _ = process.communicate()
        except BaseException:
            # Not SIGKILL: mmdebstrap has mounts to undo.
            process.terminate()
            process.communicate()
            raise
    if process.returncode:
        raise LabError(f"{shlex.join(words)} exited with {process.returncode}:\n{output[-4000:]}")
    return output


def run_as_root(*command: Word) -> str:
    return run(*command) if os.geteuid() == 0 else run("sudo", *command)


def missing_packages() -> list[str]:
    packages = [package for program, package in _PACKAGE_OF_PROGRAM.items() if not locate(program)]
    return packages if DEBIAN_KEYRING.exists() else [*packages, "debian-archive-keyring"]


def install_packages(packages: list[str]) -> None:
    if not locate("apt-get"):
        raise LabError(f"The lab needs {', '.join(packages)}, and can install them only on Debian or Ubuntu.")
    apt_get = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300")
    try:
        run_as_root(*apt_get, "update")
    except LabError as error:
        # One broken third-party source fails the update, yet the distribution's own lists are fresh.
        print(error)
    run_as_root(*apt_get, "install", "--yes", "--no-install-recommends", *packages)
