# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Patterns that select pods: NAMESPACE or NAMESPACE/NAME, with globs. Not labels, which any author can set."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ...._core import inputs
from ...._core.cpuset import CpuSet
from ...._core.errors import Refusal, quoted

_CLASS = re.compile(r"\[!?((?:[a-z0-9](?:-[a-z0-9])?)+)\]")
_EXAMPLE = 'Write NAMESPACE or NAMESPACE/NAME, like "kube-system" or "ran/du-*".'


def matches(pattern: str, namespace: str, name: str) -> bool:
    """A pod that the logs have not named yet has no namespace, and matches nothing."""
    namespaces, _, names = pattern.partition("/")
    return bool(namespace) and fnmatchcase(namespace, namespaces) and fnmatchcase(name, names or "*")


def read_patterns(value: object, name: str) -> tuple[str, ...]:
    return tuple(_pattern(word, name) for word in inputs.words(value, name))


def read_pattern_map(value: object, name: str) -> dict[str, CpuSet]:
    """A map of pattern to CPU list."""
    if not isinstance(value, Mapping):
        raise Refusal(f'{name} {quoted(value)} is not a map. Write it like {{"ran/du-*": "6-7"}}.')
    result: dict[str, CpuSet] = {}
    for key, item in value.items():
        cpus = inputs.cpu_list(item, f"{name}[{quoted(key)}]")
        if not cpus:
            raise Refusal(f"{name}[{quoted(key)}] is empty, and a pod needs a CPU. Give some, or remove the pattern.")
        for pattern in read_patterns(key, name) or [_pattern("", name)]:
            if result.setdefault(pattern, cpus) != cpus:
                raise Refusal(f"{name} has the pattern {quoted(pattern)} twice, with different CPUs. Keep one.")
    return result


def _pattern(text: str, name: str) -> str:
    if cause := _fault(text):
        raise Refusal(f"{name} {quoted(text)} is not a pod pattern: {cause}. {_EXAMPLE}")
    return text


def _fault(text: str) -> str:
    parts = _CLASS.sub("?", text).split("/")
    if len(parts) > 2:
        return "it has more than one slash"
    if not all(parts):
        return "a part of it is empty"
    if "=" in text:
        return "pods are not selected by label, since any pod's author can set one"
    if text != text.lower():
        return "the names of namespaces and pods are lower case"
    if stray := re.search(r"[^a-z0-9.*?/-]", "/".join(parts)):
        return f"it has {quoted(stray[0])}, and the only globs are *, ? and classes like [0-9]"
    if "." in parts[0]:
        return "a namespace has no dot, and this is a glob, not a regular expression"
    ranges = (pair for members in _CLASS.findall(text) for pair in re.findall("(.)-(.)", members))
    return next((f"the range {first}-{last} runs backward" for first, last in ranges if first > last), "")
