# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Power settings as people write them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._core import inputs
from ..._core.cpuset import CpuSet
from ..._core.errors import Refusal, quoted
from ..._core.layout import ALL_FUNCTIONS, Layout

CONCERN = OPTION = "power"
GOVERNOR, PREFERENCE, LATENCY = "governor", "energy_preference", "resume_latency_us"
MIN, MAX = "min_mhz", "max_mhz"
KEYS = (GOVERNOR, MIN, MAX, PREFERENCE, LATENCY)
UNLIMITED = "unlimited"


@dataclass(frozen=True)
class Group:
    """CPUs that get the same settings."""

    cpus: CpuSet
    settings: Mapping[str, Any]
    prefix: str = ""  # How the user spells the place of a setting.

    def describe(self, key: str) -> str:
        return f"{self.prefix}{key} {quoted(self.settings[key])}"


def read_option(value: object, name: str) -> dict[str, dict[str, object]]:
    example = "{isolated: {governor: performance}}"
    if not isinstance(value, Mapping):
        raise Refusal(f"{name} {quoted(value)} is not a map of function to settings. Write it like {example}.")
    found: dict[str, dict[str, object]] = {}
    for key, settings in value.items():
        function = inputs.choice(key, f"{name}'s function", ALL_FUNCTIONS)
        if function in found:
            raise Refusal(f"{name} names {function} twice. Keep one.")
        if settings is not None and not isinstance(settings, Mapping):
            raise Refusal(f"{name}.{function} {quoted(settings)} is not a map of settings. Write it like {example}.")
        found[function] = read_settings(settings or {}, f"{name}.{function}.")
    return {function: found[function] for function in ALL_FUNCTIONS if found.get(function)}


def read_settings(given: Mapping[str, object], prefix: str) -> dict[str, object]:
    found: dict[str, Any] = {}
    for written, value in given.items():
        key = inputs.choice(written, f"In {prefix.rstrip('.')}, the key", KEYS)
        if value is not None:
            read = _latency if key == LATENCY else inputs.count if key in (MIN, MAX) else _word
            found[key] = read(value, prefix + key)
    if MIN in found and MAX in found and found[MIN] > found[MAX]:
        raise Refusal(f"{prefix}{MIN} {found[MIN]} is above {MAX} {found[MAX]}. Swap them, or change one.")
    if found.get(PREFERENCE) == "default":
        raise Refusal(
            f'{prefix}{PREFERENCE} "default" cannot be read back, since the kernel shows what it stands for. '
            "Name a preference, like balance_performance, or leave it out."
        )
    return {key: found[key] for key in KEYS if key in found}


def by_function(settings: Mapping[str, Any], layout: Layout, prefix: str) -> list[Group]:
    """A function with no CPUs is passed over, so that one map can serve a whole fleet."""
    declared = settings.get(OPTION, {})
    groups = (Group(getattr(layout, name), declared[name], f"{prefix}{OPTION}.{name}.") for name in declared)
    return [group for group in groups if group.cpus]


def _word(value: object, name: str) -> str:
    word = str(value).strip().lower().replace("-", "_")
    if not isinstance(value, str) or not re.fullmatch("[a-z][a-z0-9_]{0,31}", word):
        raise Refusal(f"{name} {quoted(value)} is not a name. Give one that the CPU offers, like performance.")
    return word


def _latency(value: object, name: str) -> int | str:
    word = str(value).strip().lower()
    if word in (UNLIMITED, "n/a"):  # The second is the kernel's spelling of no latency at all.
        return UNLIMITED if word == UNLIMITED else 0
    try:
        return inputs.count(value, name)
    except Refusal:
        raise Refusal(f"{name} {quoted(value)} is not a latency. Give microseconds, like 10, or {UNLIMITED}.") from None
