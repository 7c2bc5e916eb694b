# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The kubelet's precedence: `--config`, then drop-ins, then flags."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..._core.errors import Refusal
from .fields import BY_FLAG, DEFAULT_EVICTION, FIELDS, MAP, from_flags, is_usable, same
from .schema import KNOWN_KEYS
from .state import CONFIG, DROP_IN, Origin, Settings, Source

_PATHS = ("staticPodPath", "podLogsDir")  # In --config alone, a relative one starts from that file's folder.


def merge(sources: Sequence[Source], version: tuple[int, ...] | None = None) -> Settings:
    """`sources` are weakest first. A value that the kubelet could not decode is left out: validation reports it."""
    # From 1.26, the default thresholds are filled in only while --config is loaded. Drop-ins came later still.
    kinds = {source.kind for source in sources}
    default_eviction = CONFIG in kinds or (version < (1, 26) if version else DROP_IN not in kinds)
    values: dict[str, Any] = {}
    origins: dict[str, tuple[Origin, ...]] = {}
    flagged: dict[str, list[str]] = {}
    for source in sources:
        own = values_of(source)
        for name, value in own.items():
            flag = f"--{FIELDS[name].flag}" if source.has_flags else ""
            origins[name] = (*origins.get(name, ()), Origin(source.path, value, flag))
        if not source.has_flags:
            values = _with_document(values, source, default_eviction)
        for name, texts in flag_texts(source).items():
            if name in own:
                flagged.setdefault(name, []).extend(texts)
    for name, texts in flagged.items():
        value = from_flags(name, texts, origins[name][-1].path)
        # Any other map flag replaces the files' whole map.
        values[name] = {**values.get(name, {}), **value} if name == "featureGates" else value
    return Settings(values, origins, default_eviction)


def values_of(source: Source) -> dict[str, Any]:
    """The fields that one source sets."""
    if not source.has_flags:
        return {name: value for name, value in source.fields.items() if is_usable(name, value)}
    values = {}
    for name, texts in flag_texts(source).items():
        with suppress(Refusal):
            values[name] = from_flags(name, texts, source.path)
    return values


def last_flag(sources: Iterable[Source], flag: str) -> str | None:
    found = [value for source in sources for name, value in source.flags if name == flag]
    return found[-1] or None if found else None


def unknown_keys(sources: Iterable[Source]) -> tuple[tuple[str, str], ...]:
    return tuple((source.path, str(key)) for source in sources for key in source.fields if key not in KNOWN_KEYS)


def differences(one: Settings, other: Settings) -> list[str]:
    return [name for name in FIELDS if not same(name, one.values.get(name), other.values.get(name))]


def flag_texts(source: Source) -> dict[str, list[str]]:
    """Each use of a field's flag, by field."""
    texts: dict[str, list[str]] = {}
    for flag, text in source.flags:
        if flag in BY_FLAG:
            texts.setdefault(BY_FLAG[flag], []).append(text)
    return texts


def _with_document(values: Mapping[str, Any], source: Source, default_eviction: bool) -> dict[str, Any]:
    """A JSON merge patch, one level deep: that is all the depth that our fields have."""
    merged = dict(values)
    # The kubelet fills in the default thresholds before it reads any drop-in.
    refill = source.fields.get("mergeDefaultEvictionSettings") is True if source.kind == CONFIG else default_eviction
    for name, value in values_of(source).items():
        if value is None:
            merged.pop(name, None)
        elif name in FIELDS and FIELDS[name].shape == MAP:
            base = merged.get(name, DEFAULT_EVICTION if refill and name == "evictionHard" else {})
            merged[name] = {key: item for key, item in {**base, **value}.items() if item is not None}
        elif name in _PATHS and source.kind == CONFIG and value:
            merged[name] = posixpath.join(posixpath.dirname(source.path), str(value))
        else:
            merged[name] = value
    return merged
