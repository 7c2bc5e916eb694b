# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""systemd's unit and configuration files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._core.errors import quoted
from .source import BOM, Splice, check_text, newline, spliced, unparsable

# A backslash at a line's end joins the next line that is not a comment.
_JOINT = r"\\\r?\n(?:[ \t]*[#;][^\n]*\n)*"
_ESCAPED = r"\\[^\r\n]"
_WORD = re.compile(
    rf"""{_JOINT}|(?P<word>(?:[^\s"'\\]|{_ESCAPED}"""
    rf"""|"(?:{_JOINT}|{_ESCAPED}|[^"\\\r\n])*"?|'(?:{_JOINT}|{_ESCAPED}|[^'\\\r\n])*'?)+)""",
    re.ASCII,
)
_PIECE = re.compile(rf"(?P<joint>{_JOINT})|\\x(?P<hex>[0-9A-Fa-f]{{2}})|\\(?P<escaped>.)|(?P<plain>.)", re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", "s": " ", "t": "\t"}
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./${}-]+", re.ASCII)


class Word(NamedTuple):
    text: str  # Without quotes and escapes. Specifiers and variables stay as they are.
    start: int
    end: int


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


def split(value: str) -> list[str]:
    """The words of a command or of `Environment=`."""
    return [word.text for word in _words(value, 0, len(value))]


def join(words: Sequence[str]) -> str:
    return " ".join(map(_quote, words))


def assignments(text: str, key: str) -> list[list[Word]]:
    """The words of each assignment to a key, with their places in the file."""
    pattern = re.compile(rf"^[ \t]*{key}[ \t]*=((?:{_JOINT}|\\?[^\r\n])*)", re.MULTILINE)
    return [_words(text, *match.span(1)) for match in pattern.finditer(text)]


def replace(text: str, words: Sequence[Word], old: Sequence[range], new: Sequence[str]) -> str:
    """Take out the runs of `words` in `old`, and put `new` where the last was, or else at the end."""
    last = words[-1]
    indent = re.search(r"\n([ \t]*)\Z", text[: last.start])
    gap = f" \\{newline(text)}{indent[1]}" if indent else " "
    if not old:
        return spliced(text, [Splice(last.end, last.end, "".join(gap + _quote(word) for word in new))])
    splices = [Splice(words[run[0] - 1].end, words[run[-1]].end, "") for run in old]
    if new:
        first, end = words[old[-1][0]], words[old[-1][-1]].end
        splices[-1] = Splice(first.start, end, " ".join(_quote(word, text[first.start]) for word in new))
    return spliced(text, splices)


def _words(text: str, start: int, end: int) -> list[Word]:
    return [Word(_unquote(match[0]), *match.span()) for match in _WORD.finditer(text, start, end) if match["word"]]


def _unquote(word: str) -> str:
    characters, quote = [], ""
    for piece in _PIECE.finditer(word):
        plain, escaped = piece["plain"], piece["escaped"]
        if plain in ((quote,) if quote else ('"', "'")):
            quote = "" if quote else plain
        elif piece["hex"]:
            characters.append(chr(int(piece["hex"], 16)))
        else:
            characters.append(" " if piece["joint"] else plain or _ESCAPES.get(escaped, escaped))
    return "".join(characters)


def _quote(word: str, like: str = "") -> str:
    """In the quotes that `like` is, if it is one."""
    if like not in ('"', "'") and _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    quote = "'" if like == "'" else '"'
    escaped = word.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return quote + escaped.replace("\n", "\\n").replace("\r", "\\r") + quote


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
