"""Folders that are built once and named after their recipe."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from lab.progress import step


def cache_root() -> Path:
    return Path(os.environ.get("CORESPLIT_LAB_CACHE") or "~/.cache/coresplit-lab").expanduser().resolve()


def cached(name: str, recipe: object, title: str, build: Callable[[Path], None]) -> Path:
    """Return the folder for a recipe, which `build` fills if it is not there yet."""
    folder = cache_root() / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.is_dir():
            return folder
        draft = folder.with_name(f".{name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            with step(title):
                build(draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder
