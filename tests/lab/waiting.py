"""Wait on a condition rather than on the clock."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from lab.errors import LabError

T = TypeVar("T")


def wait_until(
    condition: Callable[[], T | None], what: str = "the condition", *, timeout: float = 180, interval: float = 0.5
) -> T:
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Gave up waiting for {what} after {timeout:.0f} s.")
        time.sleep(interval)
    return value
