# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Command-line flags: on one line, or one to a line with comments."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from .source import BOM, Splice, line_end, line_start, newline, spliced, without_lines

# As in systemd, a backslash escapes within either quote, and an open quote ends with the text.
_QUOTED = r""""(?P<double>(?:[^"\\]+|\\.?)*)"?|'(?P<single>(?:[^'\\]+|\\.?)*)'?"""
_TOKEN = re.compile(
    rf"""(?:^{BOM}?|(?<=[\r\n]))[ \t]*#[^\r\n]*|^{BOM}|(?P<word>(?:[^ \t\r\n"'\\]+|\\.?|{_QUOTED})+)""", re.DOTALL
)
_FLAG = re.compile(r"--([^=]+)(?:=(.*))?|-([A-Za-z])(?:=?(.+)|=)?", re.DOTALL)
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9_@%+=:,./-]+")


class _Flag(NamedTuple):
    name: str
    value: str
    first: int  # The index of its word.
    last: int  # The next index for `--flag value`.


def split(text: str) -> list[str]:
    """The words that systemd makes of `$VAR`. Comment lines are passed over."""
    return [_unquote(word[0]) for word in _words(text)]


def parse(words: Sequence[str], switches: Collection[str], wrappers: Collection[str] = ()) -> list[tuple[str, str]]:
    """Names and values, in order. A bare flag is "true" if it is a switch, or is no wrapper and a flag follows."""
    return [(flag.name, flag.value) for flag in _flags(words, switches, wrappers)]


def places(
    words: Sequence[str], name: str, switches: Collection[str], wrappers: Collection[str] = ()
) -> list[tuple[range, str]]:
    """Each use of a flag: which words spell it, and its value."""
    found = (flag for flag in _flags(words, switches, wrappers) if flag.name == name)
    return [(range(flag.first, flag.last + 1), flag.value) for flag in found]


def edit(text: str, edits: Mapping[str, Sequence[str]]) -> str:
    """Give each named flag these values, one flag each. Text with a line end gets new flags on lines of their own."""
    for name, values in edits.items():
        while splice := next_splice(text, name, values):
            text = spliced(text, [splice])
    return text


def next_splice(text: str, name: str, values: Sequence[str]) -> Splice | None:
    """One step towards a flag having these values; None once it has them."""
    words = _words(text)
    plain = [_unquote(word[0]) for word in words]
    found = [flag for flag in _flags(plain, ()) if flag.name == name]
    if len(found) > len(values):
        spare = next((flag for flag, value in zip(found, values) if flag.value != value), found[-1])
        return _removal(text, words[spare.first].start(), words[spare.last].end())
    for flag, value in zip(found, values):
        # A switch takes no separate word: `--flag false` would turn it on.
        if flag.value != value or (flag.first != flag.last and value in ("true", "false")):
            return _replacement(words[flag.first], words[flag.last], name, value)
    if len(found) == len(values):
        return None
    new = f"--{name}={_quote(values[len(found)])}"
    if "--" in plain:  # It ends the flags.
        start = words[plain.index("--")].start()
        return Splice(start, start, new + " ")
    if words and not _is_closed(words[-1][0]):
        return Splice(*words[-1].span(), _quote(plain[-1]))
    return _addition(text, words[-1].end() if words else 0, new)


def _words(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if token["word"]]


def _unquote(word: str) -> str:
    def inside(match: re.Match[str]) -> str:
        quoted = match["double"] or match["single"] or ""
        return match["escaped"] or re.sub(r"\\(.?)", r"\1", quoted, flags=re.DOTALL)

    return re.sub(rf"\\(?P<escaped>.?)|{_QUOTED}", inside, word, flags=re.DOTALL)


def _is_closed(word: str) -> bool:
    """Whether a word can follow this one, which an open quote or a last backslash would swallow."""
    return len(_words(f"x{word} x")) == 2


def _quote(value: str, quote: str = "") -> str:
    if not quote and _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    quote = quote or '"'
    return quote + value.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _flags(words: Sequence[str], switches: Collection[str], wrappers: Collection[str] = ()) -> Iterator[_Flag]:
    index = 0
    while index < len(words) and words[index] != "--":
        first, match = index, _FLAG.fullmatch(words[index])
        index += 1
        if match:
            name, value = (match[1].replace("_", "-"), match[2]) if match[1] else (match[3], match[4])
            may_follow = value is None and name not in switches and index < len(words)
            if may_follow and (name in wrappers or _is_value(words[index])):
                value = words[index]
                index += 1
            yield _Flag(name, "true" if value is None else value, first, index - 1)


def _is_value(word: str) -> bool:
    return word != "--" and not _FLAG.fullmatch(word)


def _replacement(first: re.Match[str], last: re.Match[str], name: str, value: str) -> Splice:
    """Keep the flag's spelling and the value's quotes."""
    spelling, _, old = first[0].partition("=")
    if first is not last:
        old = last[0]
    new = _quote(value, old[0] if old.startswith(('"', "'")) else "")
    if first is not last and value not in ("true", "false") and _is_value(value):
        return Splice(last.start(), last.end(), new)
    if spelling.lstrip("-").replace("_", "-") != name:
        spelling = f"--{name}"
    return Splice(first.start(), last.end(), f"{spelling}={new}")


def _removal(text: str, start: int, end: int) -> Splice:
    before, after = text[line_start(text, start) : start], text[end : line_end(text, end)]
    if before.strip(" \t" + BOM):
        return Splice(start - len(before) + len(before.rstrip(" \t")), end, "")
    if after.strip(" \t") or BOM in before:
        return Splice(start, end + len(after) - len(after.lstrip(" \t")), "")
    return without_lines(text, start, end)


def _addition(text: str, after: int, flag: str) -> Splice:
    if text.endswith(("\n", "\r")) and (not after or line_end(text, after) < len(text)):
        return Splice(len(text), len(text), flag + newline(text))
    if line_start(text, len(text)) or (not after and "#" in text):
        return Splice(len(text), len(text), newline(text) + flag)
    return Splice(after, after, " " + flag) if after else Splice(len(text), len(text), flag)
