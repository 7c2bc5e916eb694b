# Copyright (c) 2026, the coresplit.aio maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading the versioned JSON files that we keep on a host."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

from .._core.errors import MALFORMED, Refusal
from .machine import Machine

T = TypeVar("T")
NEWER = "from a newer release"


def load(machine: Machine, path: str, newest: int, build: Callable[[dict[str, Any]], T], fix: str) -> T | None:
    """None if there is no such file. `build` gets all but the version, and may raise at whatever is malformed."""
    text = machine.read(path)
    if text is None:
        return None
    try:
        data = json.loads(text)
        version = data.pop("version")
        if version <= newest:
            return build(data)
    except (*MALFORMED, Refusal) as error:
        raise Refusal(f"{path} is corrupt ({type(error).__name__}: {error}). {fix}") from None
    raise Refusal(f"{path} has version {version}, {NEWER}. Upgrade coresplit.aio.")
