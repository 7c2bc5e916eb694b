# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""YAML's first document, as nodes.

PyYAML only scans it. Building the values here keeps their places, gives them the kubelet's meaning, and stops a
nesting or alias bomb before it has cost anything.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .._core.errors import Refusal, quoted
from .nodes import Node, plain_scalar
from .source import MAX_DEPTH, MAX_VALUES, line_end, line_start, unparsable

_CHARACTERS_PER_VALUE = 100  # Long text counts as several values, or aliases could multiply it freely.
_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null"))


def read(text: str, path: str) -> Node:
    """The top map; an empty one, placed where it would go, for an empty document. Raises ImportError without PyYAML."""
    import yaml

    # The kubelet's scanner is a port of libyaml, so that one agrees with it best, on tabs above all.
    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        if first is None:
            return Node({}, len(text), len(text))
        root = _Builder(text, path, events).node(first, 0)
        next(events)  # The document's end, or the error of what stands in its place.
        if not text[root.end :].lstrip().startswith(("---", "...")):
            next(events)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        # These are noticed only lines later, or at the end of the file.
        if error.context_mark and any(word in str(error.context) for word in ("quoted scalar", "simple key")):
            mark = error.context_mark
        cause = " ".join(filter(None, [error.problem, error.context]))
        position = mark.index if mark else 0
        raise unparsable(path, text, position, cause, _likely_fix(text, position)) from None
    except yaml.reader.ReaderError as error:
        position = text.find(chr(error.character))
        raise unparsable(path, text, position, "it holds a control character", "Remove it") from None
    if root.start == root.end:
        return root._replace(value={})
    if not isinstance(root.value, dict):
        raise unparsable(path, text, root.start, f"{quoted(root.value)} is not a map of settings")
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
        self._text = text
        self._path = path
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def node(self, event: Any, level: int) -> Node:
        kind, start, end = type(event).__name__, event.start_mark.index, event.end_mark.index
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise self._refusal(start, f"the alias {quoted(event.anchor)} follows no finished anchor")
            node = self._anchors[event.anchor]._replace(start=start, end=end, children=(), flow=False)
            self._count(node.size, level + node.depth, start)
            return node
        if kind == "ScalarEvent":
            size = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            self._count(size, level, start)
            typed = event.tag in _TYPED_TAGS if event.tag else not event.style
            # A block scalar takes in the line ends after it.
            end = start + len(self._text[start:end].rstrip())
            node = Node(plain_scalar(event.value) if typed else event.value, start, end, size=size)
        else:
            self._count(1, level, start)
            node = self._collection(event, level, kind == "MappingStartEvent")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, opening: Any, level: int, is_map: bool) -> Node:
        children = []
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            children.append(self.node(event, level + 1))
        return Node(
            value=self._map(children) if is_map else [child.value for child in children],
            start=opening.start_mark.index,
            end=event.end_mark.index if opening.flow_style else children[-1].end,
            children=children,
            flow=bool(opening.flow_style),
            size=1 + sum(child.size for child in children),
            depth=1 + max((child.depth for child in children), default=-1),
        )

    def _map(self, children: Sequence[Node]) -> dict[str, object]:
        """As for the kubelet, keys are text, and whatever comes later wins, be it a repeated key or a merge."""
        values: dict[str, object] = {}
        for key, item in zip(children[::2], children[1::2]):
            if self._text[key.start : key.end] == "<<":
                for merged in reversed(item.value) if isinstance(item.value, list) else [item.value]:
                    if not isinstance(merged, dict):
                        raise self._refusal(item.start, "only maps can be merged with <<")
                    values.update(merged)
            elif isinstance(key.value, (dict, list)):
                raise self._refusal(key.start, "a key is a map or a list, as in a template that was never filled in")
            else:
                values[key.value if isinstance(key.value, str) else json.dumps(key.value)] = item.value
        return values

    def _count(self, values: int, level: int, position: int) -> None:
        self._values += values
        if level > MAX_DEPTH:
            raise self._refusal(position, f"it is nested over {MAX_DEPTH} levels deep")
        if self._values > MAX_VALUES:
            raise self._refusal(position, f"it has over {MAX_VALUES} values, with its aliases expanded")

    def _refusal(self, position: int, cause: str) -> Refusal:
        return unparsable(self._path, self._text, position, cause)
