# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A tar.gz that mirrors a host's /: writing one, and reading one in memory, so that it is never unpacked."""

from __future__ import annotations

import io
import os
import posixpath
import stat
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._core.errors import Refusal, quoted
from .._core.quantity import MI
from .machine import MAX_FILE_SIZE, MAX_LINKS, Machine, decode, encode

MAX_SIZE = 128 * MI  # Unpacked. 512 CPUs, 500 pods and 20,000 threads take under a third of each limit.
MAX_MEMBERS = 200_000
_MAX_PATH = 4096
_BLOCK = 512
_KINDS = {b"0": stat.S_IFREG, b"\0": stat.S_IFREG, b"2": stat.S_IFLNK, b"5": stat.S_IFDIR}


class Member(NamedTuple):
    mode: int  # With its kind.
    data: bytes = b""  # A link's is its target.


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
        self._size += len(path) + _BLOCK  # One long path implies many folders.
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
    import gzip
    import tarfile

    kinds = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}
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
        return dict(_members(_decompress(path), path))
    except (OSError, ValueError, zlib.error) as error:
        raise Refusal(
            f"root {quoted(path)} is not a readable capture ({error}). Capture the host again; a sosreport must be "
            "unpacked first."
        ) from None


def _decompress(path: str) -> bytearray:
    data, stream = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 16)
    if os.path.getsize(path) > MAX_SIZE:
        raise _too_large(path)
    with open(path, "rb") as file:
        while not stream.eof and (chunk := file.read(16384)):  # A chunk unpacks to at most 17 MB.
            data += stream.decompress(chunk)
            if len(data) > MAX_SIZE:
                raise _too_large(path)
    if not stream.eof:
        raise ValueError("it is cut short")
    return data


def _members(data: bytearray, source: str) -> Iterator[tuple[str, Member]]:
    """`tarfile` reads ten times slower, which an audit of a fleet pays for each host, and sets no limits of its own."""
    offset, long_names = 0, {}
    for _ in range(MAX_MEMBERS):
        header = bytes(data[offset : offset + _BLOCK])
        if not header.strip(b"\0"):
            return
        kind, size = header[156:157], int(_text(header[124:136]), 8)
        if size > MAX_FILE_SIZE:
            raise _too_large(source)
        if header[257:262] != b"ustar" or not 0 <= size <= len(data) - offset - _BLOCK:
            raise ValueError("it is not a tar file")
        body = bytes(data[offset + _BLOCK : offset + _BLOCK + size])
        offset += _BLOCK + size + -size % _BLOCK
        if kind in (b"L", b"K", b"x"):
            long_names.update(_long_names(kind, body[: 4 * _MAX_PATH]))
            continue
        prefix = _text(header[345:500]) if header[262:263] == b"\0" else ""
        name = long_names.get("path") or f"{prefix}/{_text(header[:100])}"
        if kind == b"2":
            body = encode(long_names.get("linkpath") or _text(header[157:257]))
        if len(name) > _MAX_PATH or name.count("/") > 4 * MAX_LINKS:
            raise ValueError("a path in it is too long")
        if kind in _KINDS:  # Hard links, devices and pipes are left out.
            mode = _KINDS[kind] | int(_text(header[100:108]), 8) & 0o777
            yield posixpath.normpath("/" + name.lstrip("/")), Member(mode, body)
        long_names = {}
    raise _too_large(source)


def _long_names(kind: bytes, body: bytes) -> dict[str, str]:
    """What a GNU or a POSIX extended header says of the next member."""
    if kind != b"x":
        return {"path" if kind == b"L" else "linkpath": _text(body)}
    records = (line.partition(" ")[2].partition("=") for line in decode(body).split("\n"))
    return {key: value for key, _, value in records if key in ("path", "linkpath")}


def _text(field: bytes) -> str:
    return decode(field.partition(b"\0")[0])


def _too_large(path: str) -> Refusal:
    return Refusal(
        f"root {quoted(path)} holds far more than a capture does: the limits are {MAX_SIZE // MI} MiB unpacked, "
        f"{MAX_FILE_SIZE // MI} MiB a file and {MAX_MEMBERS} members. Check where it came from."
    )
