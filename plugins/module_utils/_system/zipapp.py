# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Packs these utils into one program that runs with no Ansible on the host."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

_PACKAGE = "coresplit"
_ENTRY = "_boot"
_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def build() -> bytes:
    """The same sources always give the same bytes, so that an unchanged program is no change."""
    members = {"__main__.py": f"from {_PACKAGE}.{_ENTRY} import main\n\nraise SystemExit(main())\n".encode()}
    for name, source in _sources().items():
        members[f"{_PACKAGE}/{name}.py"] = source
        members.update({str(_PACKAGE / folder / "__init__.py"): b"" for folder in PurePosixPath(name).parents})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(members):
            archive.writestr(zipfile.ZipInfo(name), members[name])
    return packed.getvalue()


def _sources() -> dict[str, bytes]:
    """The entry point and all that it imports. The loader reads from Ansible's payload as well as from a folder."""
    loader: Any = __spec__.loader
    top = posixpath.dirname(posixpath.dirname(__file__))
    sources, waiting, seen = {}, [_ENTRY], {_ENTRY}
    while waiting:
        name = waiting.pop()
        try:
            source = loader.get_data(f"{top}/{name}.py")
        except OSError:
            continue  # A package, a class or a function.
        if source:
            sources[name] = source
            new = set(_imports(name, source.decode())) - seen
            seen |= new
            waiting += new
    return sources


def _imports(name: str, source: str) -> Iterator[str]:
    for dots, module, wrapped, inline in _IMPORT.findall(source):
        base = [*name.split("/")[: -len(dots)], *filter(None, module.split("."))]
        yield "/".join(base)
        for item in (wrapped or inline).split(","):
            yield "/".join([*base, *item.split()[:1]])
