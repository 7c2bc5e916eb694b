# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""HTTP/2 header blocks (RFC 7541), between peers that keep no dynamic table."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from itertools import islice

# The Huffman code is canonical, so the symbols of each length define it. gRPC sends only printable ASCII.
_SYMBOLS_BY_LENGTH = {
    5: "012aceiost",
    6: " %-./3456789=A_bdfghlmnpru",
    7: ":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz",
    8: "&*,;XZ",
    10: '!"()?',
    11: "'+|",
    12: "#>",
    13: "\0$@[]~",
    14: "^}",
    15: "<`{",
    19: "\\",
}
_LONGEST_NUMBER = 4  # Bytes after the first.


def encode(headers: Mapping[str, str]) -> bytes:
    """Plain literals. Each name and value is ASCII, and shorter than 127 characters."""
    return "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in headers.items()).encode("ascii")


def decode(block: bytes) -> dict[str, str]:
    """The headers whose names are spelt out, as gRPC's own are: the static table has none of them."""
    headers = {}
    data = iter(block)
    with contextlib.suppress(StopIteration):
        for first in data:
            if first & 0x80 or first & 0xE0 == 0x20:  # A whole header from the table, or the table's size.
                _number(first, 0x7F if first & 0x80 else 0x1F, data)
            elif _number(first, 0x3F if first & 0x40 else 0x0F, data):
                _text(data)
            else:
                name = _text(data)
                headers[name] = _text(data)
    return headers


def _number(first: int, mask: int, data: Iterator[int]) -> int:
    value = first & mask
    if value == mask:
        for place, byte in enumerate(islice(data, _LONGEST_NUMBER)):
            value += (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
    return value


def _text(data: Iterator[int]) -> str:
    first = next(data)
    raw = bytes(islice(data, _number(first, 0x7F, data)))
    return "".join(_expand(raw)) if first & 0x80 else raw.decode("ascii", "replace")


def _expand(raw: bytes) -> Iterator[str]:
    # `rank` is the code so far, less the first code of its length.
    rank = length = 0
    for bit in (byte >> shift & 1 for byte in raw for shift in range(7, -1, -1)):
        rank, length = rank * 2 + bit, length + 1
        symbols = _SYMBOLS_BY_LENGTH.get(length, "")
        if rank < len(symbols):
            yield symbols[rank]
            rank = length = 0
        else:
            rank -= len(symbols)
