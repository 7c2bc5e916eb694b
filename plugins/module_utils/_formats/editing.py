# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Rewrites one key of a YAML or JSON map. All text outside that key stays."""

from __future__ import annotations

import json
import re
from itertools import zip_longest
from typing import Any

from .source import Splice, line_end, line_start, newline, spliced, without_lines
from .yaml_reader import Node, plain_scalar

_GAP = re.compile(r"[\s,:]*")
_NONE = Node(None, 0, 0)


def json_root(text: str) -> Node:
    """Where the entries of a valid JSON object are. JSON needs no PyYAML."""
    start, end = text.index("{"), text.rindex("}")
    position, nodes = start + 1, []
    while (gap := _GAP.match(text, position)) and gap.end() < end:
        value, position = json.JSONDecoder(parse_int=plain_scalar).raw_decode(text, gap.end())
        nodes.append(Node(value, gap.end(), position))
    return Node(None, start, end + 1, tuple(zip(nodes[::2], nodes[1::2])), flow=True)


def put(text: str, parent: Node, name: str, value: object) -> str:
    """Replace the last entry of that name, or add one at the end."""
    found = [entry for entry in parent.entries if entry[0].value == name]
    key, old = (found or parent.entries or [(parent, parent)])[-1]
    if found and old.items and not old.flow and isinstance(value, list) and value:
        return _put_items(text, old, value)
    before = text[line_start(text, key.start) : key.start] if parent.entries else ""
    indent = newline(text) + (" " * len(before) if before.strip() else before)
    if parent.flow:
        one_line = bool(before.strip()) or not parent.entries
        gap = " " if re.search('": |^[^"]*$', text) else ""
        comma = "," + gap if one_line else ","
        written = json.dumps(value, indent=None if one_line else before, separators=(comma, ":" + gap))
        entry = f"{json.dumps(name)}:{gap}{written}".replace("\n", indent)
        if not parent.entries:
            return spliced(text, [Splice(parent.end - 1, parent.end - 1, entry)])
        end, lead = old.end, comma if one_line else comma + indent
    else:
        entry = _as_yaml({name: value}).replace("\n", indent)
        if not parent.entries and parent.end == line_start(text, parent.end):
            return spliced(text, [Splice(parent.end, parent.end, entry + newline(text))])
        end, lead = line_end(text, old.end), indent
    return spliced(text, [Splice(key.start, old.end, entry) if found else Splice(end, end, lead + entry)])


def _put_items(text: str, old: Node, values: list[object]) -> str:
    """The items that stay keep their lines, and one that is replaced keeps its comments."""
    kept = list(map(json.dumps, values))
    gone = [item for item in old.items if json.dumps(item.value) not in kept][: max(len(old.items) - len(values), 0)]
    splices = [without_lines(text, item.start, item.end) for item in gone]
    dash, end = text.rindex("-", 0, old.items[0].start), line_end(text, old.end)
    indent = newline(text) + " " * (dash - line_start(text, dash))
    for item, value in zip_longest([item for item in old.items if item not in gone], values, fillvalue=_NONE):
        if value is _NONE:
            splices.append(without_lines(text, item.start, item.end))
        elif item is _NONE or json.dumps(item.value) != json.dumps(value):
            written = _as_yaml([value]).replace("\n", indent)
            start, stop, lead = (end, end, indent) if item is _NONE else (text.rindex("-", 0, item.start), item.end, "")
            splices.append(Splice(start, stop, lead + written))
    return spliced(text, splices)


def remove(text: str, parent: Node, name: str) -> str:
    index = [key.value for key, _ in parent.entries].index(name)
    key, old = parent.entries[index]
    if not parent.flow:
        return spliced(text, [without_lines(text, key.start, old.end)])
    # One comma goes with the entry, and the space around that too unless there is a comment in it.
    if index:
        start, end = parent.entries[index - 1][1].end, old.end
    else:
        start, end = key.start, parent.entries[1][0].start if parent.entries[1:] else parent.end - 1
    gap = text[start : key.start] + text[old.end : end]
    return spliced(text, [Splice(start, end, re.sub(r"^\s*,", "", gap) if "#" in gap else "")])


def _as_yaml(data: object) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        pass

    def represent_text(dumper: yaml.SafeDumper, text: str) -> Any:
        # PyYAML would leave "y" and "0,1" bare, which the kubelet and other readers take for something else.
        bare = plain_scalar(text) == text and text.isprintable() and not re.fullmatch("[0-9,-]+", text)
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if bare else '"')

    Dumper.add_representer(str, represent_text)
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 20).rstrip("\n")
