# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Atomic file writes that keep owner, mode, labels and links."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Mapping

from .._core.changes import FILE, Change
from .._core.errors import Failure
from .machine import Machine, encode


def file_changes(machine: Machine, wanted: dict[str, str | None]) -> list[Change]:
    """What it takes for each path to hold its text, or to be absent for None."""
    changes = (Change(FILE, path, machine.read(path), text) for path, text in wanted.items())
    return [change for change in changes if change.before != change.after]


def put(machine: Machine, path: str, text: str | None, mode: int = 0o644) -> None:
    """Replace a file whole or not at all; None removes it. `mode` is for a new file."""
    try:
        real = os.path.realpath(machine.locate(path))
        if text is None:
            _delete(real)
        else:
            _replace(real, encode(text), mode)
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
    _remove(_draft(os.path.realpath(machine.locate(path))))


def sync_folder(machine: Machine, path: str) -> None:
    """See that what another program has made in a folder outlasts a power cut."""
    with contextlib.suppress(FileNotFoundError):
        _sync(machine.locate(path))


def remove_with_folder(machine: Machine, path: str) -> None:
    """Remove a file, and its folder if that leaves it empty."""
    put(machine, path, None)
    with contextlib.suppress(OSError):
        os.rmdir(machine.locate(os.path.dirname(path)))


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _delete(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
        _sync(os.path.dirname(path))  # Or a power cut could bring a closed journal back.


def _draft(path: str) -> str:
    """Neither systemd nor the kubelet reads a drop-in with this ending."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.coresplit-new")


def _replace(path: str, data: bytes, mode: int) -> None:
    folder, draft = os.path.dirname(path), _draft(path)
    os.makedirs(folder, 0o755, exist_ok=True)
    _remove(draft)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            _copy_attributes(path, file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        _remove(draft)
    _sync(folder)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_attributes(source: str, descriptor: int, new_mode: int) -> None:
    try:
        status = os.stat(source)
    except FileNotFoundError:
        os.fchmod(descriptor, new_mode)
        return
    os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
    with contextlib.suppress(OSError):  # Not every file system has SELinux labels or ACLs.
        for attribute in os.listxattr(source):
            os.setxattr(descriptor, attribute, os.getxattr(source, attribute))
