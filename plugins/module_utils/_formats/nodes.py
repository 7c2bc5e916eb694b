# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A document's values, and where each is written."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# The kubelet's YAML library differs from PyYAML: `y` is true, `1e3` a number, and `1:30` and dates are text.
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 100


class Node(NamedTuple):
    value: Any
    start: int
    end: int
    children: Sequence[Node] = ()  # A map's keys and values in turn, or a list's items. An alias has none.
    flow: bool = False  # In brackets or braces.
    size: int = 1  # Its values, and its levels, with aliases expanded.
    depth: int = 0


def plain_scalar(text: str) -> object:
    """What unquoted text means."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if len(text) > _LONGEST_NUMBER or text.startswith("_"):
        return text
    digits = text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        return int(digits, 8 if integer["octal"] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() else number  # It reaches the kubelet as JSON, where 1.0 is 1.
    return text
