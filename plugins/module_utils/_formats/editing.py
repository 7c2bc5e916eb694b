# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Editing YAML and JSON by position, so that comments, order and layout stay."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._core.errors import Refusal
from . import styles
from .nodes import Node, plain_scalar
from .source import Splice, spliced

Keys = tuple[str, ...]

_GAP = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder(parse_int=plain_scalar, parse_float=plain_scalar, parse_constant=str)


def apply(
    text: str,
    data: dict[str, Any],
    changes: Mapping[Keys, object],
    path: str,
    read_yaml: Callable[[str], Node] | None,
) -> str:
    """`data` is what the text holds. Without `read_yaml`, it is JSON. Each step is checked by parsing it again."""
    read = read_yaml or _read_json
    wanted = data
    # Removals go last, so that a map which loses one key and gains another stays where it is.
    for keys, value in sorted(changes.items(), key=lambda change: change[1] is None):
        wanted = _with(wanted, keys, json.loads(json.dumps(value, default=dict)))
    root = read(text)
    for keys in _differences(data, wanted):
        try:
            while splices := _splices(text, root, keys, wanted, read_yaml is None):
                before, text = text, spliced(text, splices)
                root = read(text)
                if _holds(wanted, keys) or len(text) >= len(before):  # Else a repeated key may be left.
                    break
        except (Refusal, ValueError):
            raise _refusal(path, [keys]) from None
    if wrong := list(_differences(root.value, wanted)):
        raise _refusal(path, wrong)
    return text


def _refusal(path: str, keys: list[Keys]) -> Refusal:
    return Refusal(
        f"{path} cannot be edited safely: {', '.join('.'.join(each) for each in keys)} would come out wrong, "
        "as happens with anchors and merges. Write the settings out plainly, then run again."
    )


def _with(data: dict[str, Any], keys: Keys, value: object) -> dict[str, Any]:
    key, rest = keys[0], keys[1:]
    if value is None and not _holds(data, keys):
        return data
    if rest:
        value = _with(data[key] if isinstance(data.get(key), dict) else {}, rest, value) or None
    return {name: item for name, item in data.items() if name != key} if value is None else {**data, key: value}


def _holds(data: object, keys: Keys) -> bool:
    return not keys or (isinstance(data, dict) and keys[0] in data and _holds(data[keys[0]], keys[1:]))


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Keys]:
    """The deepest key paths that differ, removals last."""
    for key, value in new.items():
        if isinstance(value, dict) and value and isinstance(old.get(key), dict) and old[key]:
            yield from ((key, *keys) for keys in _differences(old[key], value))
        elif key not in old or styles.identity(old[key]) != styles.identity(value):
            yield (key,)
    yield from ((key,) for key in old if key not in new)


def _splices(text: str, parent: Node, keys: Keys, wanted: dict[str, Any], is_json: bool) -> list[Splice]:
    key = keys[0]
    style = styles.Flow(text, parent, is_json) if parent.flow else styles.Block(text, parent)
    places = [index for index in range(0, len(parent.children), 2) if str(parent.children[index].value) == key]
    if key not in wanted:
        return style.remove(places[-1]) if places else []
    if not places:
        return style.add(key, wanted[key])
    child = parent.children[places[-1] + 1]
    if keys[1:] and child.children:
        return _splices(text, child, keys[1:], wanted[key], is_json)
    if styles.identity(child.value) == styles.identity(wanted[key]):
        return []
    return style.replace(places[-1], wanted[key])


def _read_json(text: str, position: int = 0) -> Node:
    start = _after_gap(text, position)
    value, end = _DECODER.raw_decode(text, start)
    if not isinstance(value, (dict, list)):
        return Node(value, start, end)
    children, position = [], start + 1
    while _after_gap(text, position) < end - 1:
        children.append(_read_json(text, position))
        position = children[-1].end
    return Node(value, start, end, children, flow=True)


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
