# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sleeping until something appears in a folder. The standard library has no inotify, so libc is called."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
from collections.abc import Iterable

from .._core.errors import Failure

_APPEARED = 0x100 | 0x80  # IN_CREATE, IN_MOVED_TO
_REMOVED, _MODIFIED = 0x200, 0x2  # IN_DELETE, IN_MODIFY
_LIMITS = "Raise fs.inotify.max_user_instances and fs.inotify.max_user_watches."


class Inotify:
    """It tells only that something appeared, never what. A caller that reads afresh loses nothing to an overflow."""

    def __init__(self, sees_changes: bool = False) -> None:
        """With `sees_changes`, it also tells of a removal from a folder, and takes files to watch for changes."""
        self._sees_changes = sees_changes
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._watches: set[int] = set()
        self._descriptor = self._libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        if self._descriptor < 0:
            raise Failure(f"inotify could not be opened: {os.strerror(ctypes.get_errno())}. {_LIMITS}")

    def watch(self, folders: Iterable[str]) -> bool:
        """Watch just these; for one that is absent, the nearest above it. True if any was not watched before."""
        before, self._watches = self._watches, {self._add(folder) for folder in folders}
        for stale in before - self._watches:
            self._libc.inotify_rm_watch(self._descriptor, stale)
        return bool(self._watches - before)

    def drain(self) -> None:
        """Forget the events so far. `select` then waits for the next."""
        with contextlib.suppress(BlockingIOError):
            while os.read(self._descriptor, 65536):
                pass

    def fileno(self) -> int:
        return int(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)

    def _add(self, folder: str) -> int:
        while (watch := self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), self._mask(folder))) < 0:
            if (code := ctypes.get_errno()) not in (errno.ENOENT, errno.ENOTDIR):
                raise Failure(f"{folder} cannot be watched: {os.strerror(code)}. {_LIMITS}")
            folder = os.path.dirname(folder)
        return int(watch)

    def _mask(self, path: str) -> int:
        if not self._sees_changes:
            return _APPEARED
        return _MODIFIED if os.path.isfile(path) else _APPEARED | _REMOVED
