# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A YAML or JSON file that holds one map, read as the kubelet reads it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from .._core.errors import Refusal
from .nodes import Node, plain_scalar
from .source import BOM, MAX_DEPTH, MAX_VALUES, check_text, unparsable

# Ignition configs carry files as data URLs, which end up pasted whole.
_PREFIX = re.compile(rf"{BOM}?(\s*data:(?:text/plain)?(?:;charset=[\w-]+)?,)?")


class MissingYaml(Refusal):
    """The file is YAML, and the host has no PyYAML."""


def parse(text: str, path: str) -> dict[str, Any]:
    check_text(text, path)
    body = _unwrap(text)[1]
    data = _as_json(body, path)
    return _as_yaml(body, path).value if data is None else data


def edit(text: str, changes: Mapping[tuple[str, ...], object], path: str) -> str:
    """Set each key path to its value. None removes the key, and with it any map that it leaves empty."""
    from . import editing  # Most runs only read.

    data = parse(text, path)
    prefix, body, suffix = _unwrap(text)
    is_json = _as_json(body, path) is not None
    edited = editing.apply(body, data, changes, path, None if is_json else lambda text: _as_yaml(text, path))
    if edited == body:
        return text
    if suffix is None:
        return prefix + edited
    from urllib.parse import quote

    unescaped = "".join(set(text[len(prefix) :].strip()) - {"%"})
    return prefix + quote(edited, safe=unescaped) + suffix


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


def _as_json(text: str, path: str) -> dict[str, Any] | None:
    """None for what is not JSON, and may yet be YAML."""
    if undecodable := re.search("[\ud800-\udfff]", text):
        raise unparsable(path, text, undecodable.start(), "it is not UTF-8", "Save the file as UTF-8 text")
    if not text.lstrip().startswith("{"):
        return None
    try:
        data: dict[str, Any] = json.loads(text, parse_int=plain_scalar, parse_float=plain_scalar, parse_constant=str)
    except ValueError:
        return None
    except RecursionError:
        raise _too_big(path) from None
    level: list[Any] = [data]
    count = 0
    for _ in range(MAX_DEPTH + 1):
        collections = (
            each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)
        )
        level = [item for collection in collections for item in collection]
        count += len(level)
    if level or count > MAX_VALUES:
        raise _too_big(path)
    return data


def _too_big(path: str) -> Refusal:
    return Refusal(f"{path} has over {MAX_DEPTH} levels or {MAX_VALUES} values, far more than it needs. Check it.")


def _as_yaml(text: str, path: str) -> Node:
    if not text.strip():
        return Node({}, len(text), len(text))
    from . import yaml_reader

    try:
        return yaml_reader.read(text, path)
    except ImportError:
        if re.match(r'\s*\{\s*"', text):
            try:
                json.loads(text, parse_int=str)
            except json.JSONDecodeError as error:
                raise unparsable(path, text, error.pos, error.msg) from None
        raise MissingYaml(f"{path} is YAML, and the host's Python has no PyYAML. Install python3-yaml.") from None
