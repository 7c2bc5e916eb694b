# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A tar.gz that mirrors a host's /: writing one, and reading one in memory, so that it is never unpacked."""

from __future__ import annotations

import gzip
import io
import posixpath
import stat
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._core.errors import Refusal, quoted
from .._core.quantity import MI
from .machine import MAX_FILE_SIZE, MAX_LINKS, Machine, decode, encode

MAX_SIZE = 128 * MI  # Unpacked. 512 CPUs, 500 pods and 20,000 threads take under a third of each limit.
MAX_MEMBERS = 200_000
_MAX_PATH = 4096
_KINDS = {tarfile.REGTYPE: stat.S_IFREG, tarfile.SYMTYPE: stat.S_IFLNK, tarfile.DIRTYPE: stat.S_IFDIR}


class Member(NamedTuple):
    mode: int  # With the file type bits.
    data: bytes = b""  # For a link, its target.


FOLDER = Member(stat.S_IFDIR | 0o755)


class ArchiveMachine(Machine):
    def __init__(self, root: str, members: Mapping[str, Member]) -> None:
        super().__init__(root)
        self._size = 0
        self._members = {"/": FOLDER}
        self._children: dict[str, set[str]] = {"/": set()}
        for path, member in members.items():
            self._add(path, member)

    def read_bytes(self, path: str) -> bytes | None:
        member = self._members.get(self._follow(path))
        return member.data if member and stat.S_ISREG(member.mode) else None

    def entries(self, path: str) -> list[str]:
        return sorted(self._children.get(self._follow(path), ()))

    def folders(self, path: str) -> list[str]:
        folder = self._follow(path).rstrip("/")
        return [name for name in self.entries(path) if stat.S_ISDIR(self._members[f"{folder}/{name}"].mode)]

    def mode(self, path: str) -> int | None:
        member = self._members.get(self._follow(path))
        return member.mode if member else None

    def link(self, path: str) -> str | None:
        folder, name = posixpath.split(path)
        member = self._members.get(posixpath.join(self._follow(folder), name))
        return decode(member.data) if member and stat.S_ISLNK(member.mode) else None

    def locate(self, path: str) -> str:
        raise FileNotFoundError(f"{path} is in an archive, and nowhere on this machine")

    def _add(self, path: str, member: Member) -> None:
        """With the folders above it. Those replace any file or link, so a path in the table passes through no link."""
        if path in self._children:
            return
        self._size += len(path) + tarfile.BLOCKSIZE  # One long path implies many folders.
        if self._size > MAX_SIZE:
            raise _too_large(self.root)
        self._members[path] = member
        if stat.S_ISDIR(member.mode):
            self._children[path] = set()
        folder, name = posixpath.split(path)
        self._add(folder, FOLDER)
        self._children[folder].add(name)

    def _follow(self, path: str) -> str:
        """Links and `..` are followed as the host would. A loop gives a path that does not exist."""
        member = self._members.get(path)
        if member and not stat.S_ISLNK(member.mode):
            return path
        names, here, links = path.split("/")[::-1], "/", 0
        while names:
            name = names.pop()
            step = posixpath.normpath(posixpath.join(here, name))
            member = self._members.get(step)
            if member is None or links > MAX_LINKS:
                return ""
            if stat.S_ISLNK(member.mode):
                links += 1
                names += decode(member.data).split("/")[::-1]
                step = "/" if member.data.startswith(b"/") else here
            here = step
        return here


def pack(members: Mapping[str, Member]) -> bytes:
    """The same members always give the same bytes."""
    kinds = {mode: kind for kind, mode in _KINDS.items()}
    # `tar` cannot unpack through a link, such as /lib, whose target comes later. So that becomes a folder.
    links = (path for path, member in members.items() if stat.S_ISLNK(member.mode))
    members = {**members, **{link: FOLDER for link in links if any(path.startswith(f"{link}/") for path in members)}}
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        for path, (mode, data) in sorted(members.items()):
            info = tarfile.TarInfo(path.lstrip("/"))
            info.type, info.mode = kinds[stat.S_IFMT(mode)], mode & 0o777
            if info.issym():
                info.linkname = decode(data)
            else:
                info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), compresslevel=6, mtime=0)


def unpack(path: str) -> dict[str, Member]:
    try:
        return dict(_members(path))
    except (OSError, EOFError, ValueError, OverflowError, RecursionError, zlib.error, tarfile.TarError) as error:
        cause = "it is cut short" if isinstance(error, EOFError) else error
        raise Refusal(
            f"root {quoted(path)} is not a readable capture ({cause}). Capture the host again; a sosreport must be "
            "unpacked first."
        ) from None


def _members(path: str) -> Iterator[tuple[str, Member]]:
    with gzip.open(path) as file:
        data = file.read(MAX_SIZE + 1)
    if len(data) > MAX_SIZE:
        raise _too_large(path)
    with tarfile.TarFile(fileobj=io.BytesIO(data), encoding="utf-8") as tar:
        for count, info in enumerate(tar, 1):
            if count >= MAX_MEMBERS or not 0 <= info.size <= MAX_FILE_SIZE:
                raise _too_large(path)
            if len(info.name) > _MAX_PATH or info.name.count("/") > 4 * MAX_LINKS:
                raise ValueError("a path in it is too long")
            if info.type in _KINDS and not info.issparse():  # Hard links, devices and pipes are left out too.
                content = tar.extractfile(info) if info.isfile() else None
                body = content.read() if content else encode(info.linkname)
                name = posixpath.normpath("/" + info.name.lstrip("/"))
                yield name, Member(_KINDS[info.type] | info.mode & 0o777, body)
        if data[tar.offset :].strip(b"\0"):  # tarfile takes a damaged header for the end.
            raise ValueError("it is damaged")


def _too_large(path: str) -> Refusal:
    return Refusal(
        f"root {quoted(path)} contains far more than a capture does: the limits are {MAX_SIZE // MI} MiB unpacked, "
        f"{MAX_FILE_SIZE // MI} MiB a file and {MAX_MEMBERS} members. Check where it came from."
    )
