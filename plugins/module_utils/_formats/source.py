# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the parsers share: limits, refusals that name a line, and edits by position."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .._core.errors import Refusal
from .._core.quantity import MI

BOM = "\ufeff"
MAX_LENGTH = MI  # Characters. A kubelet's file has about 2,000.


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[done : splice.start], splice.text]
        done = max(done, splice.end)
    return "".join(pieces) + text[done:]


def newline(text: str) -> str:
    """The line end that the text uses."""
    first = re.search(r"\r\n?|\n", text)
    return first[0] if first else "\n"


def line_start(text: str, position: int) -> int:
    return max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1


def line_end(text: str, position: int) -> int:
    found = re.compile(r"[\r\n]").search(text, position)
    return found.start() if found else len(text)


def without_lines(text: str, start: int, end: int) -> Splice:
    """Remove the lines that a span touches. A file without a final line end stays without one."""
    start, end = line_start(text, start), line_end(text, end)
    if end < len(text):
        return Splice(start, end + (2 if text.startswith("\r\n", end) else 1), "")
    return Splice(max(start - (2 if text.endswith("\r\n", 0, start) else 1), 0), end, "")


def unparsable(path: str, text: str, position: int, cause: str, fix: str = "Correct it") -> Refusal:
    line = len(re.findall(r"\r\n?|\n", text[:position])) + 1
    return Refusal(f"{path}, line {line}, cannot be parsed: {cause}. {fix}, then run again.")


def check_text(text: str, path: str) -> None:
    if len(text) > MAX_LENGTH:
        raise Refusal(f"{path} is over {MAX_LENGTH // MI} MiB, far more than such a file holds. Check it.")
    if "\0" in text:
        raise unparsable(path, text, text.index("\0"), "it holds a NUL byte", "Save the file as UTF-8 text")
