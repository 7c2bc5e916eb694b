# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""YAML's first document. PyYAML only scans it: the values are built here, to mean what they do to the kubelet."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .source import line_end, line_start, unparsable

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
_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null"))


class Node(NamedTuple):
    """A value, and where it is written."""

    value: Any
    start: int
    end: int
    entries: tuple[tuple[Node, Node], ...] = ()  # A map's keys and values.
    flow: bool = False  # In braces or brackets.
    items: tuple[Node, ...] = ()  # A list's.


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


def read(text: str, path: str) -> Node:
    """The top map; an empty one, placed where it would go, for an empty document. Raises ImportError without PyYAML."""
    import yaml

    # The kubelet's scanner is a port of libyaml, so that one agrees with it best, on tabs above all.
    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        if first is None:
            return Node({}, len(text), len(text))
        root = _Builder(text, path, events).node(first)
        next(events)  # The document's end, or the error of what stands in its place.
        if not text[root.end :].lstrip().startswith(("---", "...")):
            next(events)
    except yaml.MarkedYAMLError as error:
        # These are noticed only lines later, or at the end of the file.
        late = any(word in str(error.context) for word in ("quoted scalar", "simple key"))
        mark = error.context_mark if late else error.problem_mark
        position = mark.index if mark else 0
        cause = re.sub(r" '!.+'", "", f"{error.problem} {error.context or ''}".strip())  # A "tag" may be a password.
        raise unparsable(path, text, position, cause, _likely_fix(text, position)) from None
    except yaml.reader.ReaderError as error:
        raise unparsable(path, text, text.find(chr(error.character)), "it has a control character") from None
    if root.start == root.end:
        return root._replace(value={})
    if not isinstance(root.value, dict):
        raise unparsable(path, text, root.start, "it is not a map of settings")
    return root


def _likely_fix(text: str, position: int) -> str:
    """PyYAML does not name the character at fault, and these cannot be seen, or come with a paste."""
    start = line_start(text, position)
    line = text[start : line_end(text, position)]
    if line.lstrip(" ").startswith("\t"):
        return "Indent with spaces, not tabs"
    if line.startswith("```"):
        return "Remove the Markdown fence"
    if "\xa0" in text[line_start(text, max(start - 2, 0)) : start] + line:
        return "Replace the no-break space on this line, or the one above, with a plain one"
    return "Correct it"


class _Builder:
    def __init__(self, text: str, path: str, events: Iterator[Any]) -> None:
        self._text, self._path, self._events = text, path, events
        self._anchors: dict[str, object] = {}

    def node(self, event: Any) -> Node:
        kind, start, end = type(event).__name__, event.start_mark.index, event.end_mark.index
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise unparsable(self._path, self._text, start, "an alias follows no finished anchor")
            return Node(self._anchors[event.anchor], start, end)
        if kind == "ScalarEvent":
            typed = event.tag in _TYPED_TAGS if event.tag else not event.style
            end = start + len(self._text[start:end].rstrip())  # A block scalar takes in the line ends after it.
            node = Node(plain_scalar(event.value) if typed else event.value, start, end)
        else:
            items = []
            while not type(last := next(self._events)).__name__.endswith("EndEvent"):
                items.append(self.node(last))
            entries = tuple(zip(items[::2], items[1::2])) if kind == "MappingStartEvent" else None
            value = [item.value for item in items] if entries is None else self._map(entries)
            end = last.end_mark.index if event.flow_style else items[-1].end
            node = Node(value, start, end, entries or (), bool(event.flow_style), () if entries else tuple(items))
        if event.anchor:
            self._anchors[event.anchor] = node.value
        return node

    def _map(self, entries: tuple[tuple[Node, Node], ...]) -> dict[str, object]:
        """As for the kubelet, keys are text, and whatever comes later wins, be it a repeated key or a merge."""
        values: dict[str, object] = {}
        for key, item in entries:
            if self._text[key.start : key.end] == "<<":
                for merged in reversed(item.value) if isinstance(item.value, list) else [item.value]:
                    if not isinstance(merged, dict):
                        raise unparsable(self._path, self._text, item.start, "only maps can be merged with <<")
                    values.update(merged)
            elif isinstance(key.value, (dict, list)):
                cause = "a key is a map or a list, as in a template that was never filled in"
                raise unparsable(self._path, self._text, key.start, cause)
            else:
                values[key.value if isinstance(key.value, str) else json.dumps(key.value)] = item.value
        return values
