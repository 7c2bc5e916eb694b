# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one door to a host: its files and commands. With another root, it never reaches the live machine."""

from __future__ import annotations

import errno
import os
import posixpath
import re
import stat
import subprocess
from collections.abc import Sequence

from .._core.errors import Failure, Refusal
from .._core.quantity import MI

MAX_FILE_SIZE = 16 * MI
MAX_LINKS = 40
_CHUNK = 16384
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)
_FIXES: dict[int | None, str] = {
    errno.EACCES: "Run as root (become: true)",
    errno.EPERM: "Run as root (become: true)",
    errno.EISDIR: "Put a file in its place, or remove it",
}
COMMAND_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"


def decode(data: bytes) -> str:
    """Text that `encode` turns back into the very same bytes."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class Machine:
    """Paths are the host's own, absolute. A read gives None, or nothing, for what is absent, and refuses otherwise."""

    def __init__(self, root: str = "/") -> None:
        self.root = os.path.realpath(root).rstrip("/")
        self.live = not self.root
        self._folders = {"/": "/"}

    def read_bytes(self, path: str) -> bytes | None:
        try:
            descriptor = os.open(self.locate(path), os.O_RDONLY | os.O_NONBLOCK)
        except (OSError, ValueError) as error:
            self._refuse_unless_absent(path, error)
            return None
        try:
            chunks, size = [], 0
            while size <= MAX_FILE_SIZE and (data := os.read(descriptor, _CHUNK)):
                chunks.append(data)
                size += len(data)
        except OSError as error:
            self._refuse_unless_absent(path, error)
            return None
        finally:
            os.close(descriptor)
        if size > MAX_FILE_SIZE:
            raise Refusal(f"{path} is over {MAX_FILE_SIZE // MI} MiB, far more than such a file holds. Check it.")
        return b"".join(chunks)

    def read(self, path: str) -> str | None:
        data = self.read_bytes(path)
        return None if data is None else decode(data)

    def value(self, path: str) -> str | None:
        """A one-value kernel file, without its line end."""
        text = self.read(path)
        return None if text is None else text.strip(" \t\r\n\0")

    def number(self, path: str) -> int | None:
        """A kernel file that holds one count; None for `max`, too."""
        text = self.value(path) or ""
        return int(text) if re.fullmatch("[0-9]{1,20}", text) else None

    def entries(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self.locate(path)))
        except (OSError, ValueError) as error:
            self._refuse_unless_absent(path, error)
            return []

    def folders(self, path: str) -> list[str]:
        """The folders in a folder, links left out."""
        try:
            with os.scandir(self.locate(path)) as entries:
                return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        except (OSError, ValueError) as error:
            self._refuse_unless_absent(path, error)
            return []

    def mode(self, path: str) -> int | None:
        status = self._status(path)
        return status.st_mode if status else None

    def modified(self, path: str) -> float | None:
        """None in a copied tree, whose times say when it was copied."""
        status = self._status(path) if self.live else None
        return status.st_mtime if status else None

    def exists(self, path: str) -> bool:
        return self.mode(path) is not None

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self.mode(path) or 0)

    def link(self, path: str) -> str | None:
        folder, name = posixpath.split(path)
        try:
            return os.readlink(posixpath.join(self.locate(folder), name))
        except (OSError, ValueError):
            return None

    def locate(self, path: str) -> str:
        """Where a path really is. Links and `..` are followed as the host would, so they stay under the root."""
        try:
            return path if self.live else self.root + self._resolve(posixpath.join("/", path), [MAX_LINKS])
        except RecursionError:  # Each link may add a long path of its own.
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path) from None

    def set_value(self, path: str, value: str) -> None:
        """Write a kernel file. OSError is left to the caller, for whom its errno is the answer."""
        descriptor = os.open(self.locate(path), os.O_WRONLY | os.O_TRUNC)
        try:
            os.write(descriptor, encode(value + "\n"))
        finally:
            os.close(descriptor)

    def run(self, command: Sequence[str], *, check: bool = True, timeout: float = 120, stdin: bytes = b"") -> bytes:
        """A command's output. Without `check`, a missing or failing command gives what it printed, if anything."""
        try:
            if not self.live:
                raise OSError(errno.ENOEXEC, f"{self.root} is a copy of a host")
            environment = {"PATH": COMMAND_PATH, "LC_ALL": "C"}
            done = subprocess.run(
                command, input=stdin, capture_output=True, timeout=timeout, env=environment, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            if check:
                raise Failure(f"`{' '.join(command)}` did not run: {error}") from None
            return b""
        if check and done.returncode:
            raise Failure(f"`{' '.join(command)}` failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(self.locate(path))
        except (OSError, ValueError) as error:
            self._refuse_unless_absent(path, error)
            return None

    def _refuse_unless_absent(self, path: str, error: OSError | ValueError) -> None:
        """A file that passed for absent could be replaced, and then deleted by reset."""
        # The kernel has many words for a task or a cgroup that has gone, and a path with a NUL names nothing.
        if path.startswith(("/proc/", "/sys/")) or not isinstance(error, OSError) or error.errno in _ABSENT:
            return
        if error.errno == errno.ELOOP and not self.live:  # What leads out of a copy is not part of it.
            return
        fix = _FIXES.get(error.errno, "Check the file and its disk, then run again")
        raise Refusal(f"{path} cannot be read: {str(error.strerror).lower()}. {fix}.") from None

    def _resolve(self, path: str, links_left: list[int]) -> str:
        folder, name = posixpath.split(path)
        if folder.strip("/") and folder not in self._folders:
            if folder.count("/") > 4 * MAX_LINKS:
                raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG), path)
            self._folders[folder] = self._resolve(folder, links_left)
        parent = self._folders.get(folder, "/")
        if name in ("", ".", ".."):
            return posixpath.dirname(parent) if name == ".." else parent
        resolved = parent.rstrip("/") + "/" + name
        try:
            kind = os.lstat(self.root + resolved).st_mode
        except OSError:
            return resolved
        if stat.S_ISREG(kind) or stat.S_ISDIR(kind):
            return resolved
        links_left[0] -= 1
        # A device or a pipe in a copied tree would lead to the live machine.
        if not stat.S_ISLNK(kind) or links_left[0] < 0:
            raise OSError(errno.ELOOP, "not a file or folder within the root", path)
        return self._resolve(posixpath.join(parent, os.readlink(self.root + resolved)), links_left)
