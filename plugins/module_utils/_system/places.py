# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds where a path leads, without following a link that another user could have put there.

Each folder is opened from the one above it, and the caller works from the last one's descriptor. So nothing that is
swapped in after the check can change where a write lands.
"""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass

from .._core.errors import Refusal
from .machine import MAX_LINKS, Machine

_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ForeignLink(Refusal):
    def __init__(self, path: str, link: str) -> None:
        where = "it" if link == path else link
        super().__init__(
            f"{path} is not written, because {where} is a link that a user other than root could have made. "
            "Remove the link, or make root its owner and the only user who can write to the folders above it."
        )


@dataclass(frozen=True)
class Place:
    folder: int  # An open descriptor.
    name: str


@dataclass(frozen=True)
class _Folder:
    descriptor: int
    path: str
    exposed: bool  # Another user can move things in it, or in a folder above it.


@contextlib.contextmanager
def opened(machine: Machine, path: str, *, new_folders: int | None = None, removing: bool = False) -> Iterator[Place]:
    """`new_folders` is the mode for folders that are missing; without it, they raise FileNotFoundError.

    The place itself can be a link that was not followed: one to be removed, or a user's own in a folder open to them.
    """
    with contextlib.ExitStack() as descriptors:

        def enter(name: str, parent: _Folder | None) -> _Folder:
            descriptor = os.open(name, _AS_FOLDER, dir_fd=parent.descriptor if parent else None)
            descriptors.callback(os.close, descriptor)
            exposed = bool(parent and parent.exposed) or _others_can_move_things(descriptor)
            return _Folder(descriptor, f"{parent.path}/{name}" if parent else "", exposed)

        trail, names, links = [enter(machine.root or "/", None)], _names(path), 0
        while names:
            name, here = names.pop(0), trail[-1]
            if name == "..":
                trail = trail[:-1] or trail
                continue
            status = _status(here, name)
            if status and stat.S_ISLNK(status.st_mode):
                is_ours, is_shared = _is_trusted(status.st_uid), here.exposed or _others_can_write(here.descriptor)
                if is_ours and not is_shared:
                    if (links := links + 1) > MAX_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                    target = os.readlink(name, dir_fd=here.descriptor)
                    trail, names = trail[:1] if target.startswith("/") else trail, [*_names(target), *names]
                    continue
                if names or not (removing or (is_shared and not is_ours)):
                    raise ForeignLink(path, f"{here.path}/{name}")
            if not names:
                yield Place(here.descriptor, name)
                return
            if status is None and new_folders is not None:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, new_folders, dir_fd=here.descriptor)
            trail.append(enter(name, here))
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), path)


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _status(folder: _Folder, name: str) -> os.stat_result | None:
    try:
        return os.lstat(name, dir_fd=folder.descriptor)
    except FileNotFoundError:
        return None


def _is_trusted(user: int) -> bool:
    return user in (0, os.geteuid())


def _others_can_move_things(folder: int) -> bool:
    """In a sticky folder such as /tmp, they can add entries, but cannot move root's."""
    status = os.fstat(folder)
    return not _is_trusted(status.st_uid) or (_others_can_write(folder) and not status.st_mode & stat.S_ISVTX)


def _others_can_write(folder: int) -> bool:
    status = os.fstat(folder)
    if status.st_mode & stat.S_IWOTH:
        return True
    # With an ACL, the group's bits are the most that it gives to any user.
    return bool(status.st_mode & stat.S_IWGRP) and (status.st_gid not in (0, os.getegid()) or _has_acl(folder))


def _has_acl(folder: int) -> bool:
    try:
        return "system.posix_acl_access" in os.listxattr(folder)
    except OSError:
        return False
