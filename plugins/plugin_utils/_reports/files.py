# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The files that runs leave on the controller."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import uuid
from pathlib import Path
from urllib.parse import quote

from ...module_utils._core.errors import Failure, Refusal, quoted

_LONGEST_STEM = 200  # File systems allow 255 bytes.


def file_stem(host: str) -> str:
    """An inventory name as a file name: the same where that is safe, and never the same for two hosts."""
    stem = quote(host, safe="", errors="surrogatepass")
    stem = re.sub("^[.-]", lambda match: f"%{ord(match[0]):X}", stem)
    if len(stem) <= _LONGEST_STEM:
        return stem
    return f"{stem[:_LONGEST_STEM]}+{hashlib.sha256(stem.encode()).hexdigest()[:16]}"


def save(path: Path, data: bytes, mode: int, variable: str) -> None:
    """Replace a file whole, so that neither a scraper nor a second run ever sees half of it."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise Failure(
            f"{path} could not be written: {error.strerror}. Set {variable} to a writable folder on the controller."
        ) from None


def require_writable(folder: str, variable: str) -> None:
    """For a report that is written after the hosts have been changed, when it is too late to refuse."""
    path = Path(folder).absolute()
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        raise Refusal(
            f"Nothing was changed: {variable} {quoted(folder)} cannot take the run's report, since {nearest} is not a "
            "writable folder on the controller. Choose another, or unset the variable."
        )
