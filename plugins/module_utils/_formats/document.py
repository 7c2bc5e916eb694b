# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A YAML or JSON file that holds one map, read as the kubelet reads it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._core.errors import MissingLibrary, Refusal
from . import yaml_reader
from .source import BOM, check_text, unparsable
from .yaml_reader import Node, plain_scalar

# Ignition configs carry files as data URLs, which end up pasted whole.
_PREFIX = re.compile(rf"{BOM}?(\s*data:(?:text/plain)?(?:;charset=[\w-]+)?,)?")
_MAX_DEPTH = 64
_MAX_VALUES = 50_000  # With aliases expanded.
_CHARACTERS_PER_VALUE = 100  # Long text counts as several values, or aliases could multiply it freely.


class MissingYaml(MissingLibrary):
    """The file is YAML, and the host has no PyYAML."""


def parse(text: str, path: str) -> dict[str, Any]:
    check_text(text, path)
    return _load(_unwrap(text)[1], path)[0]


def edit(text: str, changes: Mapping[tuple[str, ...], object], path: str) -> str:
    """Set each key path to its value. None removes the key, and with it any map that it leaves empty."""
    old = wanted = parse(text, path)
    # Removals go last, so that a map which loses one key and gains another stays where it is.
    for keys, value in sorted(changes.items(), key=lambda change: change[1] is None):
        wanted = _with(wanted, keys, json.loads(json.dumps(value, default=dict)))
    paths = list(_differences(old, wanted))
    if not paths:
        return text
    prefix, body, suffix = _unwrap(text)
    try:
        for keys in paths:
            body = _rewritten(body, keys, wanted, path)
        wrong = list(_differences(_load(body, path)[0], wanted))
    except Refusal:
        wrong = paths
    if wrong:
        raise Refusal(
            f"{path} cannot be edited safely: {', '.join(map('.'.join, wrong))} would come out wrong, as happens with "
            "anchors and merges. Write the settings out plainly, then run again."
        )
    if suffix is None:
        return prefix + body
    from urllib.parse import quote

    return prefix + quote(body, safe="".join(set(text[len(prefix) :].strip()) - {"%"})) + suffix


def _with(data: dict[str, Any], keys: tuple[str, ...], value: object) -> dict[str, Any]:
    key, rest = keys[0], keys[1:]
    if rest:
        inner = data[key] if isinstance(data.get(key), dict) else {}
        if value is None and rest[0] not in inner:
            return data
        value = _with(inner, rest, value) or None
    return {name: item for name, item in data.items() if name != key} if value is None else {**data, key: value}


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """The deepest key paths that differ, removals last. Values are compared as JSON: Python takes true for 1."""
    for key, value in new.items():
        if isinstance(value, dict) and value and isinstance(old.get(key), dict):
            yield from ((key, *keys) for keys in _differences(old[key], value))
        elif key not in old or json.dumps(old[key], sort_keys=True) != json.dumps(value, sort_keys=True):
            yield (key,)
    yield from ((key,) for key in old if key not in new)


def _rewritten(text: str, keys: tuple[str, ...], wanted: dict[str, Any], path: str) -> str:
    from . import editing  # Most runs only read.

    parent, (name, *rest), inner = _load(text, path)[1] or editing.json_root(text), keys, wanted
    found = [value for key, value in parent.entries if key.value == name]
    while rest and found and found[-1].entries:  # A map's other keys keep their comments.
        parent, inner, name = found[-1], inner[name], rest.pop(0)
        found = [value for key, value in parent.entries if key.value == name]
    if name in inner:
        return editing.put(text, parent, name, inner[name])
    return _rewritten(editing.remove(text, parent, name), keys, wanted, path) if found else text


def _unwrap(text: str) -> tuple[str, str, str | None]:
    """What precedes the document, the document, and what follows it if it was percent-encoded."""
    match = _PREFIX.match(text)
    prefix = match[0] if match else ""
    body = text[len(prefix) :]
    encoded = body.rstrip()
    # A raw document may hold "10%" too, but never without a space or a quote.
    if "data:" not in prefix or not re.search("%[0-9A-Fa-f]{2}", encoded) or re.search(r'[\s"]', encoded):
        return prefix, body, None
    from urllib.parse import unquote

    return prefix, unquote(encoded, errors="surrogateescape"), body[len(encoded) :]


def _load(text: str, path: str) -> tuple[dict[str, Any], Node | None]:
    """The values and, for YAML, where they are."""
    if undecodable := re.search("[\ud800-\udfff]", text):
        raise unparsable(path, text, undecodable.start(), "it is not UTF-8", "Save the file as UTF-8 text")
    try:
        data, root = _json_or_yaml(text, path)
        if _is_small(data):
            return data, root
    except RecursionError:
        pass
    raise Refusal(f"{path} has over {_MAX_DEPTH} levels or {_MAX_VALUES} values, far more than it needs. Check it.")


def _json_or_yaml(text: str, path: str) -> tuple[dict[str, Any], Node | None]:
    broken_json = None
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, parse_int=plain_scalar, parse_float=plain_scalar, parse_constant=str), None
        except json.JSONDecodeError as error:
            broken_json = unparsable(path, text, error.pos, error.msg) if re.match(r'\s*\{\s*"', text) else None
    try:
        root = yaml_reader.read(text, path) if text.strip() else Node({}, len(text), len(text))
    except ImportError:
        raise broken_json or MissingYaml("PyYAML", f"to read {path}", "Install python3-yaml.") from None
    return root.value, root


def _is_small(data: object) -> bool:
    pending, count = [(data, 0)], 0
    while pending:
        value, depth = pending.pop()
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        count += len(items) + (len(value) // _CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if count > _MAX_VALUES or depth > _MAX_DEPTH:
            return False
        pending += [(item, depth + 1) for item in items]
    return True
