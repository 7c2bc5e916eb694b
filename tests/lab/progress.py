"""Tell the person waiting what the lab is doing."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_HEARTBEAT_SECONDS = 30


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")
    sys.stderr.flush()


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a slow step, show that it is alive, and give its time."""
    started = time.monotonic()
    finished = threading.Event()

    def heartbeat() -> None:
        while not finished.wait(_HEARTBEAT_SECONDS):
            say(f"{title} ... {time.monotonic() - started:.0f} s so far")

    say(f"{title} ...")
    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    say(f"{title}: done in {time.monotonic() - started:.0f} s")
