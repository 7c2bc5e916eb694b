"""Install the collection outside the checkout, as its users do. Each function returns a collections path."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from lab.commands import Word, run
from lab.controller import CHECKOUT


def from_tarball(folder: Path) -> Path:
    _galaxy(folder, "build", "--output-path", folder, CHECKOUT)
    (tarball,) = folder.glob("coresplit-aio-*.tar.gz")
    return _install(folder, tarball)


def from_git(folder: Path) -> Path:
    """Go through a repository of the work tree as it is now, so that uncommitted edits are tested too."""
    repository = folder / "repository"
    for name in run("git", "-C", CHECKOUT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (CHECKOUT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, repository / name)
    git = ("git", "-C", repository, "-c", "user.name=lab", "-c", "user.email=lab@lab.invalid")
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "Work tree")
    return _install(folder, f"git+file://{repository}")


def released(folder: Path, commit: str) -> Path:
    """An earlier release, from this checkout's history."""
    target = folder / "collections" / "ansible_collections" / "coresplit" / "aio"
    target.mkdir(parents=True)
    run("git", "-C", CHECKOUT, "archive", "--output", folder / "release.tar", commit)
    run("tar", "--extract", "--file", folder / "release.tar", "--directory", target)
    return folder / "collections"


def _install(folder: Path, source: Word) -> Path:
    _galaxy(folder, "install", "--offline", source)
    return folder / "collections"


def _galaxy(folder: Path, *arguments: Word) -> None:
    # With the checkout's own link in sight, ansible-galaxy would find nothing to install.
    only_here = (f"ANSIBLE_COLLECTIONS_PATH={folder / 'collections'}", "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=false")
    run("env", *only_here, Path(sys.executable).with_name("ansible-galaxy"), "collection", *arguments)
