# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Atomic file writes that keep owner, mode, labels and root's links."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Mapping

from .._core.changes import FILE, Change
from .._core.errors import Failure
from . import places
from .machine import Machine, encode
from .places import Place


def file_changes(machine: Machine, wanted: dict[str, str | None]) -> list[Change]:
    """What it takes for each path to hold its text, or to be absent for None."""
    changes = (Change(FILE, path, machine.read(path), text) for path, text in wanted.items())
    pending = [change for change in changes if change.before != change.after]
    for change in pending if machine.live else ():  # In a copy, the owners are not the host's.
        with contextlib.suppress(OSError), places.opened(machine, change.target, removing=change.after is None):
            continue  # A link that the write would refuse is refused now, before anything is written.
    return pending


def put(machine: Machine, path: str, text: str | None, mode: int = 0o644) -> None:
    """Replace a file whole or not at all; None removes it. `mode` is for a new file."""
    try:
        if text is None:
            _delete(path, machine)
        else:
            _replace(path, machine, encode(text), mode)
    except places.ForeignLink as link:  # Other files may have been written by now.
        raise Failure(str(link)) from None
    except OSError as error:
        fix = "Free some space" if "space" in str(error.strerror) else "Make it writable"
        raise Failure(f"{path} could not be written: {error.strerror}. {fix}, then run again.") from None


def write_checked(machine: Machine, texts: Mapping[str, str | None], mode: int = 0o644) -> None:
    """Write the files that differ, and read each back."""
    for path, text in texts.items():
        if machine.read(path) != text:
            put(machine, path, text, mode)
            if machine.read(path) != text:
                raise Failure(f"{path} does not hold what was just written to it. Check what else edits it.")


def remove_draft(machine: Machine, path: str) -> None:
    """Remove what a power cut has left of a write to this file."""
    with contextlib.suppress(FileNotFoundError, places.ForeignLink), places.opened(machine, path) as place:
        _remove(_draft(place))


def sync_folder(machine: Machine, path: str) -> None:
    """See that what another program has made in a folder outlasts a power cut."""
    with contextlib.suppress(FileNotFoundError):
        descriptor = os.open(machine.locate(path), os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_with_folder(machine: Machine, path: str) -> None:
    """Remove a file, and its folder if that leaves it empty."""
    put(machine, path, None)
    with contextlib.suppress(OSError), places.opened(machine, os.path.dirname(path), removing=True) as place:
        os.rmdir(place.name, dir_fd=place.folder)


def open_in_place(machine: Machine, path: str) -> int:
    """A descriptor for a private file that cannot be replaced, as a lock cannot. It is made if it is missing."""
    with places.opened(machine, path, new_folders=0o700) as place:
        return os.open(place.name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600, dir_fd=place.folder)


def _remove(place: Place) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(place.name, dir_fd=place.folder)


def _delete(path: str, machine: Machine) -> None:
    with contextlib.suppress(FileNotFoundError), places.opened(machine, path, removing=True) as place:
        os.unlink(place.name, dir_fd=place.folder)
        os.fsync(place.folder)  # Or a power cut could bring a closed journal back.


def _draft(place: Place) -> Place:
    """Neither systemd nor the kubelet reads a drop-in with this ending."""
    return Place(place.folder, f".{place.name}.coresplit-new")


def _replace(path: str, machine: Machine, data: bytes, mode: int) -> None:
    with places.opened(machine, path, new_folders=0o755) as place:
        _write_over(place, data, mode)


def _write_over(place: Place, data: bytes, mode: int) -> None:
    folder, draft = place.folder, _draft(place)
    _remove(draft)
    try:
        with open(os.open(draft.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            _copy_attributes(place, file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft.name, place.name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        _remove(draft)
    os.fsync(folder)


def _copy_attributes(place: Place, descriptor: int, new_mode: int) -> None:
    try:
        source = os.open(place.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=place.folder)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ELOOP):  # The second is a link, which is replaced.
            raise
        os.fchmod(descriptor, new_mode)
        return
    try:
        status = os.fstat(source)
        os.fchown(descriptor, status.st_uid, status.st_gid)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
        with contextlib.suppress(OSError):  # Not every file system has SELinux labels or ACLs.
            for attribute in os.listxattr(source):
                os.setxattr(descriptor, attribute, os.getxattr(source, attribute))
    finally:
        os.close(source)
