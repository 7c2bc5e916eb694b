# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Environment files, by the rules of systemd's `EnvironmentFile=`, which are not the shell's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._core.errors import Refusal, quoted
from . import flags
from .source import BOM, Splice, check_text, newline, spliced, unparsable, without_lines

_LINE = re.compile(r"[ \t\r\n]*(?:[#;][^\r\n]*|(?P<name>=?[^=\r\n]*)(?P<equals>=?))")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PREFIXED = re.compile(rf"({BOM}|export)(?:(?<={BOM})|[ \t]+)({_NAME.pattern})")
# Quotes count only at the start of a value, or straight after other quotes.
_PART = re.compile(
    r"""[ \t]*(?:'(?P<single>[^']*)'|"(?P<double>[^"\\]*(?:\\.[^"\\]*)*)"|(?P<open>["'])"""
    r"|(?P<bare>(?:[^\\\r\n]+|\\.?)*))",
    re.DOTALL,
)
_QUOTES = {"single": "'", "double": '"', "bare": ""}
_ESCAPE = {
    "'": re.compile(r"(?!)(.)"),  # Single quotes have none.
    '"': re.compile(r'\\(?:\n|(["\\`$]))'),
    "": re.compile(r"\\(?:[\r\n]|\Z|(.))"),
}
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9_@%+=:,./-]*")


class _Part(NamedTuple):
    """A stretch of a value that is in one kind of quote, or in none."""

    quote: str
    start: int
    end: int


class _Assignment(NamedTuple):
    name: str
    start: int
    parts: list[_Part]

    @property
    def end(self) -> int:
        return self.parts[-1].end + len(self.parts[-1].quote)


def parse(text: str, path: str) -> dict[str, str]:
    """The last assignment of a name wins. Lines that assign nothing are passed over, as systemd does."""
    return {found.name: _value(text, found) for found in _assignments(text, path) if _NAME.fullmatch(found.name)}


def ignored(text: str, path: str) -> list[tuple[str, str, str]]:
    """The prefix, name and value of each line that looks like an assignment, and that systemd drops."""
    matches = ((_PREFIXED.fullmatch(found.name), found) for found in _assignments(text, path))
    return [(match[1], match[2], _value(text, found)) for match, found in matches if match]


def assign(text: str, name: str, value: str | None, path: str) -> str:
    """Set a variable where it wins, keeping its quotes. None removes every assignment of it."""
    variables = parse(text, path)
    if variables.get(name) == value:
        return text
    if value is None:
        edited = text
        while found := _last(edited, name, path):
            edited = spliced(edited, [without_lines(edited, found.start, found.end)])
        del variables[name]
    else:
        edited = _rewritten(text, name, value, path)
        variables[name] = value
    if parse(edited, path) != variables:
        raise Refusal(f"{path} cannot take {name}={quoted(value)} without other changes. Set it there yourself.")
    return edited


def edit_flags(text: str, name: str, edits: Mapping[str, Sequence[str]], path: str) -> str:
    """Edit the flags in a variable, as `flags.edit` does, keeping its quotes and continued lines."""
    for flag, values in edits.items():
        while splice := flags.next_splice((variables := parse(text, path)).get(name, ""), flag, values):
            value = spliced(variables.get(name, ""), [splice])
            edited = _in_place(text, name, splice, path)
            exact = edited is not None and _parses_to(edited, {**variables, name: value})
            text = edited if edited is not None and exact else assign(text, name, value, path)
    return text


def _assignments(text: str, path: str) -> Iterator[_Assignment]:
    check_text(text, path)
    position = 0  # To systemd, a BOM is part of the first name.
    while position < len(text) and (line := _LINE.match(text, position)):
        position = line.end()
        if line["equals"]:
            parts, position = _parts(text, position, path)
            # Pasted from a web page, it looks like two flags, and systemd hands over one.
            if (glued := text.find("\xa0--", line.end(), position)) >= 0:
                raise unparsable(path, text, glued, "a no-break space precedes a flag", "Make it a plain space")
            yield _Assignment(line["name"].rstrip(" \t"), line.start("name"), parts)


def _parts(text: str, position: int, path: str) -> tuple[list[_Part], int]:
    parts: list[_Part] = []
    while match := _PART.match(text, position):
        kind, position = str(match.lastgroup), match.end()
        if kind == "open":
            raise unparsable(path, text, match.start(kind), f"the quote {match[kind]} is never closed", "Close it")
        if kind != "bare":
            parts.append(_Part(_QUOTES[kind], *match.span(kind)))
            continue
        kept = match[kind].rstrip(" \t")
        escapes_a_space = (len(kept) - len(kept.rstrip("\\"))) % 2 and kept != match[kind]
        if kept or not parts:
            parts.append(_Part("", match.start(kind), match.start(kind) + len(kept) + escapes_a_space))
        break
    return parts, position


def _value(text: str, found: _Assignment) -> str:
    return "".join(_ESCAPE[part.quote].sub(r"\1", text[part.start : part.end]) for part in found.parts)


def _last(text: str, name: str, path: str) -> _Assignment | None:
    return {found.name: found for found in _assignments(text, path)}.get(name)


def _parses_to(text: str, variables: Mapping[str, str]) -> bool:
    try:
        return parse(text, "") == variables
    except Refusal:
        return False


def _escaped(value: str, quote: str) -> str:
    return value if quote == "'" else re.sub(r'["\\`$]' if quote else r"\\", r"\\\g<0>", value)


def _rewritten(text: str, name: str, value: str, path: str) -> str:
    found = _last(text, name, path)
    quote = found.parts[0].quote if found else ""
    if (quote == "'" and "'" in value) or not (quote or _NEEDS_NO_QUOTES.fullmatch(value)):
        quote = '"'
    written = quote + _escaped(value, quote) + quote
    if found:
        start = found.parts[0].start - len(found.parts[0].quote)
        return spliced(text, [Splice(start, found.end, written)])
    end = newline(text)
    unended = bool(text) and not text.endswith(("\n", "\r"))
    # After a last backslash, even a comment's before systemd 254, the next line would be swallowed.
    gap = end * (unended + text.rstrip("\r\n").endswith("\\"))
    return f"{text}{gap}{name}={written}{'' if unended else end}"


def _in_place(text: str, name: str, splice: Splice, path: str) -> str | None:
    """Carry an edit of a variable's value over to the characters that spell it."""
    found = _last(text, name, path)
    if found is None:
        return None
    spelt = list(_characters(text, found))
    if splice.start < splice.end:
        quote, start, _ = spelt[splice.start]
        end = spelt[splice.end - 1].end
        if not splice.text and splice.start:  # A continued line goes with the flag that it held.
            start = spelt[splice.start - 1].end if text.startswith("\\\n", start - 2) else start
        elif not splice.text and text.startswith("\\\n", end):
            end += 2
    else:
        quote, _, end = spelt[splice.start - 1] if splice.start else found.parts[0]._replace(end=found.parts[0].start)
        start = end
    return spliced(text, [Splice(start, end, _escaped(splice.text, quote))])


def _characters(text: str, found: _Assignment) -> Iterator[_Part]:
    """Where each character of the value is spelt."""
    for quote, start, end in found.parts:
        position = start
        for escape in _ESCAPE[quote].finditer(text, position, end):
            yield from (_Part(quote, index, index + 1) for index in range(position, escape.start()))
            if escape[1]:
                yield _Part(quote, *escape.span())
            position = escape.end()
        yield from (_Part(quote, index, index + 1) for index in range(position, end))
