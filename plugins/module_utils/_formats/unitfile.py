# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""systemd's unit and configuration files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._core.errors import quoted
from .source import BOM, check_text, unparsable


def parse(text: str, path: str) -> list[tuple[str, str, str]]:
    """Section, key and value, in order. Lines that systemd only warns about are passed over."""
    check_text(text, path)
    section, settings = None, []
    for position, line in _logical_lines(text):
        if line.startswith("["):
            if not line.endswith("]"):
                raise unparsable(path, text, position, f"{quoted(line)} is not a section header")
            section = line[1:-1]
            continue
        key, equals, value = line.partition("=")
        if section is not None and key and equals:
            settings.append((section, key.rstrip(" \t"), value.lstrip(" \t")))
    return settings


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """A last backslash joins the next line with a space. Comment lines drop out, between joined ones too."""
    held: list[str] = []
    start = 0
    for match in re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)").finditer(text, int(text.startswith(BOM))):
        line = match[1]
        if line.lstrip(" \t").startswith(("#", ";")):
            continue
        start = start if held else match.start()
        if (len(line) - len(line.rstrip("\\"))) % 2:
            held.append(line[:-1])
        else:
            yield start, " ".join([*held, line]).strip(" \t")
            held = []
