# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Packs these utils into one program that runs with no Ansible on the host."""

from __future__ import annotations

import importlib
import io
import posixpath
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

_PACKAGE = "coresplit"
_ENTRY = "_agent/main"
_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def build() -> bytes:
    """The same sources always give the same bytes, so that an unchanged program is no change."""
    members = {
        "__main__.py": f"from {_PACKAGE}.{_ENTRY.replace('/', '.')} import main\n\nraise SystemExit(main())\n".encode()
    }
    for name, source in _sources().items():
        members[f"{_PACKAGE}/{name}.py"] = source
        members.update({str(_PACKAGE / folder / "__init__.py"): b"" for folder in PurePosixPath(name).parents})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(members):
            archive.writestr(zipfile.ZipInfo(name), members[name])
    return packed.getvalue()


def _sources() -> dict[str, bytes]:
    """The entry point and all that it imports."""
    sources, waiting, seen = {}, [_ENTRY], {_ENTRY}
    while waiting:
        name = waiting.pop()
        if source := _source(name):
            sources[name] = source
            new = set(_imports(name, source.decode())) - seen
            seen |= new
            waiting += new
    return sources


def _source(name: str) -> bytes:
    """Empty for a package, a class or a function. A loader reads from Ansible's payload as well as from a folder."""
    loader = _loader(sys.modules[__name__])
    try:
        if hasattr(loader, "get_data"):
            return bytes(loader.get_data(f"{posixpath.dirname(posixpath.dirname(__file__))}/{name}.py"))
        # Mitogen has no files on the host, and gives a module's source only once it has fetched that module.
        module = importlib.import_module(".".join([*__name__.split(".")[:-2], *name.split("/")]))
    except (OSError, ModuleNotFoundError):
        return b""
    return b"" if hasattr(module, "__path__") else str(_loader(module).get_source(module.__name__)).encode()


def _loader(module: ModuleType) -> Any:
    return module.__spec__.loader if module.__spec__ else module.__loader__


def _imports(name: str, source: str) -> Iterator[str]:
    for dots, module, wrapped, inline in _IMPORT.findall(source):
        base = [*name.split("/")[: -len(dots)], *filter(None, module.split("."))]
        yield "/".join(base)
        for item in (wrapped or inline).split(","):
            yield "/".join([*base, *item.split()[:1]])
