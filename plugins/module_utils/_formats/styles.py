# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How an entry is added to a map, replaced and removed: in YAML's indented style, and between braces."""

from __future__ import annotations

import json
import re
from difflib import SequenceMatcher

from .nodes import Node, plain_scalar
from .source import Splice, line_end, line_start, newline, without_lines

# Names, paths and amounts with a unit. All else is quoted: to some YAML reader, "0,1" or "1:30" is a number.
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z/][A-Za-z0-9_./-]*|[0-9]+(?:[KMGTPE]i|m)")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")


def identity(value: object) -> str:
    """Equal for equal values. Python's own comparison takes true for 1."""
    return json.dumps(value, sort_keys=True)


class Block:
    """A map of indented lines. An `index` is that of a key among the map's children."""

    def __init__(self, text: str, node: Node) -> None:
        self._text = text
        self._node = node

    def add(self, key: str, value: object) -> list[Splice]:
        text, node = self._text, self._node
        if node.children:
            return [self._after(node.end, _block({key: value}), self._column(node.children[0].start))]
        lines = _block({key: value})
        if node.end == line_start(text, node.end):
            return [Splice(node.end, node.end, "".join(line + newline(text) for line in lines))]
        return [self._after(node.end, lines, 0)]

    def replace(self, index: int, value: object) -> list[Splice]:
        text = self._text
        key, old = self._node.children[index : index + 2]
        is_block = bool(old.children) and not old.flow
        if is_block and isinstance(old.value, list) and isinstance(value, list) and value:
            return self._edit_list(old, value)
        colon = text.index(":", key.end) + 1
        if _is_nested(value) and not (old.flow and old.children):
            lines = _block({"key": value})[1:]
            if is_block or old.end > line_end(text, colon):
                return [Splice(colon, old.end, self._after(old.end, lines, self._column(key.start)).text)]
            return [Splice(colon, old.end, ""), self._after(old.end, lines, self._column(key.start))]
        if is_block or old.start == old.end or old.start > line_end(text, colon):
            return [Splice(colon, old.end, " " + _inline(value))]
        return [Splice(old.start, old.end, _inline(value, text[old.start]))]

    def remove(self, index: int) -> list[Splice]:
        key, old = self._node.children[index : index + 2]
        return [without_lines(self._text, key.start, old.end)]

    def _edit_list(self, old: Node, items: list[object]) -> list[Splice]:
        """Items that stay keep their spelling and their comments."""
        text, splices = self._text, []
        dashes = [text.rindex("-", 0, item.start) for item in old.children]
        column = self._column(dashes[0])
        matcher = SequenceMatcher(None, [identity(item) for item in old.value], [identity(item) for item in items])
        for action, first, last, new_first, new_last in matcher.get_opcodes():
            lines = _block(items[new_first:new_last])
            if action == "delete":
                splices.append(without_lines(text, dashes[first], old.children[last - 1].end))
            elif action == "replace":
                splices.append(Splice(dashes[first], old.children[last - 1].end, self._joined(lines, column)))
            elif action == "insert" and first:
                splices.append(self._after(old.children[first - 1].end, lines, column))
            elif action == "insert":
                splices.append(Splice(dashes[0], dashes[0], self._joined([*lines, ""], column)))
        return splices

    def _after(self, position: int, lines: list[str], column: int) -> Splice:
        end = line_end(self._text, position)
        return Splice(end, end, self._joined(["", *lines], column))

    def _joined(self, lines: list[str], column: int) -> str:
        return (newline(self._text) + " " * column).join(lines)

    def _column(self, position: int) -> int:
        return position - line_start(self._text, position)


class Flow:
    """A map in braces: JSON, or YAML that looks like it."""

    def __init__(self, text: str, node: Node, is_json: bool) -> None:
        self._text = text
        self._node = node
        self._is_json = is_json or (bool(node.children) and text[node.children[0].start] == '"')

    def add(self, key: str, value: object) -> list[Splice]:
        text, node = self._text, self._node
        if not node.children:
            return [Splice(node.end - 1, node.end - 1, f"{self._written(key)}: {self._written(value)}")]
        last_key, last = node.children[-2:]
        colon = text[last_key.end : last.start]
        colon = colon if self._is_json and re.fullmatch(" ?: ?", colon) else ": "
        entry = self._written(key) + colon + self._written(value)
        margin = self._margin()
        if margin is None:
            return [Splice(last.end, last.end, ("," if colon == ":" else ", ") + entry)]
        rest = text[last.end : line_end(text, last.end)]
        if rest.lstrip().startswith("#"):  # The comment stays with its own entry.
            end = last.end + len(rest)
            return [Splice(last.end, last.end, ","), Splice(end, end, newline(text) + margin + entry)]
        return [Splice(last.end, last.end, "," + newline(text) + margin + entry)]

    def replace(self, index: int, value: object) -> list[Splice]:
        old = self._node.children[index + 1]
        space = " " if old.start == old.end else ""
        return [Splice(old.start, old.end, space + self._written(value, self._text[old.start]))]

    def remove(self, index: int) -> list[Splice]:
        text, children = self._text, self._node.children
        key, old = children[index : index + 2]
        comma = _COMMA.match(text, old.end)
        end = comma.end() if comma else old.end
        previous = _COMMA.match(text, children[index - 1].end) if index and not comma else None
        splices = [Splice(previous.end() - 1, previous.end(), "")] if previous else []
        before, after = text[line_start(text, key.start) : key.start], text[end : line_end(text, end)]
        if not before.strip() and after.lstrip()[:1] in ("", "#"):
            return [*splices, without_lines(text, key.start, end)]
        if previous and before.strip():
            return [Splice(previous.end() - 1, end, "")]
        return [*splices, Splice(key.start, end + len(after) - len(after.lstrip()), "")]

    def _margin(self) -> str | None:
        """The entries' indentation; None where they share lines."""
        start = self._node.children[-2].start
        margin = self._text[line_start(self._text, start) : start]
        return None if margin.strip() else margin

    def _written(self, value: object, quote: str = "") -> str:
        if not self._is_json:
            return _inline(value, quote)
        margin = self._margin() if self._node.children else None
        if margin is None:
            return json.dumps(value, separators=(", ", ": ") if ": " in self._text else (",", ":"))
        step = re.search(r"[\r\n]([ \t]+)", self._text)
        return json.dumps(value, indent=step[1] if step else "").replace("\n", newline(self._text) + margin)


def _is_nested(value: object) -> bool:
    return isinstance(value, (dict, list)) and bool(value)


def _inline(value: object, quote: str = "") -> str:
    """YAML on one line. `quote` is the first character of what it replaces."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_inline(item) for item in value) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if quote == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    if quote != '"' and _NEEDS_NO_QUOTES.fullmatch(value) and plain_scalar(value) == value:
        return value
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in escaped) + '"'


def _block(value: object) -> list[str]:
    """Indented YAML, laid out as Kubernetes tools do."""
    lines = []
    if isinstance(value, dict):
        for key, item in value.items():
            if _is_nested(item):
                margin = "  " if isinstance(item, dict) else ""
                lines += [f"{_inline(key)}:", *(margin + line for line in _block(item))]
            else:
                lines.append(f"{_inline(key)}: {_inline(item)}")
    elif isinstance(value, list):
        for item in value:
            first, *rest = _block(item) if _is_nested(item) else [_inline(item)]
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
    return lines
